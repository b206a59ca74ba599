"""What history says of each series and period, from raw sales to the rows that forecasters read."""
