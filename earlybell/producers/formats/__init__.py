"""A reader for each format, and the recognition of which one a file is."""
