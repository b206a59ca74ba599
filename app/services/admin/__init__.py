"""Keys, settings, status and the running of jobs."""
