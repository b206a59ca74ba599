"""From a call's situation to its lines, by one model on one history."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Bools, Ints
from app.core.calendar import Calendar
from app.core.inventory.state import Terms
from app.core.inventory.timeline import look_ahead, periods_reached
from app.core.planning import planner
from app.core.planning.allocation import Budget
from app.core.planning.network import tree
from app.core.planning.problem import Order, Plan, PlanningProblem
from app.errors import Conflict, InvalidInput
from app.services import compute, history
from app.services.forecasts import adjusted
from app.services.forecasts.stored import StoredForecast, require_history
from app.services.history import History, stockouts
from app.services.models.registry import ServingModel
from app.services.orders import chains, decisions, early_orders, planned_lines, predecessors
from app.services.orders.calls import OrderOptions
from app.services.orders.planned_lines import Stops
from app.services.orders.projection import Basis, forecast_columns, problem_on
from app.services.orders.situation import Situation
from app.services.orders.storage import PlannedLines
from app.services.terms import budget_of, numbers, periods_until, terms_of, unit_costs

_LONGEST_INTERVAL = 91  # days of forecast that a line with an order cost is given, where the model has them


class StaleHistory(Conflict):
    title = "The sales history is out of date"


@dataclass(frozen=True)
class Planned:
    """A call's lines, the reports of their stock, and the forecast that they were planned on."""

    plan: PlannedLines
    reports: pl.DataFrame
    forecast: StoredForecast


def plan(
    db: sa.Connection, situation: Situation, options: OrderOptions, serving: ServingModel, past: History
) -> Planned:
    """`db` is a snapshot, and `past` is settled."""
    day, count = situation.day, situation.count
    calendar, order, learned = past.calendar, serving.model.order, serving.forecaster.design.horizon
    series = _timed(situation, situation.series, bridges=False)
    terms = terms_of(series, calendar, day)
    reports = stockouts.of_lines(day, series, terms, situation.stock, calendar).head(count)
    past = history.with_reports(db, past, day, reports).before(day)
    stops, today = _stops(past, situation, terms), float(calendar.position(day)) - past.cutoff

    reach = _reach(series, terms, situation.source, calendar, today, learned)
    served = adjusted.adjusted_forecast(db, serving, past, series, situation.overridden, reach, reports)
    series = series.hstack([pl.Series("stopped", stops["stale_history"] | stops["replaced"])])
    problem = problem_on(series, served.forecast, situation.stock, terms, situation.source, day)
    series, problem = _with_other_stock(series, problem)
    series, problem, stops = _with_early_orders(order, situation, series, problem, stops)
    found = _decide(order, situation, series, replace(problem, budget=_budget(series, options)))

    raised = {"beyond_horizon": periods_reached(terms, today) > learned} | situation.flags
    columns = forecast_columns(served.forecast, found.demand, situation.source, reach)
    lines = planned_lines.of(situation, series, problem, found, stops, raised)
    lines = lines.hstack([served.overrides, *(pl.Series(name, values) for name, values in columns.items())])
    basis = Basis(calendar, served.forecast.first, served.forecast.correlation)
    return Planned(PlannedLines(lines, basis), reports, served.source)


def _timed(situation: Situation, series: pl.DataFrame, bridges: Bools | bool) -> pl.DataFrame:
    """With `cover_days` and `wait_days`. A purchase that is not due is judged on the time until it is.

    So is a transfer that `bridges` that time. Any other keeps its cycle, which its source buys for.
    """
    if (days := situation.order_days) is None:
        return series
    bridges = series["source"].is_null().to_numpy() | bridges
    return series.with_columns(days.cover_days(bridges), wait_days=days.days_to_wait * ~bridges)


def _stops(past: History, situation: Situation, terms: Terms) -> Stops:
    series, days, calendar = situation.series, situation.order_days, past.calendar
    now, none = float(calendar.position(situation.day)), np.zeros(len(series), bool)
    replaced = periods_until(series["replaced_on"], calendar, now, np.inf) <= terms.lead
    return {
        "stale_history": _stale(past, situation),
        "replaced": replaced & np.isnat(series["discontinue_date"].to_numpy()),
        "supplier_closed": days.closed if days else none,
        "not_due": days.waits if days else none,
        "source_not_stocked": chains.without_supply(series, situation.source)[0],
    }


def _stale(past: History, situation: Situation) -> Bools:
    """Which lines are on a dead feed. Raises if all of the call's are."""
    require_history(past)
    calendar, day, series = past.calendar, situation.day, situation.series
    stale = adjusted.stale(past, series, float(calendar.position(day)), series["is_source"].to_numpy())
    if stale[: situation.count].all():
        raise StaleHistory(
            f"For every location in the call, the sales history ends more than {adjusted.patience(calendar)} before "
            f"the order date, {day}. The latest of any location ends on {calendar.last_day(past.cutoff - 1)}.",
            "Upload the missing sales (POST /sales), or give an earlier order date.",
            field="order_date",
        )
    return stale


def _reach(
    series: pl.DataFrame, terms: Terms, source: Ints | None, calendar: Calendar, now: float, learned: int
) -> Ints:
    """(n,) the periods of forecast that each line needs. A source needs as many as the lines that it supplies."""
    if "wait_days" in series:
        terms = replace(terms, lead=terms.lead + numbers(series, "wait_days") / calendar.days)
    reach = periods_reached(tree.echelon_terms(terms, source), now) + look_ahead(calendar)
    if (costly := numbers(series, "order_cost", 0) > 0).any():
        interval = np.minimum(np.ceil(terms.lead + _LONGEST_INTERVAL / calendar.days), learned).astype(np.int64)
        reach = np.maximum(reach, interval * costly)
    if source is not None:
        family, longest = tree.family(source), np.zeros(len(source), np.int64)
        np.maximum.at(longest, family, reach)
        reach = longest[family]
    return reach


def _with_other_stock(series: pl.DataFrame, problem: PlanningProblem) -> tuple[pl.DataFrame, PlanningProblem]:
    """With what stores that are left out are taken to have, and what each line inherits."""
    series, problem = chains.with_assumed_stock(series, problem)
    inherited = predecessors.stock_left(series, problem)
    if problem.source is not None:  # A source cannot send another SKU in this one's name.
        inherited *= ~tree.supplies(problem.source)
    stock = replace(problem.stock, on_hand=problem.stock.on_hand + inherited)
    return series.hstack([pl.Series("inherited_stock", inherited)]), replace(problem, stock=stock)


def _with_early_orders(
    order: Order, situation: Situation, series: pl.DataFrame, problem: PlanningProblem, stops: Stops
) -> tuple[pl.DataFrame, PlanningProblem, Stops]:
    """Fix the lines that are stopped, save those that are merely not due and cannot wait."""
    days, calendar = situation.order_days, problem.forecast.calendar
    others = np.any([raised for name, raised in stops.items() if name != "not_due"], axis=0)
    waiting = stops["not_due"] & ~others & ~chains.left_out(series)
    if days is None or not waiting.any():
        return series, _fixed(series, problem, stops), stops
    cycle = (days.following - days.due).astype(float) / calendar.days
    trial = _fixed(*_retimed(situation, series, problem, waiting), stops)
    early = early_orders.cannot_wait(order, trial, waiting, cycle, compute.runner())
    if early.any():
        # A minimum or an order cost is better shared with the supplier's other lines.
        shared = (numbers(series, "minimum_value", 0) > 0) | (numbers(series, "order_cost", 0) > 0)
        suppliers = series["supplier"].filter(early & shared).implode()
        early |= waiting & series["supplier"].is_in(suppliers).fill_null(False).to_numpy()
        series, problem = _retimed(situation, series, problem, early)
    stops = stops | {"not_due": stops["not_due"] & ~early}
    return series, _fixed(series, problem, stops), stops


def _retimed(
    situation: Situation, series: pl.DataFrame, problem: PlanningProblem, bridges: Bools
) -> tuple[pl.DataFrame, PlanningProblem]:
    if not (bridges & series["source"].is_not_null().to_numpy()).any():
        return series, problem
    series, day = _timed(situation, series, bridges), situation.day
    terms = terms_of(series, problem.forecast.calendar, day)
    return series, problem_on(series, problem.forecast, problem.stock, terms, problem.source, day)


def _fixed(series: pl.DataFrame, problem: PlanningProblem, stops: Stops) -> PlanningProblem:
    standing = chains.standing(series)
    fixed = np.where(np.isnan(standing) & np.any(list(stops.values()), axis=0), 0, standing)
    return replace(problem, limits=replace(problem.limits, fixed=fixed))


def _decide(order: Order, situation: Situation, series: pl.DataFrame, problem: PlanningProblem) -> Plan:
    """Each line's own quantity, with its working and its flags.

    Money and a source's stock are shared out around the quantities that planners have decided. A decided line itself
    gets what it would have with none decided, so that the decision can be undone.
    """
    own = planner.plan(order, problem, compute.runner())
    if not ((problem.budget or problem.source is not None) and decisions.any_on(series)):
        return own
    decided = decisions.supplied(series)
    is_free = np.isnan(decided)
    limits = replace(problem.limits, fixed=np.where(is_free, problem.limits.fixed, decided))
    around = planner.plan(order, replace(problem, limits=limits), compute.runner())
    working, flags = (
        {name: np.where(is_free, theirs.get(name, False), ours.get(name, False)) for name in ours | theirs}
        for ours, theirs in ((own.working, around.working), (own.flags, around.flags))
    )
    quantity, constraint = np.where(is_free, around.quantity, own.quantity), own.constraint
    if problem.source is not None:
        quantity = chains.undoable(series, problem.source, quantity, decided, situation.available)
        constraint = np.where(quantity < own.quantity, "rationed", constraint)
    return Plan(quantity, np.where(is_free, around.constraint, constraint), working, flags, around.demand)


def _budget(series: pl.DataFrame, options: OrderOptions) -> Budget | None:
    """What other calls have ordered from a supplier counts towards its minimum, and has paid for the order."""
    if (options.budget is not None or options.supplier_minimums) and np.isnan(unit_costs(series)).all():
        remedy = "Send unit_cost to /items, or on the items of this call."
        raise InvalidInput("No item has a unit_cost, so no order has a value.", remedy, field="unit_cost")
    if "ordered_elsewhere" in series:
        elsewhere = pl.col("ordered_elsewhere")
        series = series.with_columns(
            (pl.col("minimum_value") - elsewhere.fill_null(0)).clip(0),
            order_cost=pl.when(elsewhere.is_null()).then("order_cost"),
        )
    budget = budget_of(series, options.budget)
    return budget and replace(budget, unit_cost=np.where(chains.left_out(series), 0, budget.unit_cost))
