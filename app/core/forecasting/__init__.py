"""From a panel of sales to the distribution of coming demand."""
