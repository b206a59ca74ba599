"""What Restock is measured by: games, speed and experiments. docs/benchmarks.md gives the methods."""
