"""Early warning for schools and universities: learning events in, at-risk alerts out."""
