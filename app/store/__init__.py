"""Postgres: its tables, its queue and the embedded server."""
