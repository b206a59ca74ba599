"""Numbers only: no database, HTTP, settings or clock."""
