"""Restock tells a warehouse what to order."""
