"""A stored line projected again, on the stock and the forecast that its run had."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from app.core.arrays import Dates, Floats, Ints
from app.core.calendar import Calendar
from app.core.forecasting.forecast import Forecast
from app.core.inventory.projection import project
from app.core.inventory.state import Stock, Terms
from app.core.planning import planner
from app.core.planning.constraints import set_aside
from app.core.planning.network import tree
from app.core.planning.problem import PlanningProblem
from app.services.forecasts.stored import overlaid
from app.services.networks import source_rows
from app.services.orders import decisions
from app.services.orders.stock import stock_of
from app.services.terms import budget_of, has_backorders, limits_of, numbers, terms_of

_TAIL = ("ordinary", "longest_span", "corrections", "weekdays")


@dataclass(frozen=True)
class Basis:
    """What a stored line needs, besides its own columns, to be projected again."""

    calendar: Calendar
    first: int
    correlation: float


class ProjectedStock(BaseModel):
    """Expected free stock on the morning of each date, until the next order can arrive or this one has expired.

    It is below 0 where customers wait. A date with a delivery comes twice: before it and after it.
    """

    dates: list[date]
    with_order: list[float]
    without_order: list[float]


def forecast_columns(forecast: Forecast, draws: Forecast | None, source: Ints | None, reach: Ints) -> dict[str, Floats]:
    """Periods past a line's own reach are stored as zeros, which take no room, as are the `draws` on a store."""
    needed = np.arange(forecast.horizon) < reach[:, None]
    columns = {
        "forecast_mean": forecast.mean * needed,
        "forecast_variance": forecast.variance * needed,
        "forecast_unit": forecast.unit,
        "forecast_lumpiness": forecast.zero_inflation,
        **{f"forecast_{name}": getattr(forecast, name) for name in _TAIL},
    }
    if draws is not None and source is not None:
        supplies = tree.supplies(source)[:, None]
        columns |= {f"forecast_draws_{name}": getattr(draws, name) * supplies for name in ("mean", "variance")}
    return columns


def problem_on(
    lines: pl.DataFrame, forecast: Forecast, stock: Stock, terms: Terms, source: Ints | None, day: date
) -> PlanningProblem:
    """With the lines' limits, no quantity fixed, and no budget."""
    calendar, now = forecast.calendar, float(forecast.calendar.position(day))
    limits = replace(limits_of(lines, calendar, now), reserved=numbers(lines, "reserved", 0))
    if source is not None:  # Nothing is bought for a store that is no longer ordered for.
        stocked = limits.stocked & ~(lines["stopped"].to_numpy() & (source >= 0))
        waits = numbers(lines, "wait_days", 0) / calendar.days if "wait_days" in lines else 0.0
        limits = replace(limits, stocked=stocked, next_order=waits)
    return PlanningProblem(forecast, stock, terms, limits, now - forecast.first, source=source)


def problem_of(lines: pl.DataFrame, basis: Basis, day: date, forecast: Forecast | None = None) -> PlanningProblem:
    """Of stored lines, on that `forecast` or else their `forecast_columns`. What planners have decided is fixed.

    A line's cycle is what its order had to last. A line whose source is not among them has ample supply.
    """
    calendar, stock = basis.calendar, stock_of(lines, basis.calendar, day)
    stock = replace(stock, on_hand=stock.on_hand + numbers(lines, "inherited_stock"))
    forecast = _stored_forecast(lines, basis) if forecast is None else forecast
    problem = problem_on(lines, forecast, stock, terms_of(lines, calendar, day), source_rows(lines), day)
    return replace(problem, limits=replace(problem.limits, fixed=decisions.supplied(lines)), budget=budget_of(lines))


def alone(lines: pl.DataFrame, basis: Basis, day: date) -> PlanningProblem:
    """`problem_of` each line on its own. The demand on a source is then all that its run expected to draw from it."""
    problem = replace(problem_of(lines, basis, day), source=None, budget=None)
    if "forecast_draws_mean" not in lines or not (is_source := lines["is_source"].to_numpy()).any():
        return problem
    own = problem.forecast
    mean, variance = (lines[f"forecast_draws_{name}"].to_numpy() for name in ("mean", "variance"))
    draws = Forecast(own.first, mean, variance, own.unit, own.correlation, calendar=own.calendar)
    terms = problem.terms  # Stores wait for what their source lacks.
    safety_stock = np.where(is_source, 0, terms.safety_stock)
    terms = replace(terms, backorders=terms.backorders | is_source, safety_stock=safety_stock)
    return replace(problem, forecast=overlaid(own, np.flatnonzero(is_source), draws.take(is_source)), terms=terms)


def _stored_forecast(lines: pl.DataFrame, basis: Basis) -> Forecast:
    mean, variance = (lines[name].to_numpy() for name in ("forecast_mean", "forecast_variance"))
    unit, zero_inflation = numbers(lines, "forecast_unit"), numbers(lines, "forecast_lumpiness")
    tail: dict[str, Any] = {name: lines[f"forecast_{name}"].to_numpy() for name in _TAIL if f"forecast_{name}" in lines}
    tail |= {"zero_inflation": zero_inflation, "calendar": basis.calendar}
    return Forecast(basis.first, mean, variance, unit, basis.correlation, **tail)


def risk(lines: pl.DataFrame, basis: Basis, day: date) -> pl.DataFrame:
    """The `decisions.RISK` of the quantities that planners have decided."""
    plan = planner.plan(lambda projection: (np.zeros(len(projection)), {}), alone(lines, basis, day))
    plan.working["expected_backorders"] *= has_backorders(lines)
    return pl.DataFrame({name: plan.working[name].round(4).astype(float) for name in decisions.RISK})


def stock_over_time(line: pl.DataFrame, basis: Basis, day: date) -> ProjectedStock:
    problem = alone(line, basis, day)
    terms, waiting = problem.terms, problem.stock.on_hand.clip(None, 0)
    span = np.where(terms.short_lived, np.maximum(terms.cycle, terms.shelf_life), terms.cycle)
    stock = replace(problem.stock, on_hand=problem.stock.on_hand - waiting)
    problem = replace(problem, terms=replace(terms, cycle=span), stock=stock)
    quantity = np.where(np.isnan(problem.limits.fixed), numbers(line, "quantity"), problem.limits.fixed)
    both = problem.take(np.zeros(2, np.int64))
    due, due_in = (
        np.column_stack([both.stock.due, [*quantity, 0]]),
        np.column_stack([both.stock.due_in, both.terms.lead]),
    )
    free, _ = set_aside(replace(both.stock, due=due, due_in=due_in), both.limits.reserved, both.terms.lead)
    free = replace(free, on_hand=free.on_hand + waiting)
    projection = project(both.forecast, free, both.terms, both.today)

    steps = projection.timeline
    opening = np.column_stack([free.on_hand, projection.paths.left[:, :-1]]) + steps.arriving
    levels = np.column_stack([free.on_hand, np.dstack([opening, projection.paths.left]).reshape(2, -1)])
    dates = dates_after(day, np.append(0, steps.length[0].cumsum()).repeat(2)[:-1], basis.calendar)
    points = pl.DataFrame({"dates": dates, "with_order": levels[0], "without_order": levels[1]})
    points = points.with_columns(pl.selectors.float().round(4)).unique(maintain_order=True)
    return ProjectedStock.model_validate(points.to_dict(as_series=False))


def dates_after(day: date, periods: Floats, calendar: Calendar) -> Dates:
    """The first morning that is each of so many periods after that of `day`."""
    days = np.datetime64(day) + np.arange(int((periods.max(initial=0) + 1) * 31))
    return np.asarray(days[np.searchsorted(calendar.position(days), calendar.position(day) + periods - 1e-4)])
