"""The backtests job."""

from typing import Any

import sqlalchemy as sa

from app.services.jobs import Job, Progress


def run(db: sa.Connection, job: Job, progress: Progress) -> dict[str, Any]:
    raise NotImplementedError
