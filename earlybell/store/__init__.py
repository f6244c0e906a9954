"""What outlives a process: checkpoints, scores, cases, rejected input and models."""
