"""Order runs in the database, and which run's line stands for each series and order date."""

import io
from collections.abc import Sequence
from dataclasses import asdict
from datetime import date, datetime
from typing import Any

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field, TypeAdapter

from app.errors import NotFound
from app.files.spec import Reading
from app.services.orders.calls import OrderCall
from app.services.orders.planning import Basis, PlannedLines
from app.services.overrides import may_be_among
from app.store.database import driver, lock
from app.store.paging import Page, Window, fetch_page
from app.store.series import KEYS
from app.store.tables.orders import current_order_lines, order_runs


class Run(BaseModel):
    id: int | None = Field(description="Null for a dry run.")
    model: int
    order_date: date
    created_at: datetime | None = Field(description="Null for a dry run.")
    requested_by: str
    line_count: int
    budget: float | None
    supplier_minimums: dict[str, float]
    reading: Reading | None = Field(description="How the stock file was read, if one was sent.")


class StoredRun(Run):
    id: int
    created_at: datetime


_RUNS = sa.select(*order_runs.c[tuple(Run.model_fields)])
_INSERT = order_runs.insert().returning(*_RUNS.selected_columns)
_NEXT_ID = sa.select(sa.func.nextval(sa.func.pg_get_serial_sequence(order_runs.name, "id")))
# The keys travel as one JSON value each way, which is several times quicker than 100,000 rows or array elements.
_TAKE_OVER = sa.text("""
    WITH claimed AS (
        INSERT INTO current_order_lines (location, sku, order_date, run_id)
        SELECT location, sku, :day, :id FROM json_to_recordset(CAST(:keys AS json)) AS sent (location text, sku text)
        ON CONFLICT (sku, location, order_date) DO UPDATE SET run_id = :id, supersedes = current_order_lines.run_id
        RETURNING location, sku, supersedes
    )
    SELECT json_agg(location), json_agg(sku), json_agg(supersedes) FROM claimed WHERE supersedes IS NOT NULL
""")


def draft(call: OrderCall, day: date, model: int, requested_by: str) -> Run:
    money = call.options.model_dump(include={"budget", "supplier_minimums"})
    known = {"model": model, "order_date": day, "requested_by": requested_by, "line_count": len(call.items)}
    return Run(id=None, created_at=None, reading=call.reading, **known, **money)


def save(db: sa.Connection, run: Run, fingerprint: bytes, plan: PlannedLines) -> tuple[StoredRun, pl.DataFrame]:
    """The run with its id, and its lines with the runs that they supersede."""
    lock(db, f"orders of {run.order_date}")  # So that of two runs that overlap, the later id is the one that stands.
    id = db.execute(_NEXT_ID).scalar_one()
    superseded = db.execute(_TAKE_OVER, {"id": id, "day": run.order_date, "keys": plan.lines[KEYS].write_json()}).one()
    lines = plan.lines.with_columns(supersedes=_for_each(plan.lines, superseded))
    file = io.BytesIO()
    lines.write_parquet(file, compression_level=1, statistics=False)
    values = run.model_dump(exclude={"created_at"}) | {
        "id": id,
        "fingerprint": fingerprint,
        "basis": asdict(plan.basis),
    }
    stored = db.execute(_INSERT, values | {"lines": file.getvalue()})
    return StoredRun.model_validate(stored.mappings().one()), lines


def get(db: sa.Connection, id: int) -> StoredRun:
    if run := _first(db, _RUNS.filter_by(id=id)):
        return run
    raise NotFound(f"There is no order run {id}.", "Choose one from the list of runs (GET /orders).")


def find(db: sa.Connection, fingerprint: bytes) -> StoredRun | None:
    return _first(db, _RUNS.filter_by(fingerprint=fingerprint))


def latest(db: sa.Connection) -> StoredRun | None:
    return _first(db, _RUNS.order_by(order_runs.c.id.desc()))


def latest_for(db: sa.Connection, location: str, sku: str) -> StoredRun | None:
    """The run whose line stands for the series' last order date."""
    own = sa.select(current_order_lines.c.run_id).filter_by(location=location, sku=sku)
    last = own.order_by(current_order_lines.c.order_date.desc()).limit(1).scalar_subquery()
    return _first(db, _RUNS.filter_by(id=last))


def page(db: sa.Connection, window: Window, order_date: date | None = None) -> Page[StoredRun]:
    """The latest first."""
    runs = _RUNS.filter_by(order_date=order_date) if order_date else _RUNS
    return fetch_page(db, runs.order_by(order_runs.c.id.desc()), window, StoredRun)


def lines(db: sa.Connection, id: int) -> pl.DataFrame:
    """As they were first answered, with their items and forecasts."""
    (file,) = driver(db).execute("SELECT lines FROM order_runs WHERE id = %s", [id], binary=True).fetchall()[0]
    return pl.read_parquet(file)


def basis(db: sa.Connection, id: int) -> Basis:
    return TypeAdapter(Basis).validate_python(db.scalar(sa.select(order_runs.c.basis).filter_by(id=id)))


def superseded_by(db: sa.Connection, run: StoredRun, lines: pl.DataFrame) -> pl.Series:
    """For each of the run's lines, the later run that stands in its place, or null."""
    current = current_order_lines.c
    later = sa.select(*map(sa.func.json_agg, current["location", "sku", "run_id"]))
    later = later.where(current.order_date == run.order_date, current.run_id > run.id, current.supersedes.is_not(None))
    return _for_each(lines, db.execute(later.where(may_be_among(current.sku, lines))).one())


def forget_deleted(db: sa.Connection) -> None:
    """Call after deleting runs."""
    db.execute(current_order_lines.delete().where(~sa.exists().where(order_runs.c.id == current_order_lines.c.run_id)))


def _first(db: sa.Connection, runs: sa.Select[*tuple[Any, ...]]) -> StoredRun | None:
    row = db.execute(runs.limit(1)).mappings().first()
    return StoredRun.model_validate(row) if row else None


def _for_each(lines: pl.DataFrame, runs: Sequence[Any]) -> pl.Series:
    """Each line's run, from an array each of locations, SKUs and runs. Those are null if they would be empty."""
    locations, skus, ids = (array or [] for array in runs)
    found = dict(zip(zip(locations, skus, strict=True), ids, strict=True))
    return pl.Series([found.get(key) for key in lines[KEYS].iter_rows()], dtype=pl.Int64)
