"""Training, backtests and the registry."""
