"""Games that score a real service from outside, by what its orders cost on public data. docs/benchmarks.md has them.

A game keeps its own stock and accounts, and imports nothing from `app`, so that a fault there cannot flatter a score.
The published figures depend on every rule here, down to the order of the random draws.
"""
