"""Stored runs as planners see them: with later edits, searched, summed and projected."""

from datetime import date
from typing import Literal

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.core.inventory.projection import project
from app.core.inventory.state import Stock
from app.core.planning.constraints import set_aside
from app.errors import NotFound
from app.services import overrides
from app.services.orders import storage
from app.services.orders.lines import FIELDS, ExplainedLine, explained, with_quantity_overrides
from app.services.orders.planning import stored_forecast
from app.services.orders.storage import StoredRun
from app.services.terms import numbers, stock_of, terms_of
from app.store import orders
from app.store.paging import Page, Window

Sort = Literal["money_at_stake", "value", "quantity", "stockout_chance", "on_hand", "sku", "location", "supplier"]


class LineQuery(BaseModel):
    search: str | None = Field(None, description="Text in the SKU, the location or the supplier, in any letter case.")
    flag: str | None = None
    only: Literal["to_order", "flagged"] | None = None
    location: str | None = None
    supplier: str | None = None
    sort: Sort = "money_at_stake"
    descending: bool | None = Field(None, description="By default, numbers descend and names ascend.")


class Totals(BaseModel):
    lines: int
    to_order: int = Field(description="Lines with a quantity above 0.")
    units: float
    value: float | None = Field(description="Of the lines with a unit cost. Null if none has one.")
    flagged: int
    superseded: int
    flags: dict[str, int] = Field(description="How many lines have each flag.")
    locations: list[str]
    suppliers: list[str]


class ProjectedStock(BaseModel):
    """Expected free stock on the morning of each date, until the next order can arrive.

    A date with a delivery comes twice: before it and after it.
    """

    dates: list[date]
    with_order: list[float]
    without_order: list[float]


def current_lines(db: sa.Connection, run: StoredRun) -> pl.DataFrame:
    """The run's lines, with the quantities that planners have set since, and the runs that supersede them."""
    lines = storage.lines(db, run.id)
    lines = with_quantity_overrides(lines, overrides.in_force(db, lines, run.order_date))
    return lines.with_columns(superseded_by=orders.superseded_by(db, run.id, run.order_date, lines))


def summary(db: sa.Connection, id: int) -> Totals:
    lines = current_lines(db, storage.get(db, id))
    totals = lines.select(
        lines=pl.len(),
        to_order=(pl.col("quantity") > 0).sum(),
        units=pl.col("quantity").sum().round(6),
        value=pl.when(pl.col("value").count() > 0).then(pl.col("value").sum().round(2)),
        flagged=(pl.col("flags").list.len() > 0).sum(),
        superseded=pl.col("superseded_by").count(),
        locations=pl.col("location").unique().sort().implode(),
        suppliers=pl.col("supplier").drop_nulls().unique().sort().implode(),
    )
    counts = lines["flags"].explode().drop_nulls().value_counts().sort("count", "flags", descending=[True, False])
    return Totals(**totals.row(0, named=True), flags=dict(counts.iter_rows()))


def find_lines(db: sa.Connection, id: int, query: LineQuery, window: Window) -> Page[ExplainedLine]:
    lines = current_lines(db, storage.get(db, id))
    filters = [pl.col(name) == value for name in ("location", "supplier") if (value := getattr(query, name))]
    if text := (query.search or "").strip().lower():
        names = pl.col("sku", "location", "supplier").str.to_lowercase()
        filters.append(pl.any_horizontal(names.str.contains(text, literal=True)))
    if query.flag:
        filters.append(pl.col("flags").list.contains(pl.lit(query.flag)))
    if query.only:
        filters.append(pl.col("quantity") > 0 if query.only == "to_order" else pl.col("flags").list.len() > 0)
    descending = lines.schema[query.sort].is_numeric() if query.descending is None else query.descending
    found = lines.select(FIELDS).filter(True, *filters)
    found = found.sort(query.sort, descending=descending, nulls_last=True, maintain_order=True)
    shown = explained(found.slice(window.offset, window.limit))
    return Page(items=shown, total=len(found), limit=window.limit, offset=window.offset)


def latest_line(db: sa.Connection, location: str, sku: str) -> tuple[StoredRun, ExplainedLine] | None:
    run = storage.latest_for(db, location, sku)
    return (run, explained(_line(db, run, location, sku))[0]) if run else None


def projected_stock(db: sa.Connection, id: int, location: str, sku: str) -> ProjectedStock:
    """On the forecast and stock that the run had, and the quantity as it now stands."""
    run, basis = storage.get(db, id), storage.basis(db, id)
    line, calendar, now = _line(db, run, location, sku), basis.calendar, float(basis.calendar.position(run.order_date))
    terms = terms_of(line, calendar, run.order_date)
    stock = stock_of(line, calendar, run.order_date)
    both = np.zeros(2, np.int64)
    due = np.column_stack([stock.due[both], [line["quantity"][0], 0]])
    stock = Stock(
        (stock.on_hand + numbers(line, "inherited_stock"))[both], due, np.column_stack([stock.due_in, terms.lead])[both]
    )
    free, _ = set_aside(stock, numbers(line, "reserved", 0)[both], terms.lead[both])
    projection = project(stored_forecast(line, basis).take(both), free, terms.take(both), now - basis.first)

    steps = projection.timeline
    opening = np.column_stack([free.on_hand, projection.paths.left[:, :-1]]) + steps.arriving
    levels = np.column_stack([free.on_hand, np.dstack([opening, projection.paths.left]).reshape(2, -1)])
    times = now + np.append(0, steps.length[0].cumsum()).repeat(2)[:-1]
    days = np.datetime64(run.order_date) + np.arange(int((times[-1] - now + 1) * 31))
    dates = days[np.searchsorted(calendar.position(days), times - 1e-4)]
    points = pl.DataFrame({"dates": dates, "with_order": levels[0], "without_order": levels[1]})
    points = points.with_columns(pl.selectors.float().round(4)).unique(maintain_order=True)
    return ProjectedStock.model_validate(points.to_dict(as_series=False))


def _line(db: sa.Connection, run: StoredRun, location: str, sku: str) -> pl.DataFrame:
    line = current_lines(db, run).filter(location=location, sku=sku)
    if line.is_empty():
        raise NotFound(f"Run {run.id} has no line for SKU {sku!r} at {location!r}.", "Check both names.")
    return line
