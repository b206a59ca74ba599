"""A plan as the lines that are answered and stored."""

from datetime import date

import numpy as np
import polars as pl

from app.core.arrays import Bools, Floats
from app.core.forecasting.forecast import Forecast
from app.core.planning.problem import Plan, PlanningProblem
from app.services import flags
from app.services.columns import put
from app.services.lists import as_lists
from app.services.orders import chains
from app.services.orders.lines import MONEY, OF_MONEY
from app.services.orders.projection import dates_after
from app.services.orders.situation import Situation
from app.services.terms import arrival_dates, numbers, objectives, sold_at_a_loss

Stops = dict[str, Bools]
"""The flags under which a line gets nothing. The first that is raised is its constraint."""

_AS_CONSTRAINT = {"source_not_stocked": "rationed"}


def of(
    situation: Situation,
    series: pl.DataFrame,
    problem: PlanningProblem,
    plan: Plan,
    stops: Stops,
    raised: dict[str, Bools],
) -> pl.DataFrame:
    """`series` with the fields of an OrderLine, and with the flags that are `raised` besides those of the plan."""
    day, days, terms, calendar = situation.day, situation.order_days, problem.terms, problem.forecast.calendar
    working, raised = dict(plan.working), raised | stops | _flags(situation, series, problem, plan)
    cycle = working.pop("cover_periods", terms.cycle)
    if (longer := cycle > terms.cycle + 1e-6).any():
        cover = numbers(series, "cover_days") if "cover_days" in series else np.nan
        cover = np.where(longer, np.ceil(cycle * calendar.days - 1e-6), cover)
        series = series.with_columns(cover_days=pl.Series(cover, nan_to_null=True))

    next_order, next_arrival = dates_after(day, np.stack([terms.cycle, terms.lead + cycle]), calendar)
    computed = {
        "quantity": plan.quantity,
        "suggested_quantity": plan.quantity,
        "arrival_date": arrival_dates(series, day),
        "next_order_date": next_order,
        "next_arrival_date": next_arrival,
        "constraint": _constraints(situation, series, plan, stops),
        "objective": objectives(series),
        "lost_sale_cost": terms.shortage,
        "cost_assumed": np.isnan(numbers(series, "unit_cost")),
        "on_order": situation.stock.due.sum(axis=1).round(9),
        "available": situation.available,
        "inventory_position": situation.stock.position - problem.limits.reserved,
        "flags": flags.as_lists(problem.forecast.flags | plan.flags | raised),
        **{name: values.round(4) for name, values in working.items()},
    }
    lines = put(
        series,
        *(pl.Series(name, values) for name, values in computed.items()),
        *_source_available(situation, stops),
        *_events(problem.forecast, problem.today, terms.lead + cycle),
        pl.Series("unit_cost", terms.unit_cost, nan_to_null=True),
    )
    return put(lines, *([*days.closure, *days.afterwards(lines)] if days else []), *lines[OF_MONEY].select(**MONEY))


def _constraints(situation: Situation, series: pl.DataFrame, plan: Plan, stops: Stops) -> pl.Series:
    reasons = {_AS_CONSTRAINT.get(name, name): where for name, where in stops.items()}
    reasons["price_below_cost"] = (plan.constraint == "status") & (series["status"] == "stocked").to_numpy()
    if days := situation.order_days:  # It was free to be ordered early, and still needs nothing.
        reasons["not_due"] = days.waits & (plan.quantity == 0) & (plan.constraint != "rationed")
    names = np.select(list(reasons.values()), list(reasons), plan.constraint).tolist()
    return pl.Series([name or None for name in names], dtype=pl.String)


def _flags(situation: Situation, series: pl.DataFrame, problem: PlanningProblem, plan: Plan) -> dict[str, Bools]:
    found = {
        "heir_not_launched": (series["replaced_on"].to_numpy() == np.datetime64(date.max))
        & np.isinf(problem.limits.ends_in),
        "price_below_cost": sold_at_a_loss(series),
        "predecessor_stock": numbers(series, "inherited_stock") > 0,
    }
    if days := situation.order_days:
        found["not_due"] = days.waits & (plan.quantity == 0)
        found["ordered_early"] = days.waits & (plan.quantity > 0)
        found["ahead_of_closure"] = days.closure["closure_end"].is_not_null().to_numpy() & (plan.quantity > 0)
    return found | chains.flags(series, problem, situation.available)


def _source_available(situation: Situation, stops: Stops) -> list[pl.Series]:
    """`source_available`: all that a transfer's source can send that day, where that is known."""
    stock = np.where(stops["source_not_stocked"], 0, np.nan)
    if (source := situation.source) is not None:
        series = situation.series
        own = situation.available + (numbers(series, "sent_elsewhere", 0) if "sent_elsewhere" in series else 0)
        stock = np.where(source >= 0, own[source].clip(0), stock)
    return [] if np.isnan(stock).all() else [pl.Series("source_available", stock, nan_to_null=True)]


def _events(forecast: Forecast, today: float, span: Floats) -> list[pl.Series]:
    """`moving_events`: the names of those that move each line's demand within its span."""
    if not forecast.event_names:
        return []
    places = forecast.events_between(today, today + span)
    line, column = np.nonzero(places >= 0)
    names = pl.Series(forecast.event_names).gather(places[line, column])
    return [as_lists(line, names, len(forecast)).alias("moving_events")]
