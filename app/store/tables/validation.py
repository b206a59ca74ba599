"""The validation tables."""
