"""A plan is made once for each state of its orders and of the data: at once if it is small, and otherwise by a job."""

import hashlib
from dataclasses import dataclass
from datetime import date
from importlib.metadata import version
from typing import Any

import polars as pl
import sqlalchemy as sa

from app.services import history, jobs, overrides
from app.services.jobs import Job, Progress
from app.services.orders.current import Orders
from app.services.plans import making
from app.services.plans.selection import WhichOrders
from app.store import plans, versions
from app.store.cache import memoized
from app.store.database import lock
from app.store.paging import Window

DAYS, LONGEST = 182, 366
AT_ONCE = 25_000 * DAYS
"""Lines times days that are planned while the caller waits."""

_JOBS_SEARCHED = Window(100)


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


def get(db: sa.Connection, which: WhichOrders, days: int, asked_by: str) -> StoredPlan | Job:
    """The plan, or the job that is making it."""
    found = find(db, which, days, asked_by, at_once=True, retry=True)
    assert found
    return found


def find(
    db: sa.Connection, which: WhichOrders, days: int, asked_by: str, at_once: bool, retry: bool
) -> StoredPlan | Job | None:
    """As `get`. A small plan is made only if wanted `at_once`, and a job that failed is replaced only on a `retry`."""
    with versions.snapshot(db) as frozen:
        orders = which.load(frozen)
        key = _key(frozen, orders, days)
        if (id := plans.find(db, key)) is None:
            if len(orders.lines) * days > AT_ONCE:
                params = {"run": which.run, "order_date": str(orders.day), "days": days, "key": key}
                return _job(db, params, asked_by, retry)
            if not at_once:
                return None
            id = plans.save(db, key, max(orders.runs), making.parts(frozen, orders, days, lambda *_: None))
    return StoredPlan(id, key, list(orders.runs), orders.day, days, *_frames(db, id, key))


def run(db: sa.Connection, job: Job, progress: Progress) -> dict[str, Any]:
    which, days = WhichOrders(job.params["run"], date.fromisoformat(job.params["order_date"])), job.params["days"]
    with versions.snapshot(db) as frozen:
        orders = which.load(frozen)
        plans.save(db, _key(frozen, orders, days), max(orders.runs), making.parts(frozen, orders, days, progress))
    return {"runs": list(orders.runs), "days": days}


def _job(db: sa.Connection, params: dict[str, Any], asked_by: str, retry: bool) -> Job:
    lock(db, "jobs")
    last = next(
        (job for job in jobs.page(db, _JOBS_SEARCHED, "plan").items if job.params["key"] == params["key"]), None
    )
    if last and (last.status in ("queued", "running") or not (retry or last.status == "succeeded")):
        return last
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
    return lines.with_columns(place=pl.int_range(pl.len()).over("piece")).filter("asked"), suppliers, whole
