"""Backups that are the same for both stores, and restores that keep later erasures."""
