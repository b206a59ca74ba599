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
from app.core.inventory.state import Stock
from app.core.planning import planner
from app.core.planning.constraints import set_aside
from app.core.planning.problem import PlanningProblem
from app.services.orders import decisions
from app.services.orders.stock import stock_of
from app.services.terms import limits_of, numbers, terms_of

_TAIL = ("ordinary", "longest_span", "corrections")


@dataclass(frozen=True)
class Basis:
    """What a stored line needs, besides its own columns, to be projected again."""

    calendar: Calendar
    first: int
    correlation: float


class ProjectedStock(BaseModel):
    """Expected free stock on the morning of each date, until the next order can arrive.

    A date with a delivery comes twice: before it and after it.
    """

    dates: list[date]
    with_order: list[float]
    without_order: list[float]


def forecast_columns(forecast: Forecast, reach: Ints) -> dict[str, Floats]:
    """Periods past a line's own reach are stored as zeros, which take no room."""
    needed = np.arange(forecast.horizon) < reach[:, None]
    return {
        "forecast_mean": forecast.mean * needed,
        "forecast_variance": forecast.variance * needed,
        "forecast_unit": forecast.unit,
        "forecast_lumpiness": forecast.zero_inflation,
        **{f"forecast_{name}": getattr(forecast, name) for name in _TAIL},
    }


def problem_of(lines: pl.DataFrame, basis: Basis, day: date) -> PlanningProblem:
    """Of lines with their `forecast_columns`. Quantities that planners have decided are fixed."""
    mean, variance = (lines[name].to_numpy() for name in ("forecast_mean", "forecast_variance"))
    unit, zero_inflation = numbers(lines, "forecast_unit"), numbers(lines, "forecast_lumpiness")
    tail: dict[str, Any] = {name: lines[f"forecast_{name}"].to_numpy() for name in _TAIL if f"forecast_{name}" in lines}
    forecast = Forecast(basis.first, mean, variance, unit, basis.correlation, zero_inflation=zero_inflation, **tail)

    calendar, now = basis.calendar, float(basis.calendar.position(day))
    stock = stock_of(lines, calendar, day)
    stock = replace(stock, on_hand=stock.on_hand + numbers(lines, "inherited_stock"))
    limits = limits_of(lines, calendar, now)
    limits = replace(limits, reserved=numbers(lines, "reserved", 0), fixed=decisions.supplied(lines))
    return PlanningProblem(forecast, stock, terms_of(lines, calendar, day), limits, now - basis.first)


def risk(lines: pl.DataFrame, basis: Basis, day: date) -> pl.DataFrame:
    """The `decisions.RISK` of the quantities that planners have decided."""
    plan = planner.plan(lambda projection: (np.zeros(len(projection)), {}), problem_of(lines, basis, day))
    return pl.DataFrame({name: plan.working[name].round(4).astype(float) for name in decisions.RISK})


def stock_over_time(line: pl.DataFrame, basis: Basis, day: date) -> ProjectedStock:
    problem = problem_of(line, basis, day)
    quantity = np.where(np.isnan(problem.limits.fixed), numbers(line, "quantity"), problem.limits.fixed)
    both = problem.take(np.zeros(2, np.int64))
    due, due_in = (
        np.column_stack([both.stock.due, [*quantity, 0]]),
        np.column_stack([both.stock.due_in, both.terms.lead]),
    )
    free, _ = set_aside(Stock(both.stock.on_hand, due, due_in), both.limits.reserved, both.terms.lead)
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
