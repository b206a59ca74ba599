"""The process that runs jobs and upkeep."""
