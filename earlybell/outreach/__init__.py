"""From the outbox to the tutors."""
