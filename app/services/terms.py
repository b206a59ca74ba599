"""From items' prices, days, dates and lists to the arrays on which orders are computed."""

from dataclasses import replace
from datetime import date
from typing import Any, Literal

import numpy as np
import polars as pl
import sqlalchemy as sa
from numpy.typing import NDArray

from app.core.arrays import Bools, Dates, Floats
from app.core.calendar import Calendar
from app.core.inventory.state import DELAY_LEVELS, Terms
from app.core.panel import PanelSource
from app.core.planning.allocation import Budget
from app.core.planning.problem import Limits
from app.services import lead_times, networks, preferences
from app.services.columns import put
from app.services.ingest.item_fields import COSTS
from app.services.lists import as_lists, entries
from app.services.preferences import LONGEST_LEAD_TIME

Objective = Literal["money", "service_level", "costs"]
SMALLEST_PACK = 1e-6
PATIENCE_DAYS = 30  # under money, a customer who waits this long costs the unit's margin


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
    columns = [pl.Series("planned_lead_time_days", days[:, -1]), pl.Series("lead_time_quantiles", days[:, :-1])]
    if "open_orders" in items:
        arrivals = pl.Series(estimate.arrivals(0.5), dtype=pl.Float64)
        columns.append(as_lists(entries(items["open_orders"])[0], arrivals, len(items)).alias("open_order_days"))
    return put(items, *columns)


def as_quoted(items: pl.DataFrame) -> pl.DataFrame:
    """`with_lead_times` where every supplier keeps its word."""
    quotes = pl.concat_arr(pl.col("lead_time_days").alias(str(level)) for level in DELAY_LEVELS)
    return items.with_columns(planned_lead_time_days="lead_time_days", lead_time_quantiles=quotes)


def replayed_terms(db: sa.Connection, items: pl.DataFrame, past: PanelSource) -> tuple[Terms, Limits]:
    """For playing rows from `items.terms` over their history. An item ends there when it is replaced.

    A supplier's order days count as evenly spaced. `networks.source_rows` and `budget_of` give what links the rows.
    """
    items = with_lead_times(db, networks.with_store_terms(items), preferences.load(db).today())
    spacing = 7 / (pl.col("order_days").str.count_matches(",") + 1)
    items = items.with_columns(
        discontinue_date=pl.min_horizontal("discontinue_date", "replaced_on"),
        order_every_days=pl.max_horizontal("order_every_days", spacing),
    )
    return terms_of(items, past.calendar), limits_of(items, past.calendar, past.first)


def arrival_dates(items: pl.DataFrame, order_date: date) -> Dates:
    return np.asarray(np.datetime64(order_date) + whole_days(numbers(items, "planned_lead_time_days")))


def terms_of(items: pl.DataFrame, calendar: Calendar, order_date: date | None = None) -> Terms:
    """The terms of rows from `with_lead_times`. With no `order_date`, days count as parts of an average period.

    A line's `cover_days` take the place of its `order_every_days`.
    """
    every, days = numbers(items, "order_every_days"), numbers(items, "planned_lead_time_days")
    if "cover_days" in items:
        every = np.where(np.isnan(cover := numbers(items, "cover_days")), every, cover)
    if order_date is None:
        lead, cycle = days / calendar.days, every / calendar.days
    else:
        arrival = arrival_dates(items, order_date)
        lead = calendar.position(arrival) - calendar.position(order_date)
        cycle = calendar.position(arrival + whole_days(np.nan_to_num(every))) - calendar.position(arrival)
    cycle = np.where(np.isnan(every), 1, cycle)
    delays = np.maximum((items["lead_time_quantiles"].to_numpy() - days[:, None]) / calendar.days, -lead[:, None])
    return Terms(lead, cycle, delays=delays, **_costs(items, calendar, cycle))


def has_backorders(items: pl.DataFrame) -> Bools:
    return (items["unmet_demand"] == "backorder").to_numpy()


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


def budget_of(items: pl.DataFrame, total: float | None = None) -> Budget | None:
    """The `minimum_value` and `order_cost` of the rows' suppliers, and the most that all may cost. None with none."""
    minimum, order_cost = numbers(items, "minimum_value", 0), numbers(items, "order_cost", 0)
    bound = (minimum > 0) | (order_cost > 0)
    if total is None and not bound.any():
        return None
    supplier = items["supplier"].rank("dense").fill_null(0).cast(pl.Int64).to_numpy() * bound
    minimums, order_costs = np.zeros((2, supplier.max() + 1))
    minimums[supplier], order_costs[supplier] = minimum, order_cost
    cost = np.where(items["source"].is_null().to_numpy(), unit_costs(items), 0)
    return Budget(cost, supplier, minimums, np.inf if total is None else total, order_costs)


def whole_days(days: Floats) -> NDArray[np.timedelta64]:
    return np.ceil(days).astype("timedelta64[D]")


def _costs(items: pl.DataFrame, calendar: Calendar, cycle: Floats) -> dict[str, Any]:
    """The fields of Terms that hold the objective.

    Under a service level, a shortage costs what would make that level the cheapest. Two costs that were given outright
    leave an expired unit at no cost, unless its own is known.
    """
    given, shortage, level = (numbers(items, name) for name in COSTS)
    (cost, price), known, waits = _cost_and_price(items), unit_costs(items), has_backorders(items)
    holding = np.where(np.isnan(given), cost * numbers(items, "carrying_rate") * calendar.days / 365, given)
    by_money, life = np.isnan(given) & np.isnan(level), _shelf_lives(items)
    margin = (price - cost).clip(0) * np.where(waits, calendar.days / PATIENCE_DAYS, 1)
    by_level = holding * np.where(waits, 1, cycle) * level / (1 - level)
    write_off_days = numbers(items, "write_off_days")
    return {
        "holding": holding,
        "shortage": np.where(by_money, margin, np.where(np.isnan(level), shortage, by_level)),
        "service_level": level,
        "write_off": cost * (by_money & (life > write_off_days)),
        "write_off_after": write_off_days / calendar.days,
        "unit_cost": known,
        "backorders": waits,
        "shelf_life": life / calendar.days,
        "waste": np.where(np.isnan(given), cost, np.nan_to_num(known)) * np.isfinite(life),
    }


def _shelf_lives(items: pl.DataFrame) -> Floats:
    """In whole days. A line that has batches and no shelf life keeps until it would be written off."""
    days = np.floor(numbers(items, "shelf_life_days", np.inf))
    if "usable_batches" not in items:
        return days
    dated = items["usable_batches"].list.len().fill_null(0).to_numpy() > 0
    return np.where(dated & np.isinf(days), numbers(items, "write_off_days"), days)


def _cost_and_price(items: pl.DataFrame) -> tuple[Floats, Floats]:
    """The assumed margin gives the one that an item lacks. With neither, any price gives the same order, so it is 1."""
    cost, price, share = numbers(items, "unit_cost"), numbers(items, "selling_price"), 1 - numbers(items, "margin")
    cost = np.where(cost > 0, cost, np.where(price > 0, price, 1) * share)
    return cost, np.where(np.isnan(price), cost / share, price)
