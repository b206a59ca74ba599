"""Scheduled retraining."""

import sqlalchemy as sa


def tick(db: sa.Connection) -> None:
    """Called once a minute, by one worker at a time."""
