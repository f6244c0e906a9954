"""What earlybell serves over HTTP."""
