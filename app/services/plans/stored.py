"""A plan is made once for each state of its orders and of the data: at once if it is small, and otherwise by a job."""

import hashlib
from dataclasses import dataclass
from datetime import date
from importlib.metadata import version
from typing import Any

import polars as pl
import sqlalchemy as sa

from app.services import history, jobs, overrides, preferences
from app.services.jobs import Job, Progress
from app.services.orders import current, storage
from app.services.orders.current import Orders
from app.services.plans import making
from app.store import plans, versions
from app.store.cache import memoized
from app.store.database import lock
from app.store.paging import Window

AT_ONCE = 700_000
"""Lines times periods that are planned while the caller waits: 25,000 lines for 26 weeks."""

_JOBS_SEARCHED = Window(100)


@dataclass(frozen=True)
class Subject:
    """What is planned: a run, or else the current orders of an order date, or else those of the latest."""

    days: int
    run: int | None = None
    order_date: date | None = None

    def orders(self, db: sa.Connection) -> Orders:
        return current.of_run(db, storage.get(db, self.run)) if self.run else current.of_date(db, self.order_date)


@dataclass(frozen=True)
class StoredPlan:
    """`lines`, `suppliers` and `whole` are as in `making`."""

    id: int
    key: str
    runs: list[int]
    day: date
    days: int
    lines: pl.DataFrame
    suppliers: pl.DataFrame
    whole: pl.DataFrame


def get(db: sa.Connection, subject: Subject, asked_by: str) -> StoredPlan | Job:
    """The plan, or the job that is making it."""
    with versions.snapshot(db) as frozen:
        orders = subject.orders(frozen)
        key = _key(frozen, orders, subject.days)
        if (id := plans.find(db, key)) is None:
            if len(orders.lines) * subject.days / preferences.load(frozen).calendar.days > AT_ONCE:
                return _job(db, subject, orders, key, asked_by)
            id = plans.save(db, key, max(orders.runs), making.parts(frozen, orders, subject.days, lambda *_: None))
    return StoredPlan(id, key, list(orders.runs), orders.day, subject.days, *_frames(db, id, key))


def start(db: sa.Connection, subject: Subject, asked_by: str) -> Job:
    """Make the plan by a job, whatever its size."""
    with versions.snapshot(db) as frozen:
        orders = subject.orders(frozen)
        return _job(db, subject, orders, _key(frozen, orders, subject.days), asked_by)


def last_failure(db: sa.Connection, job: Job) -> Job | None:
    """The job before this one, if it was for the same plan and failed or was cancelled."""
    same = (each for each in jobs.page(db, _JOBS_SEARCHED, "plan").items if each.params == job.params)
    before = next((each for each in same if each.id < job.id), None)
    return before if before and before.status != "succeeded" else None


def run(db: sa.Connection, job: Job, progress: Progress) -> dict[str, Any]:
    params = job.params
    subject = Subject(params["days"], params["run"], date.fromisoformat(params["order_date"]))
    with versions.snapshot(db) as frozen:
        orders = subject.orders(frozen)
        parts = making.parts(frozen, orders, subject.days, progress)
        plans.save(db, _key(frozen, orders, subject.days), max(orders.runs), parts)
    return {"runs": list(orders.runs), "days": subject.days}


def _job(db: sa.Connection, subject: Subject, orders: Orders, key: str, asked_by: str) -> Job:
    """The one that is under way for this plan, or else a new one."""
    lock(db, "jobs")
    for job in jobs.page(db, _JOBS_SEARCHED, "plan").items:
        if job.params["key"] == key and job.status in ("queued", "running"):
            return job
    params = {"run": subject.run, "order_date": str(orders.day), "days": subject.days, "key": key}
    return jobs.submit(db, "plan", params, asked_by)


def _key(db: sa.Connection, orders: Orders, days: int) -> str:
    lines, runs = orders.lines, [(run.id, run.created_at) for run in orders.runs.values()]
    decided = lines.select("run", "row", "quantity", "placed_quantity", "supplier", "unit_cost").hash_rows().sum()
    changes = overrides.in_force(db, lines, orders.day)["id"].unique().sort().to_list()
    made_from = version("restock"), runs, days, decided, changes, history.settled(db).before(orders.day).version
    return hashlib.sha256(repr(made_from).encode()).hexdigest()[:32]


@memoized(4, key=lambda db, id, key: key)
def _frames(db: sa.Connection, id: int, key: str) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    lines, suppliers, whole = (plans.part(db, id, name) for name in (making.LINES, making.SUPPLIERS, making.WHOLE))
    return lines.with_columns(place=pl.int_range(pl.len()).over("piece")), suppliers, whole
