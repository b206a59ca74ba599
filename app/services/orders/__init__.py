"""Calls for orders, and the runs that they leave."""
