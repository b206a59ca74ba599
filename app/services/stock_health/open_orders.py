"""The open orders to cancel, put off or expedite."""

from datetime import date
from typing import Literal

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.core.arrays import Floats, Ints
from app.core.planning import rescheduling
from app.services.lists import entries
from app.services.orders import projection, storage
from app.services.orders.current import Orders
from app.services.terms import numbers

Action = Literal["cancel", "put_off", "expedite"]

_WORTH_MOVING = 28  # days by which an order can be put off, at least
_OF_LINE = (
    *("location", "sku", "supplier", "source", "run", "row", "unit_cost", "unit_margin", "pack_size"),
    *("usable", "reserved", "min_stock", "excess_stock", "daily_demand", "peak_demand", "inherited_stock"),
)


class Advice(BaseModel):
    action: Action
    location: str
    sku: str
    supplier: str | None
    source: str | None
    reference: str | None
    open_quantity: float
    due_date: date | None = Field(description="As it was sent.")
    expected_date: date | None = Field(description="Null for an order so overdue that it is no longer counted on.")
    quantity: float = Field(description="How much of the order to cancel or move.")
    new_date: date | None = Field(description="When that quantity is needed. Null for a cancellation.")
    money: float | None = Field(
        description="The cost of what is cancelled or put off, or the margin on the sales that expediting saves."
    )


def advice(db: sa.Connection, orders: Orders) -> pl.DataFrame:
    """The fields of an Advice, the most money first. The lines have what `assessment` adds to them."""
    listed, today = _listed(db, orders), pl.lit(orders.day)
    found, abandoned = listed.filter(pl.col("days").is_finite()), listed.filter(pl.col("days").is_infinite())
    line = found["line"].to_numpy()
    quantity, due, rate, peak = (
        numbers(found, name) for name in ("open_quantity", "days", "daily_demand", "peak_demand")
    )
    stock = numbers(found, "usable") + numbers(found, "inherited_stock") - numbers(found, "reserved", 0)
    pack = numbers(found, "pack_size").clip(1e-6)
    cancelled = rescheduling.in_excess(line, quantity, numbers(found, "excess_stock"), pack)
    short = rescheduling.shortages(line, quantity, due, stock, rate)
    spare = stock + rescheduling.sum_before(line, quantity) - numbers(found, "min_stock", 0)
    early = (cancelled < quantity) & (spare > peak * (due + _WORTH_MOVING))
    needed = np.zeros(len(found), np.int64)
    needed[early] = _days_covered(db, orders, line[early], peak[early], spare[early])
    runs_out = np.floor(due - short / rate.clip(1e-9)).clip(0)

    def rows(action: Action, chosen: Floats, days: Floats | Ints | None, money: pl.Expr) -> pl.DataFrame:
        new_date = pl.lit(None, pl.Date) if days is None else today + pl.duration(days=pl.lit(days).cast(pl.Int64))
        advised = found.with_columns(action=pl.lit(action), quantity=chosen.round(6), new_date=new_date, short=short)
        return advised.with_columns(money=money, expected_date=today + pl.duration(days="days")).filter(chosen > 0)

    cost = pl.col("quantity") * pl.col("unit_cost")
    saved = pl.min_horizontal("short", "quantity") * pl.col("unit_margin")
    hurried = np.minimum(np.ceil(short / pack - 1e-6) * pack, quantity) * (short >= np.minimum(pack, 1)) * (due > 0)
    parts = [
        rows("cancel", cancelled, None, cost),
        rows("put_off", (quantity - cancelled) * (needed >= due + _WORTH_MOVING), needed, cost),
        rows("expedite", hurried, runs_out, saved),
        abandoned.with_columns(action=pl.lit("cancel"), quantity="open_quantity").with_columns(money=cost),
    ]
    table = pl.concat(parts, how="diagonal").with_columns(pl.col("money").round(2)).select(*Advice.model_fields)
    return table.sort("money", "quantity", descending=True, nulls_last=True, maintain_order=True)


def _listed(db: sa.Connection, orders: Orders) -> pl.DataFrame:
    """Every open order, with its `line`, some of the line's fields, and the `days` until it is expected."""
    lines, calendar = orders.lines, storage.basis(db, max(orders.runs)).calendar

    def named(column: str) -> pl.DataFrame:
        line, sent = entries(lines[column])
        return sent.struct.unnest().select("reference", "due_date", open_quantity="quantity", line=pl.Series(line))

    line, quantity = entries(lines["in_transit"])
    periods = (np.arange(len(line)) - np.searchsorted(line, line)).astype(float)
    dates = pl.Series(projection.dates_after(orders.day, periods, calendar))
    dated = [pl.DataFrame({"line": line, "open_quantity": quantity, "due_date": dates})]
    dated += [named("placed_orders")] if "placed_orders" in lines else []
    days = (pl.col("due_date") - orders.day).dt.total_days().clip(0).cast(pl.Float64)
    parts = [part.with_columns(days=days) for part in dated]
    parts.append(named("open_orders").with_columns(days=entries(lines["open_order_days"])[1].cast(pl.Float64).ceil()))
    found = pl.concat(parts, how="diagonal_relaxed").filter(pl.col("open_quantity") > 0).sort("line", "days")
    return found.hstack(lines.select(_OF_LINE)[found["line"]])


def _days_covered(db: sa.Connection, orders: Orders, line: Ints, rate: Floats, stock: Floats) -> Ints:
    """On the forecasts that these lines' runs had."""
    days = np.zeros(len(line), np.int64)
    for (run,), part in orders.lines[line].with_row_index("place").group_by("run"):
        places = part["place"].to_numpy()
        forecast = projection.alone(storage.with_forecasts(db, part), storage.basis(db, run), orders.day).forecast
        days[places] = rescheduling.days_covered(forecast, rate[places], stock[places])
    return days
