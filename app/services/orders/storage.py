"""Order runs as they are stored and found again."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import date, datetime
from functools import partial

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field, TypeAdapter

from app.errors import NotFound
from app.files.spec import Reading
from app.services.orders import first_release
from app.services.orders.calls import OrderCall
from app.services.orders.projection import Basis
from app.store import orders
from app.store.cache import memoized
from app.store.paging import Page, Window, fetch_page
from app.store.series import KEYS

_RUNS_IN_A_GROUP = 128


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


class PlannedOn(BaseModel):
    """The state of the data, and the overrides that shaped more than their own line's quantity."""

    uploads: str
    settings: str
    receipts: str
    overrides: list[int]


@dataclass(frozen=True)
class PlannedLines:
    """`lines` has an OrderLine's fields, each item with its terms, and its forecast.

    Quantities are Restock's own. `override` and `purchase_order` name the decisions that were then in force.
    After the run's own lines come those of the series that the call left out of its chains.
    """

    lines: pl.DataFrame
    basis: Basis


def draft(call: OrderCall, day: date, model: int, requested_by: str) -> Run:
    money = call.options.model_dump(include={"budget", "supplier_minimums"})
    known = {"model": model, "order_date": day, "requested_by": requested_by, "line_count": len(call.items)}
    return Run(id=None, created_at=None, reading=call.reading, **known, **money)


def save(
    db: sa.Connection, run: Run, fingerprint: bytes, state: PlannedOn, plan: PlannedLines, afresh: bool
) -> tuple[StoredRun, pl.DataFrame | None]:
    """The run with its id, and its lines with the runs that they supersede. Or a twin that was first, and no lines."""
    values = run.model_dump(exclude={"created_at"})
    values |= {"fingerprint": fingerprint, "planned_on": state.model_dump(), "basis": asdict(plan.basis)}
    heading, lines = orders.save(db, values, plan.lines, _recalled(plan.lines.head(run.line_count)), afresh)
    return StoredRun.model_validate(heading), lines


def _recalled(lines: pl.DataFrame) -> pl.DataFrame:
    """What later calls read of each line, through `order_history`."""
    names = [name for name in ("quantity", "available", "inventory_position", "source", "cycle_start") if name in lines]
    found = lines[[*KEYS, *(name for name in names if lines[name].null_count() < len(lines))]]
    if lines["minimum_value"].null_count() == lines["order_cost"].null_count() == len(lines):
        return found
    return found.hstack(lines.select(pl.when(pl.col("value") > 0).then(pl.col("supplier", "value")).name.keep()))


def get(db: sa.Connection, id: int) -> StoredRun:
    if run := _run(orders.first(db, id=id)):
        return run
    raise NotFound(f"There is no order run {id}.", "Choose one from the list of runs (GET /orders).")


def find_standing(db: sa.Connection, fingerprint: bytes) -> StoredRun | None:
    return _run(orders.find_standing(db, fingerprint))


def standing(db: sa.Connection, day: date) -> list[StoredRun]:
    """The runs that have a current line on that order date, the earliest first."""
    return [StoredRun.model_validate(heading) for heading in orders.standing(db, day)]


def planned_on(db: sa.Connection, ids: Sequence[int]) -> dict[int, PlannedOn]:
    """Of those of these runs that recorded it, which release 0.1.0 did not."""
    return {id: PlannedOn.model_validate(state) for id, state in orders.planned_on(db, ids).items() if state}


def current_for(db: sa.Connection, location: str, sku: str, day: date | None = None) -> StoredRun | None:
    """The run whose line stands for the series on that order date, or else on its last."""
    return _run(orders.current_for(db, location, sku, day))


def page(db: sa.Connection, window: Window, order_date: date | None = None) -> Page[StoredRun]:
    """The latest first."""
    return fetch_page(db, orders.runs(order_date=order_date) if order_date else orders.runs(), window, StoredRun)


def basis(db: sa.Connection, id: int) -> Basis:
    return TypeAdapter(Basis).validate_python(orders.basis(db, id))


def _run(heading: sa.RowMapping | None) -> StoredRun | None:
    return StoredRun.model_validate(heading) if heading else None


def lines(db: sa.Connection, runs: Sequence[StoredRun]) -> pl.DataFrame:
    """Those of PlannedLines without forecasts, each with its `run` and its `row` there."""
    parts, groups = [], defaultdict(list)
    for run in runs:
        if run.line_count > orders.FEW_LINES:
            parts.append(_large(db, [run]))
        else:  # An ERP that calls item by item leaves thousands of runs. Only the last group of them is new.
            groups[run.id // _RUNS_IN_A_GROUP].append(run)
    parts += [_small(db, group) for group in groups.values()]
    return pl.concat(parts, how="diagonal_relaxed", rechunk=True)


def line(db: sa.Connection, run: StoredRun, location: str, sku: str) -> pl.DataFrame:
    """One row of `lines`, or none."""
    return _opened(db, run, orders.line(db, run.id, location, sku))


def left_out(db: sa.Connection, run: StoredRun) -> pl.DataFrame:
    """As `lines`, for the stores and sources that were planned with the run's, though its call left them out."""
    (stored,) = orders.lines(db, [run.id])
    return stored.slice(run.line_count).with_columns(run=pl.lit(run.id, pl.Int64))


def with_forecasts(db: sa.Connection, lines: pl.DataFrame) -> pl.DataFrame:
    """Some of the lines of one run."""
    return lines.hstack(orders.forecasts(db, lines["run"][0], lines["row"]))


def _read(db: sa.Connection, runs: list[StoredRun]) -> pl.DataFrame:
    found = orders.lines(db, [run.id for run in runs])
    return pl.concat(
        (_opened(db, *each) for each in zip(runs, found, strict=True)), how="diagonal_relaxed", rechunk=True
    )


def _identity(_db: sa.Connection, runs: list[StoredRun]) -> tuple[tuple[int, datetime], ...]:
    """A run never changes, but ids repeat across databases."""
    return tuple((run.id, run.created_at) for run in runs)


_large, _small = memoized(2, _identity)(_read), memoized(1024, _identity)(_read)


def _opened(db: sa.Connection, run: StoredRun, stored: pl.DataFrame) -> pl.DataFrame:
    if "left_out" in stored:
        stored = stored.filter(pl.col("row") < run.line_count)
    lines = stored.hstack([pl.Series("run", [run.id], pl.Int64).new_from_index(0, len(stored))])
    if "suggested_quantity" in lines:
        return lines
    return first_release.upgraded(
        lines, run.order_date, run.supplier_minimums, basis(db, run.id), partial(with_forecasts, db)
    )
