"""The models tables."""
