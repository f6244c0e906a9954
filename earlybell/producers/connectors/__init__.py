"""Asks Moodle and Canvas for their courses, and writes the answers as plain tables."""
