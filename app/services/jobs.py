"""Background jobs, as their callers see them. `attempts` is the worker's side."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.errors import Conflict, NotFound, Problem
from app.settings import get_settings
from app.store import queue
from app.store.database import lock
from app.store.paging import Page, Window, fetch_page
from app.store.tables.platform import jobs

Kind = Literal["train", "backtest", "plan"]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
Progress = Callable[[float, str], None]
"""Reports the share of a job that is done, from 0 to 1, and what it is doing now."""

IS_OPEN = jobs.c.status.in_(["queued", "running"])


class QueueFull(Problem):
    status, title = 429, "Too many jobs"


class Job(BaseModel):
    id: int
    kind: Kind
    params: dict[str, Any]
    requested_by: str
    status: Status
    progress: float = Field(description="The share that is done, from 0 to 1.")
    message: str | None = Field(description="What the job is doing now.")
    result: dict[str, Any] | None = Field(description="Once it has succeeded. Training gives `model` and `promoted`.")
    error: str | None = Field(description="Once it has failed: the cause and the remedy.")
    attempts: int = Field(description="How often it was started. A job whose worker dies is started again.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


def submit(db: sa.Connection, kind: Kind, params: dict[str, Any], by: str) -> Job:
    """Queue a job. It exists, and a worker hears of it, only if the caller's transaction commits."""
    lock(db, "jobs")
    limit = get_settings().max_queued_jobs
    if db.execute(sa.select(sa.func.count()).where(jobs.c.status == "queued")).scalar_one() >= limit:
        raise QueueFull(f"{limit} jobs are waiting, which is the limit.", "Wait for one to start, or cancel one.")
    created = sa.insert(jobs).values(kind=kind, params=params, requested_by=by, entry=queue.add(db))
    return Job.model_validate(db.execute(created.returning(jobs)).mappings().one())


def get(db: sa.Connection, job_id: int) -> Job:
    row = db.execute(sa.select(jobs).where(jobs.c.id == job_id)).mappings().first()
    if row is None:
        raise NotFound(f"There is no job {job_id}.", "Choose one from the list of jobs (GET /jobs).")
    return Job.model_validate(row)


def page(db: sa.Connection, window: Window, kind: Kind | None = None, status: Status | None = None) -> Page[Job]:
    """Jobs, newest first."""
    filters = {name: value for name, value in (("kind", kind), ("status", status)) if value}
    return fetch_page(db, sa.select(jobs).filter_by(**filters).order_by(jobs.c.id.desc()), window, Job)


def cancel(db: sa.Connection, job_id: int) -> Job:
    """From here on nothing that the job does is kept, however long its process takes to stop."""
    cancelled = sa.update(jobs).where(jobs.c.id == job_id, IS_OPEN)
    entry = db.scalar(cancelled.values(status="cancelled", finished_at=sa.func.now()).returning(jobs.c.entry))
    if entry is not None:
        queue.abort(db, entry)
    job = get(db, job_id)
    if job.status != "cancelled":
        raise Conflict(f"Job {job_id} has already {job.status}.", "Only a queued or running job can be cancelled.")
    return job
