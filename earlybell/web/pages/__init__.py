"""The pages. Their handlers run in threads, since the store blocks."""
