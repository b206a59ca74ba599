"""From stored sales to demand: which periods are known, outliers, censored demand and exponential smoothing."""
