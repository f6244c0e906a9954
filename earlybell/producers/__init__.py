"""Turn files and simulations into events, and put events in the log."""
