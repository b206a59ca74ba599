"""Attempts at jobs. An attempt is named by its queue entry, and only a job's current one can change anything."""

import logging
import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from app.errors import Problem
from app.services.jobs import IS_OPEN, Job, Kind, Progress
from app.services.models import backtests, training
from app.services.plans import stored as plans
from app.settings import get_settings
from app.store import queue
from app.store.database import DatabaseAway, explain
from app.store.tables.platform import jobs

log = logging.getLogger(__name__)

WORK: dict[Kind, Callable[[sa.Connection, Job, Progress], dict[str, Any]]] = {
    "train": training.run,
    "backtest": backtests.run,
    "plan": plans.run,
}
MAX_ATTEMPTS = 3
SECONDS_BETWEEN_REPORTS = 0.2


class Superseded(Exception):
    """The job was cancelled, or handed to another worker."""


def run(engine: sa.Engine, entry: int) -> None:
    """Make one attempt. The work and the job's success are one transaction, so both land or neither does."""
    try:
        with engine.begin() as db:
            job = _update(db, entry, status="running", started_at=sa.func.now())
        with engine.begin() as db:
            result = WORK[job.kind](db, job, _reporter(engine, entry))
            _finish(db, entry, status="succeeded", progress=1, result=result)
        log.info("Job succeeded", extra={"fields": {"job": job.id, "kind": job.kind}})
    except Superseded:
        log.info("Dropped the work of a job that was cancelled or restarted elsewhere")
    except Exception as error:
        problem = error if isinstance(error, Problem) else explain(error)
        if isinstance(problem, DatabaseAway):
            raise  # Not the job's fault: the worker retries it.
        log.error("Job failed: %s", problem or "unexpected error", exc_info=problem is None)
        reason = str(
            problem or f"An unexpected {type(error).__name__} stopped the job. The worker's log has the details."
        )
        with engine.begin() as db:
            db.execute(_current(entry).values(status="failed", error=reason, finished_at=sa.func.clock_timestamp()))


def count(db: sa.Connection, entry: int) -> None:
    """Count an attempt before its process exists, so that even one that dies at once is counted."""
    db.execute(_current(entry).values(attempts=jobs.c.attempts + 1))


def hand_back(db: sa.Connection, entry: int) -> None:
    """Requeue the job of a worker that was told to stop. That does not count as an attempt."""
    if db.execute(_current(entry).values(attempts=jobs.c.attempts - 1)).rowcount:
        log.info("Put a job back in the queue, since the worker is stopping")
        _requeue(db, entry, "Its worker was stopped")


def retry(db: sa.Connection, entry: int, cause: str) -> None:
    """If the attempt left its job unfinished, queue another, or fail the job once it has had them all."""
    made = db.scalar(sa.select(jobs.c.attempts).where(jobs.c.entry == entry, IS_OPEN).with_for_update(key_share=True))
    if made is None:
        return
    log.warning("%s, after attempt %d of %d", cause, made, MAX_ATTEMPTS)
    if made < MAX_ATTEMPTS:
        _requeue(db, entry, cause)
    else:
        error = f"{cause}, and that was attempt {made} of {MAX_ATTEMPTS}. Check the worker's log and its memory."
        _finish(db, entry, status="failed", error=error)


def recover(db: sa.Connection) -> None:
    """Retry the jobs of workers that have gone silent."""
    live = queue.live_entries(get_settings().worker_timeout_seconds)
    stranded = sa.select(jobs.c.entry).where(IS_OPEN, jobs.c.entry.not_in(live)).order_by(jobs.c.id)
    for entry in db.scalars(stranded).all():
        retry(db, entry, "Its worker went silent")
    queue.drop_orphans(db)


def _requeue(db: sa.Connection, entry: int, cause: str) -> None:
    _update(db, entry, status="queued", progress=0, message=f"{cause}; starting again", entry=queue.add(db))


def _reporter(engine: sa.Engine, entry: int) -> Progress:
    """Progress commits on a connection of its own, since the job's transaction is invisible until it ends."""
    last_time, last_message = 0.0, ""

    def report(share: float, message: str) -> None:
        nonlocal last_time, last_message
        if message != last_message or time.monotonic() - last_time >= SECONDS_BETWEEN_REPORTS:
            last_time, last_message = time.monotonic(), message
            with engine.begin() as db:
                _update(db, entry, progress=min(max(float(share), 0), 1), message=message)

    return report


def _current(entry: int) -> sa.Update:
    return sa.update(jobs).where(jobs.c.entry == entry, IS_OPEN)


def _update(db: sa.Connection, entry: int, /, **values: Any) -> Job:
    row = db.execute(_current(entry).values(values).returning(jobs)).mappings().first()
    if row is None:
        raise Superseded
    return Job.model_validate(row)


def _finish(db: sa.Connection, entry: int, **values: Any) -> None:
    _update(db, entry, message=None, finished_at=sa.func.clock_timestamp(), **values)
