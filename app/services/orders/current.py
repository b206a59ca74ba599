"""The orders that stand: for each series and order date, the line of the last call, as planners have left it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl
import sqlalchemy as sa

from app.errors import NotFound
from app.services import overrides
from app.services.orders import decisions, projection, storage
from app.services.orders.lines import LINKED
from app.services.orders.projection import ProjectedStock
from app.services.orders.storage import StoredRun
from app.store import orders, purchase_orders
from app.store.cache import memoized
from app.store.series import KEYS


@dataclass(frozen=True)
class Orders:
    """Lines of one order date, with the columns of `storage.lines`, and the runs that they come from by id."""

    day: date
    runs: Mapping[int, StoredRun]
    lines: pl.DataFrame


def order_dates(db: sa.Connection, limit: int = 1) -> Sequence[date]:
    """The latest first."""
    return orders.order_dates(db, limit)


def of_date(db: sa.Connection, day: date | None = None) -> Orders:
    """The current lines of that order date, or else of the latest."""
    day = day or next(iter(order_dates(db)), None)
    if day is None or not (runs := storage.standing(db, day)):
        detail = f"There are no orders for {day}." if day else "There are no orders yet."
        raise NotFound(detail, "Send the stock of that day (POST /orders).", field="order_date")
    lines = storage.lines(db, runs)
    if len(runs) > 1:
        lines = lines.filter(pl.col("run") == pl.col("run").max().over(KEYS))
    return _decided(db, Orders(day, {run.id: run for run in runs}, lines))


def of_run(db: sa.Connection, run: StoredRun) -> Orders:
    """All its lines, saying which are superseded."""
    return _of_run(db, run, storage.lines(db, [run]))


def line(db: sa.Connection, run: StoredRun, location: str, sku: str) -> Orders:
    """One line of `of_run`."""
    stored = storage.line(db, run, location, sku)
    if stored.is_empty():
        raise NotFound(f"Run {run.id} has no line for SKU {sku!r} at {location!r}.", "Check both names.")
    one = _of_run(db, run.model_copy(update={"budget": None, "supplier_minimums": {}}), stored)
    depends_on_others = decisions.shares_money(run) or stored.select(LINKED).item()
    if depends_on_others and decisions.any_on(one.lines):
        return Orders(one.day, {run.id: run}, of_run(db, run).lines.filter(location=location, sku=sku))
    return Orders(one.day, {run.id: run}, one.lines)


def as_first_answered(db: sa.Connection, run: StoredRun) -> pl.DataFrame:
    return _applied(db, Orders(run.order_date, {run.id: run}, storage.lines(db, [run])))


def projected_stock(db: sa.Connection, one: Orders) -> ProjectedStock:
    """Of a `line`: on the forecast and stock that its run had, and the quantity as it now stands."""
    basis = storage.basis(db, one.lines["run"][0])
    return projection.stock_over_time(storage.with_forecasts(db, one.lines), basis, one.day)


def _of_run(db: sa.Connection, run: StoredRun, lines: pl.DataFrame) -> Orders:
    lines = lines.with_columns(superseded_by=orders.superseded_by(db, run.id, run.order_date, lines))
    return _decided(db, Orders(run.order_date, {run.id: run}, lines))


def _decided(db: sa.Connection, stored: Orders) -> Orders:
    day, lines = stored.day, stored.lines
    placed = purchase_orders.placed_for(db, lines, day)
    lines = decisions.noted(lines, overrides.in_force(db, lines, day), placed)
    if len(placed):  # A later run may have had another supplier or cost.
        as_placed = placed.select(*KEYS, "supplier", "source", "unit_cost", "arrival_date")
        lines = lines.update(as_placed, KEYS, include_nulls=True)
    return Orders(day, stored.runs, _applied(db, Orders(day, stored.runs, lines)))


def _applied(db: sa.Connection, noted: Orders) -> pl.DataFrame:
    return decisions.applied(noted.lines, lambda rows: _risk(db, noted.runs[rows["run"][0]], rows), noted.runs)


@memoized(64, key=lambda db, run, rows: (run.id, run.created_at, tuple(rows["row"]), tuple(rows["supplied"])))
def _risk(db: sa.Connection, run: StoredRun, rows: pl.DataFrame) -> pl.DataFrame:
    return projection.risk(storage.with_forecasts(db, rows), storage.basis(db, run.id), run.order_date)
