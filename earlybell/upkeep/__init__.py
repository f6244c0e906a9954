"""What the operator does to one course: takes it up again, mends it, or undoes a join."""
