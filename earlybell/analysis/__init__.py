"""The Python API: `earlybell.open` and `earlybell.backtest`."""
