"""From the log to scores and alerts: a synchronous core, and the Faust agents that run it."""
