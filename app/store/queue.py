"""The job queue, which is procrastinate's. An entry stands for one attempt at one job."""

from datetime import timedelta

import procrastinate
import sqlalchemy as sa

from app.store.database import driver

TASK = "attempt"
PREFIX = "procrastinate_"
"""Of the names of the queue's own tables."""

entries = sa.table("procrastinate_jobs", sa.column("id"), sa.column("status"), sa.column("worker_id"))
workers = sa.table("procrastinate_workers", sa.column("id"), sa.column("last_heartbeat", sa.DateTime(timezone=True)))

# Never opened: every call below lends it the caller's connection, so that it joins the caller's transaction.
_queue = procrastinate.App(connector=procrastinate.SyncPsycopgConnector())


def add(db: sa.Connection) -> int:
    """Queue an entry, and return its id. Workers hear of it when the transaction commits."""
    return _queue.configure_task(TASK, connection=driver(db)).defer()


def abort(db: sa.Connection, entry: int) -> None:
    """Drop an entry that waits, or tell the worker that runs it to stop."""
    _queue.job_manager.cancel_job_by_id(entry, abort=True, delete_job=True, connection=driver(db))


def live_workers(timeout: float) -> sa.Select[int]:
    """The ids of workers heard from in the last `timeout` seconds."""
    return sa.select(workers.c.id).where(workers.c.last_heartbeat > sa.func.now() - timedelta(seconds=timeout))


def live_entries(timeout: float) -> sa.Select[int]:
    """The ids of entries that wait, or that a live worker runs."""
    status = sa.cast(entries.c.status, sa.Text)
    running = (status == "doing") & entries.c.worker_id.in_(live_workers(timeout))
    return sa.select(entries.c.id).where((status == "todo") | running)


def drop_orphans(db: sa.Connection) -> None:
    """Delete the entries of workers that are gone, which procrastinate would keep for ever."""
    db.execute(sa.delete(entries).where(sa.cast(entries.c.status, sa.Text) != "todo", entries.c.worker_id.is_(None)))
