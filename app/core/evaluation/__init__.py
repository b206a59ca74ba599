"""How good forecasts and orders were, judged against what then happened."""
