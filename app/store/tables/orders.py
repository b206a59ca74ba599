"""The orders tables."""
