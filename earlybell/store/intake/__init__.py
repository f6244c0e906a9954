"""Sources, rejected input, and what readers remember."""
