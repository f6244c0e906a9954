"""Which person, course and assessment a file means."""
