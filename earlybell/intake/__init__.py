"""Takes what the producers read into the log and the store."""
