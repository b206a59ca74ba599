"""From items' days, dates and lists to the arrays on which orders are computed."""

from datetime import date

import numpy as np
import polars as pl
from numpy.typing import NDArray

from app.core.arrays import Dates, Floats, Ints
from app.core.calendar import Calendar
from app.core.inventory.state import Stock, Terms
from app.core.planning.planner import Limits

SMALLEST_PACK = 1e-6
MOST_DELIVERIES = 64  # for one item; neighbours beyond that are merged, so that one long list does not widen all


def numbers(items: pl.DataFrame, name: str, blank: float = np.nan) -> Floats:
    values = items[name].to_numpy()
    return np.where(np.isnan(values), blank, values)


def periods_until(days: pl.Series, calendar: Calendar, since: float, blank: float) -> Floats:
    """From the calendar position `since` to each of the days, or `blank` where there is no day."""
    dates = days.to_numpy()
    known, periods = ~np.isnat(dates), np.full(len(dates), blank, float)
    periods[known] = calendar.position(dates[known]) - since
    return periods


def arrival_dates(items: pl.DataFrame, order_date: date) -> Dates:
    return np.asarray(np.datetime64(order_date) + _whole_days(numbers(items, "lead_time_days")))


def terms_of(items: pl.DataFrame, calendar: Calendar, order_date: date | None = None) -> Terms:
    """The terms of rows from `items.terms`. With no `order_date`, days count as parts of an average period.

    Under a service level, a lost sale costs what would make that level the cheapest.
    """
    every = numbers(items, "order_every_days")
    if order_date is None:
        lead, cycle = numbers(items, "lead_time_days") / calendar.days, every / calendar.days
    else:
        arrival = arrival_dates(items, order_date)
        lead = calendar.position(arrival) - calendar.position(order_date)
        cycle = calendar.position(arrival + _whole_days(np.nan_to_num(every))) - calendar.position(arrival)
    cycle = np.where(np.isnan(every), 1, cycle)
    holding, shortage, level = (numbers(items, name) for name in ("holding_cost", "shortage_cost", "service_level"))
    implied = holding * cycle * level / (1 - level)
    return Terms(lead, cycle, holding, np.where(np.isnan(level), shortage, implied), level)


def limits_of(items: pl.DataFrame) -> Limits:
    """The lots and ceilings of rows from `items.terms`."""
    pack = numbers(items, "pack_size").clip(SMALLEST_PACK)
    return Limits(numbers(items, "min_order"), pack, numbers(items, "max_stock", np.inf))


def stock_of(items: pl.DataFrame, terms: Terms, calendar: Calendar, order_date: date) -> Stock:
    """The stock of a call's items.

    Negative stock counts as none, an overdue order as arriving today, and one with no date as half way here.
    """
    line, quantity = _entries(items["in_transit"])
    due, due_in = quantity.to_numpy(), _places(line).astype(float)
    if items["open_orders"].null_count() < len(items):
        ordered, orders = _entries(items["open_orders"])
        dated = periods_until(orders.struct["due_date"], calendar, float(calendar.position(order_date)), np.nan)
        due_in = np.append(due_in, np.where(np.isnan(dated), terms.lead[ordered] / 2, dated.clip(0)))
        line, due = np.append(line, ordered), np.append(due, orders.struct["quantity"].to_numpy())
        by_date = np.lexsort((due_in, line))
        line, due, due_in = line[by_date], due[by_date], due_in[by_date]
    slot = _places(line) * MOST_DELIVERIES // np.maximum(np.bincount(line)[line], MOST_DELIVERIES)
    quantities, times = np.zeros((2, len(items), slot.max(initial=0) + 1))
    np.add.at(quantities, (line, slot), due)
    np.maximum.at(times, (line, slot), due_in)
    return Stock(numbers(items, "on_hand").clip(0), quantities, times)


def _whole_days(days: Floats) -> NDArray[np.timedelta64]:
    return np.ceil(days).astype("timedelta64[D]")


def _entries(lists: pl.Series) -> tuple[Ints, pl.Series]:
    """The entries of all the lists, and before them the row that each came from."""
    lengths = np.nan_to_num(lists.list.len().to_numpy()).astype(np.int64)
    return np.arange(len(lists)).repeat(lengths), lists.explode(empty_as_null=False, keep_nulls=False)


def _places(line: Ints) -> Ints:
    """0, 1, 2 and so on within each run of equal, ascending values."""
    return np.arange(len(line)) - np.searchsorted(line, line)
