"""One reader to a platform's format."""
