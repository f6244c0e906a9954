"""Pages that are saved as one file, and need no server."""
