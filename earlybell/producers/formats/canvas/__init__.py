"""Canvas's Live Events."""
