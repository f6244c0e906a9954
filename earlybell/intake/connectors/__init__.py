"""Connectors: adding and testing them, their syncs, and the schedule."""
