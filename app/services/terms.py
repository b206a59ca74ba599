"""From items' prices, days, dates and lists to the arrays on which orders are computed."""

from dataclasses import replace
from datetime import date
from typing import Literal

import numpy as np
import polars as pl
import sqlalchemy as sa
from numpy.typing import NDArray

from app.core.arrays import Bools, Dates, Floats, Ints
from app.core.calendar import Calendar
from app.core.inventory.state import DELAY_LEVELS, Stock, Terms
from app.core.panel import PanelSource
from app.core.planning.problem import Limits
from app.services import lead_times, preferences
from app.services.ingest.item_fields import COSTS
from app.services.preferences import LONGEST_LEAD_TIME

Objective = Literal["money", "service_level", "costs"]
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


def with_lead_times(db: sa.Connection, items: pl.DataFrame, order_date: date) -> pl.DataFrame:
    """Rows from `items.terms` or of a call, with what goods receipts say of them, in days.

    planned_lead_time_days  the median for an order placed on that date
    lead_time_quantiles     at DELAY_LEVELS
    open_order_days         until each of a call's `open_orders` is expected; infinite for one that is not counted on
    """
    estimate = lead_times.estimate(db, items, order_date)
    days = estimate.quantiles(np.append(DELAY_LEVELS, 0.5)).clip(0, 2 * LONGEST_LEAD_TIME)
    days = np.where(estimate.learned[:, None], days, numbers(items, "lead_time_days")[:, None])
    columns = {"planned_lead_time_days": pl.Series(days[:, -1]), "lead_time_quantiles": pl.Series(days[:, :-1])}
    if "open_orders" in items:
        columns["open_order_days"] = _as_lists(estimate.arrivals(0.5), items["open_orders"])
    return items.with_columns(**columns)


def as_quoted(items: pl.DataFrame) -> pl.DataFrame:
    """`with_lead_times` where every supplier keeps its word."""
    quotes = pl.concat_arr(pl.col("lead_time_days").alias(str(level)) for level in DELAY_LEVELS)
    return items.with_columns(planned_lead_time_days="lead_time_days", lead_time_quantiles=quotes)


def replayed_terms(db: sa.Connection, items: pl.DataFrame, past: PanelSource) -> tuple[Terms, Limits]:
    """For playing rows from `items.terms` over their history. An item ends there when it is replaced."""
    items = with_lead_times(db, items, preferences.load(db).today())
    items = items.with_columns(discontinue_date=pl.min_horizontal("discontinue_date", "replaced_on"))
    return terms_of(items, past.calendar), limits_of(items, past.calendar, past.first)


def arrival_dates(items: pl.DataFrame, order_date: date) -> Dates:
    return np.asarray(np.datetime64(order_date) + _whole_days(numbers(items, "planned_lead_time_days")))


def terms_of(items: pl.DataFrame, calendar: Calendar, order_date: date | None = None) -> Terms:
    """The terms of rows from `with_lead_times`. With no `order_date`, days count as parts of an average period.

    Under a service level, a lost sale costs what would make that level the cheapest.
    """
    every, days = numbers(items, "order_every_days"), numbers(items, "planned_lead_time_days")
    if order_date is None:
        lead, cycle = days / calendar.days, every / calendar.days
    else:
        arrival = arrival_dates(items, order_date)
        lead = calendar.position(arrival) - calendar.position(order_date)
        cycle = calendar.position(arrival + _whole_days(np.nan_to_num(every))) - calendar.position(arrival)
    cycle = np.where(np.isnan(every), 1, cycle)
    delays = np.maximum((items["lead_time_quantiles"].to_numpy() - days[:, None]) / calendar.days, -lead[:, None])

    holding, shortage, level = (numbers(items, name) for name in COSTS)
    cost, price = _cost_and_price(items)
    holding = np.where(np.isnan(holding), cost * numbers(items, "carrying_rate") * calendar.days / 365, holding)
    by_money = objectives(items) == "money"
    shortage = np.select(
        [by_money, np.isnan(level)], [(price - cost).clip(0), shortage], holding * cycle * level / (1 - level)
    )
    write_off = cost * by_money, numbers(items, "write_off_days") / calendar.days
    return Terms(lead, cycle, holding, shortage, level, *write_off, unit_costs(items), delays)


def objectives(items: pl.DataFrame) -> NDArray[np.str_]:
    """What each line's order minimises: an Objective."""
    return np.select(
        [~np.isnan(numbers(items, name)) for name in ("service_level", "holding_cost")],
        ["service_level", "costs"],
        "money",
    )


def unit_costs(items: pl.DataFrame) -> Floats:
    """As given, or else the selling price less the assumed margin, or else NaN."""
    cost = numbers(items, "unit_cost")
    return np.where(np.isnan(cost), numbers(items, "selling_price") * (1 - numbers(items, "margin")), cost)


def sold_at_a_loss(items: pl.DataFrame) -> Bools:
    return numbers(items, "selling_price") <= numbers(items, "unit_cost")


def lot_limits(items: pl.DataFrame) -> Limits:
    """The lots and the maximum stock of rows from `items.terms`."""
    pack = numbers(items, "pack_size").clip(SMALLEST_PACK)
    return Limits(numbers(items, "min_order"), pack, numbers(items, "max_stock", np.inf))


def limits_of(items: pl.DataFrame, calendar: Calendar, since: float) -> Limits:
    """All limits of rows from `items.terms`, with times from the calendar position `since`."""
    floor = numbers(items, "min_stock", 0)
    unwanted = sold_at_a_loss(items) & (objectives(items) == "money") & (floor == 0)
    return replace(
        lot_limits(items),
        min_stock=floor,
        max_cover=numbers(items, "max_cover_days", np.inf) / calendar.days,
        stocked=(items["status"] == "stocked").to_numpy() & ~unwanted,
        starts_in=periods_until(items["launch_date"], calendar, since, -np.inf),
        ends_in=periods_until(items["discontinue_date"], calendar, since, np.inf),
    )


def stock_of(items: pl.DataFrame, calendar: Calendar, order_date: date) -> Stock:
    """The stock of a call's items, from `with_lead_times`. Negative stock counts as none."""
    line, quantity = _entries(items["in_transit"])
    due, due_in = quantity.to_numpy(), _places(line).astype(float)
    if items["open_orders"].null_count() < len(items):
        (ordered, orders), days = _entries(items["open_orders"]), _entries(items["open_order_days"])[1].to_numpy()
        counted = np.isfinite(days)
        expected = calendar.position(np.datetime64(order_date) + _whole_days(days[counted]))
        due_in = np.append(due_in, expected - calendar.position(order_date))
        line, due = np.append(line, ordered[counted]), np.append(due, orders.struct["quantity"].to_numpy()[counted])
        by_date = np.lexsort((due_in, line))
        line, due, due_in = line[by_date], due[by_date], due_in[by_date]

    slot = _places(line) * MOST_DELIVERIES // np.maximum(np.bincount(line)[line], MOST_DELIVERIES)
    quantities, times = np.zeros((2, len(items), slot.max(initial=0) + 1))
    np.add.at(quantities, (line, slot), due)
    np.maximum.at(times, (line, slot), due_in)
    return Stock(numbers(items, "on_hand").clip(0), quantities, times)


def _cost_and_price(items: pl.DataFrame) -> tuple[Floats, Floats]:
    """The assumed margin gives the one that an item lacks. With neither, any price gives the same order, so it is 1."""
    cost, price, share = numbers(items, "unit_cost"), numbers(items, "selling_price"), 1 - numbers(items, "margin")
    cost = np.where(cost > 0, cost, np.where(price > 0, price, 1) * share)
    return cost, np.where(np.isnan(price), cost / share, price)


def _as_lists(values: Floats, like: pl.Series) -> pl.Series:
    """The values, cut into lists as long as those of `like`."""
    if not len(values):
        return pl.Series([[]], dtype=pl.List(pl.Float64)).new_from_index(0, len(like))
    found = pl.DataFrame({"line": _entries(like)[0], "values": values}).group_by("line").agg("values")
    lines = pl.DataFrame({"line": np.arange(len(like))})
    return lines.join(found, "line", "left", maintain_order="left")["values"].fill_null([])


def _whole_days(days: Floats) -> NDArray[np.timedelta64]:
    return np.ceil(days).astype("timedelta64[D]")


def _entries(lists: pl.Series) -> tuple[Ints, pl.Series]:
    """The entries of all the lists, and before them the row that each came from."""
    lengths = np.nan_to_num(lists.list.len().to_numpy()).astype(np.int64)
    return np.arange(len(lists)).repeat(lengths), lists.explode(empty_as_null=False, keep_nulls=False)


def _places(line: Ints) -> Ints:
    """0, 1, 2 and so on within each run of equal, ascending values."""
    return np.arange(len(line)) - np.searchsorted(line, line)
