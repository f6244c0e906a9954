"""What is known of each course: clicks by day, and an append-only list of facts."""
