"""Which lines of a call are due, and how long each order has to last.

A cycle starts on each day on which a line was due and was answered, even with 0: that answer had to last the cycle.
"""

from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Bools, Dates, Floats
from app.core.calendar import Calendar
from app.core.inventory.state import Stock
from app.core.planning.supplier_calendar import SupplierCalendar
from app.services.ingest import closures
from app.services.ingest.upload_reports import DEFAULT_LOCATION
from app.services.lists import entries
from app.services.orders.calls import STOCK
from app.services.orders.projection import dates_after
from app.services.terms import as_quoted, numbers
from app.store import order_history
from app.store.series import KEYS

_NEVER = np.datetime64("NaT", "D")
_FREQUENT = 4  # days between calls, up to which an ERP will call again on the very day that a line is due
_HELD_BACK = ["order_cost", "supplier_minimum", "budget", "rationed"]
_BUYING = ["supplier", pl.when(pl.col("supplier").is_null()).then(pl.int_range(pl.len())).alias("alone")]
"""The lines that are ordered as one: a supplier's, or a line that has none."""


@dataclass(frozen=True)
class OrderDays:
    """Every array is (n,).

    paced      the line has a cycle of more than a day, which last started on `last`: NaT if that is not known
    regular    a cycle, order days or a closure decide `following`, which otherwise is one period on
    due        the first day, from `day` on, on which it is ordered, and `following` the one after
    reopens    the first day after `day` on which its supplier takes an order
    closure    `closure_start` and `closure_end` of a closure that puts off the next order
    """

    day: date
    paced: Bools
    regular: Bools
    closed: Bools
    last: Dates
    due: Dates
    following: Dates
    reopens: Dates
    closure: pl.DataFrame

    @property
    def waits(self) -> Bools:
        return np.asarray(self.due > np.datetime64(self.day))

    @property
    def days_to_wait(self) -> Floats:
        return (self.due - np.datetime64(self.day)).astype(float)

    def cover_days(self, bridges: Bools | bool) -> pl.Series:
        """How long each order lasts: until its line is due if it `bridges` the wait, or else for its cycle."""
        cycle = np.where(self.regular, (self.following - self.due).astype(float), np.nan)
        return pl.Series("cover_days", np.where(self.waits & bridges, self.days_to_wait, cycle), nan_to_null=True)

    def afterwards(self, lines: pl.DataFrame) -> list[pl.Series]:
        """The `cycle_start` and `next_order_date` of the answered lines. An order that was held back stays due."""
        nothing = (pl.col("quantity") == 0).all().over(_BUYING)
        held = nothing & pl.col("constraint").is_in(_HELD_BACK).any().over(_BUYING)
        is_held = lines.select(held | pl.col("constraint").eq_missing("stale_history")).to_series().to_numpy()
        started = np.where(self.paced & ~self.waits & ~is_held, np.datetime64(self.day), self.last)
        following = np.select([self.waits, is_held & self.paced], [self.due, self.reopens], self.following)
        return [pl.Series("cycle_start", started), pl.Series("next_order_date", following)]


def of(db: sa.Connection, lines: pl.DataFrame, stock: Stock, calendar: Calendar, day: date) -> OrderDays | None:
    """For lines from `with_lead_times`. None if no line has a cycle, order days or a closure."""
    has_cycle, today = ~np.isnan(numbers(lines, "order_every_days")), np.datetime64(day)
    may_close = lines["supplier"].null_count() < len(lines) and len(closures.stored(db))
    if not (has_cycle.any() or may_close or lines["order_days"].null_count() < len(lines)):
        return None
    days, cycle = closures.calendar_of(db, lines["supplier"]), cycle_days(lines, calendar, day)
    unclosed = replace(days, closed=days.closed[:0], start=days.start[:0], end=days.end[:0])
    paced, closing = has_cycle & (cycle > 1), days.is_closed(unclosed.next_order(day, cycle))
    last, last_call = _recalled(db, lines, stock, unclosed, paced, closing, day)

    since_call, due = (today - last_call) / np.timedelta64(1, "D"), days.first_due(day, last, cycle)
    # An ERP that calls once a week or month may be a little early, and will not be back in time.
    leeway = np.select([days.has_weekdays | (since_call <= _FREQUENT), cycle >= 30, cycle >= 7], [0, 3, 1], 0)
    due = np.where((due <= today + leeway) & days.is_open(day), today, due)
    following, plain = days.next_order(due, cycle), unclosed.next_order(due, cycle)
    weekly = (following > plain) & ~days.has_weekdays & (since_call % 7 == 0) & (cycle % 7 == 0)
    following = days.first_open(following + (today - following).astype(np.int64) % 7 * weekly)

    put_off = np.where(due > today, unclosed.first_due(day, last, cycle), plain)
    closed, regular = days.is_closed(day), has_cycle | days.has_weekdays | (following > plain)
    closure = _closures_on(db, lines["supplier"], np.where(closed, today, put_off))
    return OrderDays(day, paced, regular, closed, last, due, following, days.first_open(day + timedelta(1)), closure)


def next_due(db: sa.Connection, rows: pl.DataFrame, calendar: Calendar, day: date) -> tuple[Dates, Floats]:
    """For rows from `items.terms`, with no stock: when each is next due, and the days that it then covers."""
    unknown = np.full(len(rows), np.inf)
    lines = as_quoted(rows).with_columns(pl.lit(None, STOCK[name]).alias(name) for name in ("open_orders", "reserved"))
    if days := of(db, lines, Stock.with_pipeline(unknown, np.zeros((len(rows), 1))), calendar, day):
        return days.due, (days.following - days.due).astype(float)
    return np.full(len(rows), np.datetime64(day)), cycle_days(rows, calendar, day)


def cycle_days(lines: pl.DataFrame, calendar: Calendar, day: date) -> Floats:
    """The least days between two orders. With no cycle, that is until the next order day, or else a period."""
    period = (dates_after(day, np.ones(1), calendar)[0] - np.datetime64(day)).astype(float)
    every = np.ceil(numbers(lines, "order_every_days"))
    return np.where(np.isnan(every), np.where(lines["order_days"].is_null().to_numpy(), period, 1), every)


def _recalled(
    db: sa.Connection, lines: pl.DataFrame, stock: Stock, days: SupplierCalendar, paced: Bools, also: Bools, day: date
) -> tuple[Dates, Dates]:
    """When each `paced` line's cycle last started, and the date of its last call, as `also` for some others."""
    if not (paced | also).any():
        return np.full(len(lines), _NEVER), np.full(len(lines), _NEVER)
    calls = order_history.latest(db, lines[KEYS].filter(paced | also), date.min, day, count=2)
    again = calls.filter(order_date=day).select(*KEYS, was_due=pl.col("cycle_start") == day)
    before = calls.filter(pl.col("order_date") < day).sort("order_date").unique(KEYS, keep="last")
    known = lines.select(*KEYS, "supplier", "shares_cycle", "order_every_days", "planned_lead_time_days")
    for part in (before, again):
        known = known.join(part, KEYS, "left", maintain_order="left")
    known = known.with_columns(
        position_now=stock.position - numbers(lines, "reserved", 0),
        on_order=stock.due.sum(axis=1),
        seen=_last_seen_order(db, lines, days, paced, day),
    )
    start = pl.when(~_never_ordered(day)).then("cycle_start")
    # An order that the ERP shows within a cycle was an extra one, or that cycle's own, entered late.
    is_regular = start.is_null() | ((pl.col("seen") - start).dt.total_days() >= pl.col("order_every_days"))
    known = known.with_columns(last=pl.coalesce(pl.when(is_regular).then("seen"), start))
    # Where the cycle is the supplier's, a line that is new or out of step goes with most of the others.
    common = pl.col("last").sort().get(pl.len() // 2).over("supplier", "shares_cycle")
    last = pl.when("was_due").then(None).when("shares_cycle").then(common).otherwise("last")
    return np.where(paced, known.select(last).to_series().to_numpy(), _NEVER), known["order_date"].to_numpy()


def _never_ordered(day: date) -> pl.Expr:
    """The last call started a cycle with an order that cannot have come yet, and none of it is on order or on hand."""
    suggested = (pl.col("cycle_start") == pl.col("order_date")) & (pl.col("quantity") > 0)
    under_way = (pl.lit(day) - pl.col("order_date")).dt.total_days() <= pl.col("planned_lead_time_days")
    no_more = pl.col("position_now") <= pl.col("inventory_position") + 1e-9
    missing = under_way & no_more & (pl.col("on_order") < pl.col("quantity") / 2)
    return suggested.any().over(_BUYING) & (missing | ~suggested).all().over(_BUYING)


def _last_seen_order(db: sa.Connection, lines: pl.DataFrame, days: SupplierCalendar, paced: Bools, day: date) -> Dates:
    """The latest order before `day`, on one of the supplier's weekdays, among open orders, placed ones and receipts."""
    keys = lines[KEYS].with_row_index("line").filter(paced)
    since = day - timedelta(float(numbers(lines, "order_every_days", 0).max()))
    stored = (
        order_history.placed(db, keys, since, day),
        order_history.received(db, keys, since, day, DEFAULT_LOCATION),
    )
    found = pl.concat(each.join(keys, KEYS)["line", "order_date"] for each in stored)
    line, orders = entries(lines["open_orders"])
    line = np.append(line, found["line"].to_numpy())
    ordered = np.append(orders.struct["order_date"].to_numpy(), found["order_date"].to_numpy())
    line, ordered = line[ordered < np.datetime64(day)], ordered[ordered < np.datetime64(day)]
    regular, latest = days.take(line).is_open(ordered), np.full(len(lines), _NEVER)
    np.fmax.at(latest, line[regular], ordered[regular])
    return latest


def _closures_on(db: sa.Connection, supplier: pl.Series, days: Dates) -> pl.DataFrame:
    lines = pl.DataFrame({"supplier": supplier, "day": days})
    found = lines.unique().join(closures.stored(db), "supplier").filter(pl.col("day").is_between("start", "end"))
    found = found.group_by(lines.columns).agg(closure_start=pl.min("start"), closure_end=pl.max("end"))
    return lines.join(found, lines.columns, "left", maintain_order="left").drop(lines.columns)
