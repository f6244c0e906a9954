"""Whether the scores can be trusted: backtests, the paper's experiment, and their reports."""
