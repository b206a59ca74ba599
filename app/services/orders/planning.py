"""From a call's items to its lines, by one model on one history."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa
from numpy.typing import NDArray

from app.core.arrays import Bools
from app.core.calendar import Calendar
from app.core.inventory.state import Stock, Terms
from app.core.inventory.timeline import LOOK_AHEAD, periods_reached
from app.core.planning import planner
from app.core.planning.allocation import Budget
from app.core.planning.problem import Order, PlanningProblem
from app.errors import Conflict, InvalidInput
from app.services import compute, flags
from app.services.forecasts import adjusted
from app.services.forecasts.stored import StoredForecast, require_history
from app.services.history import History
from app.services.models.registry import ServingModel
from app.services.orders import decisions, predecessors
from app.services.orders.calls import OrderOptions
from app.services.orders.lines import MONEY
from app.services.orders.projection import Basis, dates_after, forecast_columns
from app.services.orders.stock import stock_of
from app.services.orders.storage import PlannedLines
from app.services.terms import (
    arrival_dates,
    limits_of,
    numbers,
    objectives,
    periods_until,
    sold_at_a_loss,
    terms_of,
    unit_costs,
)
from app.store.series import KEYS


class StaleHistory(Conflict):
    title = "The sales history is out of date"


@dataclass(frozen=True)
class Situation:
    """A call's items on the morning of its order date.

    series      the items, with their stored terms, their lead times, their placed orders and planners' decisions
    overridden  the overrides in force on them
    """

    day: date
    series: pl.DataFrame
    overridden: pl.DataFrame
    terms: Terms
    stock: Stock

    @classmethod
    def of(cls, day: date, series: pl.DataFrame, overridden: pl.DataFrame, calendar: Calendar) -> "Situation":
        return cls(day, series, overridden, terms_of(series, calendar, day), stock_of(series, calendar, day))

    def evidence(self) -> pl.DataFrame:
        """For `stockouts.reports`. What the coming period can sell is not known yet if the new order arrives in it."""
        stock = self.stock
        available = np.where(self.terms.lead < 1, np.nan, stock.on_hand + (stock.due * (stock.due_in < 1)).sum(axis=1))
        return self.series[KEYS].hstack(
            pl.DataFrame({"on_hand": stock.on_hand, "available": available}, nan_to_null=True)
        )


def plan(
    db: sa.Connection,
    situation: Situation,
    options: OrderOptions,
    serving: ServingModel,
    history: History,
    reports: pl.DataFrame,
) -> tuple[PlannedLines, StoredForecast]:
    """`history` is settled, and of the periods before the order date. `reports` are of the call's own stock."""
    day, series, terms, calendar = situation.day, situation.series, situation.terms, history.calendar
    now, stale = float(calendar.position(day)), _stale(history, series, day)
    today = now - history.cutoff
    periods = periods_reached(terms, today)
    served = adjusted.adjusted_forecast(
        db, serving, history, series, situation.overridden, periods + LOOK_AHEAD, reports
    )

    limits = limits_of(series, calendar, now)
    endless = np.isinf(limits.ends_in)
    replaced = (periods_until(series["replaced_on"], calendar, now, np.inf) <= terms.lead) & endless
    limits = replace(limits, reserved=numbers(series, "reserved", 0), fixed=np.where(stale | replaced, 0, np.nan))
    problem = PlanningProblem(served.forecast, situation.stock, terms, limits, today, _budget(series, options))
    inherited = predecessors.stock_left(series, problem)
    problem = replace(problem, stock=replace(problem.stock, on_hand=problem.stock.on_hand + inherited))
    working, planned_flags = _decide(serving.model.order, problem, series if decisions.any_on(series) else None)
    quantity, constraint = working.pop("quantity"), working.pop("constraint")

    stopped = {"stale_history": stale, "replaced": replaced}
    stopped["price_below_cost"] = (constraint == "status") & (series["status"] == "stocked").to_numpy()
    raised = {
        "stale_history": stale,
        "replaced": replaced,
        "heir_not_launched": series["replaced_on"].eq_missing(date.max).to_numpy() & endless,
        "price_below_cost": sold_at_a_loss(series),
        "predecessor_stock": inherited > 0,
        "beyond_horizon": periods > serving.forecaster.design.horizon,
    }
    next_order_date = dates_after(day, terms.cycle, calendar)
    computed = {
        "quantity": quantity,
        "suggested_quantity": quantity,
        "arrival_date": arrival_dates(series, day),
        "next_order_date": next_order_date,
        "next_arrival_date": next_order_date + (arrival_dates(series, day) - np.datetime64(day)),
        "expected_waste": np.zeros(len(series)),
        "constraint": np.select(list(stopped.values()), list(stopped), constraint),
        "objective": objectives(series),
        "lost_sale_cost": terms.shortage,
        "inherited_stock": inherited,
        "cost_assumed": np.isnan(numbers(series, "unit_cost")),
        "on_order": situation.stock.due.sum(axis=1).round(9),
        "flags": flags.as_lists(served.forecast.flags | raised | _stock_flags(series, day) | planned_flags),
        "forecast_overrides": served.overrides,
        **{name: values.round(4) for name, values in working.items()},
        **forecast_columns(served.forecast, periods + LOOK_AHEAD),
    }
    valued = series.with_columns(unit_cost=pl.Series(terms.unit_cost, nan_to_null=True))
    lines = valued.hstack(pl.DataFrame(computed)).with_columns(
        constraint=pl.when(pl.col("constraint") != "").then("constraint"),
        supersedes=pl.lit(None, pl.Int64),
        superseded_by=pl.lit(None, pl.Int64),
        **MONEY,
    )
    basis = Basis(calendar, served.forecast.first, served.forecast.correlation)
    return PlannedLines(lines, basis), served.source


def _stale(history: History, series: pl.DataFrame, day: date) -> Bools:
    """Which lines are on a dead feed. Raises if all are."""
    require_history(history)
    calendar = history.calendar
    stale = adjusted.stale(history, series, float(calendar.position(day)))
    if stale.all():
        latest = calendar.last_day(history.cutoff - 1)
        raise StaleHistory(
            f"For every location in the call, the sales history ends more than {adjusted.STALE_AFTER} "
            f"{calendar.period}s before the order date, {day}. The latest of any location ends on {latest}.",
            "Upload the missing sales (POST /sales), or give an earlier order date.",
            field="order_date",
        )
    return stale


def _decide(
    order: Order, problem: PlanningProblem, decided: pl.DataFrame | None
) -> tuple[dict[str, NDArray[Any]], dict[str, Bools]]:
    """Each line's own quantity with its working, and its flags.

    Money is shared out around the quantities that planners have decided. A decided line itself gets what it would have
    with none decided, so that the decision can be undone.
    """
    plans = [planner.plan(order, problem, compute.runner())]
    if problem.budget and decided is not None:
        quantity = decisions.supplied(decided)
        fixed = np.where(np.isnan(quantity), problem.limits.fixed, quantity)
        plans.append(
            planner.plan(order, replace(problem, limits=replace(problem.limits, fixed=fixed)), compute.runner())
        )
    found = [({"quantity": each.quantity, "constraint": each.constraint} | each.working, each.flags) for each in plans]
    if len(found) == 1:
        return found[0]
    columns, flags = (
        {name: np.where(np.isnan(quantity), around.get(name, False), own.get(name, False)) for name in own | around}
        for own, around in zip(*found, strict=True)
    )
    return columns, flags


def _budget(series: pl.DataFrame, options: OrderOptions) -> Budget | None:
    minimums = options.supplier_minimums
    if options.budget is None and not minimums:
        return None
    if np.isnan(cost := unit_costs(series)).all():
        remedy = "Send unit_cost to /items, or on the items of this call."
        raise InvalidInput("No item has a unit_cost, so no order has a value.", remedy, field="unit_cost")
    places = {supplier: place for place, supplier in enumerate(minimums, 1)}
    supplier = series["supplier"].replace_strict(places, default=0, return_dtype=pl.Int64).to_numpy(writable=True)
    budget = np.inf if options.budget is None else options.budget
    return Budget(cost, supplier, np.array([0.0, *minimums.values()]), budget)


def _stock_flags(series: pl.DataFrame, day: date) -> dict[str, Bools]:
    flags = {"negative_stock": numbers(series, "on_hand") < 0}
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
