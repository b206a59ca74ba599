"""What a call's lines have and await, as arrays."""

from datetime import date

import numpy as np
import polars as pl

from app.core.arrays import Floats, Ints
from app.core.calendar import Calendar
from app.core.inventory.state import Stock
from app.services.lists import entries
from app.services.terms import has_backorders, numbers, whole_days

MOST_ENTRIES = 64  # deliveries or batches of a line; neighbours beyond are merged, so that one list does not widen all
_NONE: Floats = np.zeros((0, 0))


def stock_of(lines: pl.DataFrame, calendar: Calendar, day: date) -> Stock:
    """Of lines from `with_lead_times`, with any `placed_orders` and `usable_batches`."""
    batches, expires_in = _NONE, _NONE
    if "usable_batches" in lines:
        line, found = entries(lines["usable_batches"])
        ends = calendar.position(found.struct["expiry_date"].to_numpy() + 1) - calendar.position(day)
        batches, expires_in = _padded(line, found.struct["quantity"].to_numpy(), ends, len(lines))
    return Stock(sellable(lines), *_padded(*_deliveries(lines, calendar, day), len(lines)), batches, expires_in)


def sellable(lines: pl.DataFrame) -> Floats:
    """What is on hand, less what has expired or has been sent away. It is below 0 only where customers wait."""
    on_hand = numbers(lines, "on_hand")
    gone = sum(numbers(lines, name, 0) for name in ("expired_stock", "placed_transfers") if name in lines)
    return np.where(has_backorders(lines) & (on_hand < 0), on_hand, (on_hand - gone).clip(0))


def at_hand(lines: pl.DataFrame, day: date) -> Floats:
    """What each line could send on that day: its `sellable` stock and what is due that morning, less reservations."""
    line, quantity = entries(lines["in_transit"])
    due = np.bincount(line, quantity.to_numpy() * (_places(line) == 0), len(lines))
    if lines["open_orders"].null_count() < len(lines):
        line, orders = entries(lines["open_orders"])
        today = orders.struct["due_date"].to_numpy() == np.datetime64(day)
        due = due + np.bincount(line, orders.struct["quantity"].to_numpy() * today, len(lines))
    return sellable(lines) + due - numbers(lines, "reserved", 0)


def _deliveries(lines: pl.DataFrame, calendar: Calendar, day: date) -> tuple[Ints, Floats, Floats]:
    """The line, the quantity and the periods until it comes, of each that is counted on."""
    line, quantity = entries(lines["in_transit"])
    found = [(line, quantity.to_numpy(), _places(line).astype(float))]

    def add(line: Ints, orders: pl.Series, days: Floats) -> None:
        counted = np.isfinite(days)
        due_in = calendar.position(np.datetime64(day) + whole_days(days[counted])) - calendar.position(day)
        found.append((line[counted], orders.struct["quantity"].to_numpy()[counted], due_in))

    if lines["open_orders"].null_count() < len(lines):
        add(*entries(lines["open_orders"]), entries(lines["open_order_days"])[1].to_numpy())
    if "placed_orders" in lines:
        line, orders = entries(lines["placed_orders"])
        days = (orders.struct["due_date"].to_numpy() - np.datetime64(day)).astype(float)
        # A source cannot send on what its ERP does not know of.
        add(line, orders, np.maximum(days, lines["is_source"].to_numpy()[line]))
    lines_of, quantities, times = map(np.concatenate, zip(*found, strict=True))
    return lines_of, quantities, times


def _padded(line: Ints, quantity: Floats, time: Floats, count: int) -> tuple[Floats, Floats]:
    """(count, D) quantities and times, the earliest first, padded with zeros."""
    by_time = np.lexsort((time, line))
    line, quantity, time = line[by_time], quantity[by_time], time[by_time]
    slot = _places(line) * MOST_ENTRIES // np.maximum(np.bincount(line)[line], MOST_ENTRIES)
    quantities, times = np.zeros((2, count, slot.max(initial=0) + 1))
    np.add.at(quantities, (line, slot), quantity)
    np.maximum.at(times, (line, slot), time)
    return quantities, times


def _places(line: Ints) -> Ints:
    """0, 1, 2 and so on within each run of equal, ascending values."""
    return np.arange(len(line)) - np.searchsorted(line, line)
