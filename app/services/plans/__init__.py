"""The forward plan of some orders: what will be bought, received, held and lost in the coming months."""
