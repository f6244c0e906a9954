"""Tutors' own files, from the upload page to the log. docs/reference/upload.md gives the rules.

`runner` starts a process for each `reading`. Its readers see only what a `fence` lets in, and
only what the fence lets out is published or stored.
"""
