"""Order runs as they are stored and found again."""

from dataclasses import asdict, dataclass
from datetime import date, datetime

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field, TypeAdapter

from app.core.calendar import Calendar
from app.errors import NotFound
from app.files.spec import Reading
from app.services.orders.calls import ITEM, OrderCall
from app.services.terms import as_quoted, objectives
from app.store import orders
from app.store.paging import Page, Window, fetch_page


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


@dataclass(frozen=True)
class Basis:
    """What a stored line needs, besides its own columns, to be projected again."""

    calendar: Calendar
    first: int
    correlation: float


@dataclass(frozen=True)
class PlannedLines:
    """`lines` has an OrderLine's fields, each item with its terms, and its forecast."""

    lines: pl.DataFrame
    basis: Basis


def draft(call: OrderCall, day: date, model: int, requested_by: str) -> Run:
    money = call.options.model_dump(include={"budget", "supplier_minimums"})
    known = {"model": model, "order_date": day, "requested_by": requested_by, "line_count": len(call.items)}
    return Run(id=None, created_at=None, reading=call.reading, **known, **money)


def save(db: sa.Connection, run: Run, fingerprint: bytes, plan: PlannedLines) -> tuple[StoredRun, pl.DataFrame] | None:
    """The run with its id, and its lines with the runs that they supersede. None if a twin was stored first."""
    values = run.model_dump(exclude={"created_at"}) | {"fingerprint": fingerprint, "basis": asdict(plan.basis)}
    saved = orders.save(db, values, plan.lines)
    return (StoredRun.model_validate(saved[0]), saved[1]) if saved else None


def get(db: sa.Connection, id: int) -> StoredRun:
    if run := _run(orders.first(db, id=id)):
        return run
    raise NotFound(f"There is no order run {id}.", "Choose one from the list of runs (GET /orders).")


def find(db: sa.Connection, fingerprint: bytes) -> StoredRun | None:
    return _run(orders.find(db, fingerprint))


def latest(db: sa.Connection) -> StoredRun | None:
    return _run(orders.first(db))


def latest_for(db: sa.Connection, location: str, sku: str) -> StoredRun | None:
    """The run whose line stands for the series' last order date."""
    return _run(orders.latest_for(db, location, sku))


def page(db: sa.Connection, window: Window, order_date: date | None = None) -> Page[StoredRun]:
    """The latest first."""
    return fetch_page(db, orders.runs(order_date=order_date) if order_date else orders.runs(), window, StoredRun)


def basis(db: sa.Connection, id: int) -> Basis:
    return TypeAdapter(Basis).validate_python(orders.basis(db, id))


def _run(heading: sa.RowMapping | None) -> StoredRun | None:
    return StoredRun.model_validate(heading) if heading else None


def lines(db: sa.Connection, id: int) -> pl.DataFrame:
    """As they were first answered, with their items and forecasts."""
    stored = orders.lines(db, id)
    return stored if "objective" in stored else _from_first_release(stored, get(db, id).order_date)


def _from_first_release(lines: pl.DataFrame, order_date: date) -> pl.DataFrame:
    """Release 0.1.0 ordered on quoted lead times and due dates, by two costs or a service level."""
    lines = as_quoted(lines).with_columns(
        *(pl.lit(None, dtype).alias(name) for name, dtype in ITEM.items() if name not in lines),
        pl.col("open_orders").cast(ITEM["open_orders"]),
        objective=objectives(lines),
        lost_sale_cost="shortage_cost",
        **dict.fromkeys(("inherited_stock", "margin", "write_off_days"), 0.0),
    )
    days = [
        [max((each["due_date"] - order_date).days, 0) if each["due_date"] else lead / 2 for each in due or []]
        for due, lead in lines.select("open_orders", "lead_time_days").iter_rows()
    ]
    return lines.with_columns(open_order_days=pl.Series(days, dtype=pl.List(pl.Float64), strict=False))
