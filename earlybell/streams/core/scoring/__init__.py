"""A day's close scores everyone with every model; between closes, events move those risks."""
