"""All that is known of a call's series on the morning of its order date, apart from their demand."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Bools, Floats, Ints
from app.core.calendar import Calendar
from app.core.inventory.state import Stock
from app.services import networks, overrides
from app.services.orders import awaited, batches, chains, decisions, order_days
from app.services.orders.awaited import Awaited
from app.services.orders.calls import OrderCall, sent_terms, with_stored_terms
from app.services.orders.lines import unused
from app.services.orders.order_days import OrderDays
from app.services.orders.stock import at_hand, stock_of
from app.services.terms import numbers, with_lead_times
from app.store import order_history
from app.store.series import KEYS

_RECALLED = ("usable_batches", "ordered_elsewhere")
_OF_LEFT_OUT = (*KEYS, "source", "on_hand", "standing_quantity", "known_position", "known_days")


@dataclass(frozen=True)
class Situation:
    """The call's `count` items come first in `series`, and then what it leaves out of their chains.

    series      with their stored terms, their lead times, their placed orders and planners' decisions
    overridden  the overrides in force on them
    available   what each has on hand or due that morning, and not reserved
    """

    day: date
    count: int
    series: pl.DataFrame
    overridden: pl.DataFrame
    placed: Awaited
    stock: Stock
    available: Floats
    source: Ints | None
    order_days: OrderDays | None
    flags: dict[str, Bools]

    @classmethod
    def of(cls, db: sa.Connection, live: sa.Connection, call: OrderCall, calendar: Calendar, day: date) -> "Situation":
        """`db` is a snapshot, and `live` the connection that will store the run."""
        placed, options = awaited.find(db, call.items, day), call.options
        series = with_stored_terms(db, call.items).hstack([*sent_terms(call.items), *call.labels, *placed.columns])
        series = _with_supplier_orders(db, series, options.supplier_minimums, day)
        series = chains.completed(db, live, series, day, options.dry_run)
        overridden, source = overrides.in_force(db, series, day), networks.source_rows(series)
        series = with_lead_times(db, series, day).hstack(unused(len(series)))
        series = decisions.noted(chains.with_sources_marked(series, source, day), overridden, placed.that_day)
        series, flags = batches.with_usable(db, series, day)
        stock = stock_of(series, calendar, day)
        days = order_days.of(db, series, stock, calendar, day)
        flags |= _stock_flags(series, stock, day)
        return cls(day, len(call.items), series, overridden, placed, stock, at_hand(series, day), source, days, flags)

    def recalled(self) -> list[str]:
        """Differs whenever other calls, and the passing of time, would make the answer differ."""
        series, days = self.series, self.order_days
        parts = [series[[name]] for name in _RECALLED if name in series]
        if days is not None and (days.regular | days.waits).any():
            parts.append(pl.DataFrame({"due": days.due, "following": days.following}))
        if self.count < len(series):
            parts.append(series[self.count :][list(_OF_LEFT_OUT)])
        return [str(part.with_row_index().hash_rows().to_numpy().sum()) for part in parts]


def _with_supplier_orders(db: sa.Connection, lines: pl.DataFrame, given: dict[str, float], day: date) -> pl.DataFrame:
    """With the call's own minimums, and the value that other calls have `ordered_elsewhere` under stored terms."""
    if given:
        minimum = lines["supplier"].replace_strict(given, default=None, return_dtype=pl.Float64)
        lines = lines.with_columns(minimum_value=minimum.fill_null(lines["minimum_value"]))
    if not (bound := (numbers(lines, "minimum_value", 0) > 0) | (numbers(lines, "order_cost", 0) > 0)).any():
        return lines
    names = [name for name in lines["supplier"].filter(bound).unique() if name not in given]
    others = order_history.purchases(db, names, day).join(lines, KEYS, "anti")
    totals = others.group_by("supplier").agg(ordered_elsewhere=pl.sum("value").round(6))
    return lines.join(totals, "supplier", "left", maintain_order="left")


def _stock_flags(series: pl.DataFrame, stock: Stock, day: date) -> dict[str, Bools]:
    waited_for = stock.on_hand < 0
    flags = {"negative_stock": (numbers(series, "on_hand") < 0) & ~waited_for, "backordered": np.asarray(waited_for)}
    if "placed_orders" in series:
        flags["placed_not_in_erp"] = series["placed_orders"].is_not_null().to_numpy()
    if series["open_orders"].null_count() == len(series):
        return flags
    due, is_open = pl.element().struct["due_date"], pl.element().struct["quantity"] > 0
    late = series.select(
        pl.col("open_orders").list.eval(is_open & when).list.any().fill_null(False).alias(name)
        for name, when in (("overdue_order", due < day), ("undated_order", due.is_null()))
    )
    abandoned = series["open_order_days"].list.max().fill_null(0).is_infinite().alias("abandoned_order")
    return flags | {column.name: column.to_numpy() for column in (*late, abandoned)}
