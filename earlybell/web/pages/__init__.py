"""The pages. Their handlers run in threads, off the event loop that the agents share."""
