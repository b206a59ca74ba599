"""Stock health: where money is tied up or at risk in the stock and open orders of some lines, now and over time."""
