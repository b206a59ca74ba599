"""How stock moves: its state, its projection over demand paths, and its simulation over a history."""
