"""Order runs in the database, and which run's line stands for each series and order date."""

import io
from dataclasses import asdict
from datetime import date, datetime

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field, TypeAdapter
from sqlalchemy.dialects.postgresql import insert

from app.errors import NotFound
from app.files.spec import Reading
from app.services.order_calls import OrderCall
from app.services.order_planning import Basis
from app.services.overrides import FEW_SERIES
from app.store.database import driver, lock
from app.store.frames import read_frame, unnest
from app.store.paging import Page, Window, fetch_page
from app.store.series import KEYS
from app.store.tables.orders import order_runs, standing_orders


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
_RUN_BY_SERIES = pl.Schema({"location": pl.String, "sku": pl.String, "run": pl.Int64})


def draft(call: OrderCall, day: date, model: int, requested_by: str) -> Run:
    money = call.options.model_dump(include={"budget", "supplier_minimums"})
    known = {"model": model, "order_date": day, "requested_by": requested_by, "line_count": len(call.items)}
    return Run(id=None, created_at=None, reading=call.reading, **known, **money)


def save(
    db: sa.Connection, run: Run, fingerprint: bytes, basis: Basis, lines: pl.DataFrame
) -> tuple[StoredRun, pl.DataFrame]:
    """The run with its id, and its lines with the runs that they supersede."""
    lock(db, f"orders of {run.order_date}")  # So that of two runs that overlap, the later id is the one that stands.
    id = db.scalar(sa.select(sa.func.nextval(sa.func.pg_get_serial_sequence(order_runs.name, "id"))))
    assert id is not None
    superseded = _take_over(db, id, run.order_date, lines)
    lines = lines.with_columns(supersedes=_for_each(lines, superseded))
    file = io.BytesIO()
    lines.write_parquet(file, compression_level=1, statistics=False)
    values = run.model_dump(exclude={"created_at"}) | {"id": id, "fingerprint": fingerprint, "basis": asdict(basis)}
    stored = db.execute(order_runs.insert().returning(*_RUNS.selected_columns), values | {"lines": file.getvalue()})
    return StoredRun.model_validate(stored.mappings().one()), lines


def get(db: sa.Connection, id: int) -> StoredRun:
    if run := _first(db, _RUNS.filter_by(id=id)):
        return run
    raise NotFound(f"There is no order run {id}.", "List them with GET /orders.")


def find(db: sa.Connection, fingerprint: bytes) -> StoredRun | None:
    return _first(db, _RUNS.filter_by(fingerprint=fingerprint))


def latest(db: sa.Connection) -> StoredRun | None:
    return _first(db, _RUNS.order_by(order_runs.c.id.desc()))


def latest_for(db: sa.Connection, location: str, sku: str) -> StoredRun | None:
    """The run whose line stands for the series' last order date."""
    own = sa.select(standing_orders.c.run_id).filter_by(location=location, sku=sku)
    last = own.order_by(standing_orders.c.order_date.desc()).limit(1).scalar_subquery()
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
    standing = standing_orders.c
    later = sa.select(*standing["location", "sku", "run_id"]).filter_by(order_date=run.order_date)
    later = later.where(standing.run_id > run.id, standing.supersedes.is_not(None))
    if len(lines) <= FEW_SERIES:
        later = later.where(standing.sku == sa.any_(lines["sku"].to_list()))
    return _for_each(lines, read_frame(db, later, _RUN_BY_SERIES))


def forget_deleted(db: sa.Connection) -> None:
    """Call after deleting runs."""
    db.execute(standing_orders.delete().where(~sa.exists().where(order_runs.c.id == standing_orders.c.run_id)))


def _first(db: sa.Connection, runs: sa.Select) -> StoredRun | None:
    row = db.execute(runs.limit(1)).mappings().first()
    return StoredRun.model_validate(row) if row else None


def _take_over(db: sa.Connection, id: int, day: date, lines: pl.DataFrame) -> pl.DataFrame:
    """Make the run's lines the ones that stand. Returns the run that stood before, for each series that had one."""
    sent = unnest(lines.select(KEYS).sort("sku", "location"), standing_orders)
    rows = sa.select(*sent.c, sa.literal(day), sa.literal(id))
    claim = insert(standing_orders).from_select([*KEYS, "order_date", "run_id"], rows)
    claim = claim.on_conflict_do_update(
        constraint=standing_orders.primary_key, set_={"run_id": id, "supersedes": standing_orders.c.run_id}
    )
    claimed = claim.returning(*standing_orders.c["location", "sku", "supersedes"]).cte()
    return read_frame(db, sa.select(claimed).where(claimed.c.supersedes.is_not(None)), _RUN_BY_SERIES)


def _for_each(lines: pl.DataFrame, runs: pl.DataFrame) -> pl.Series:
    return lines.select(KEYS).join(runs, KEYS, "left", maintain_order="left")["run"]
