"""What workers save and read back: checkpoints, identities, and courses that are set aside."""
