"""A person's rights over their data: a copy of it, its erasure, and an end to keeping it."""
