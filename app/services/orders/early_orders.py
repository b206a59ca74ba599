"""Which lines that are not due cannot wait for their order day."""

from dataclasses import replace

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.chunks import Runner
from app.core.planning import planner
from app.core.planning.network import tree
from app.core.planning.problem import Order, Plan, PlanningProblem

_RISKY = 0.2  # the chance of running out, up to which a line keeps to its order days whatever is at stake
_MUCH = 0.1  # of a cycle's demand


def cannot_wait(order: Order, problem: PlanningProblem, waiting: Bools, cycle: Floats, run: Runner) -> Bools:
    """(n,) the `waiting` lines for which an order today pays. `cycle` is the usual one, in periods.

    In `problem` they are fixed at 0, and their cycle lasts until their order day. An extra order has to save more than
    the cost of ordering that the usual cycle implies, by the economic order quantity, or much of a cycle's demand.
    """
    is_source = np.zeros_like(waiting) if problem.source is None else tree.supplies(problem.source)
    promised = problem.limits.reserved > problem.stock.position.clip(0)
    urgent, without = np.zeros_like(waiting), _tried(order, problem, waiting, is_source, 0.0, run)
    risky = (without.working["stockout_chance"] > _RISKY) & (without.working["unconstrained_quantity"] > 0)
    urgent[waiting] = kept = risky | promised[waiting]
    if not kept.any():
        return urgent

    ordered, terms = _tried(order, problem, urgent, is_source, np.nan, run), problem.terms.take(urgent)
    saved = _unmet(without)[kept] - _unmet(ordered)
    each = terms.shortage * np.where(terms.backorders, np.maximum(terms.cycle / 2, 1), 1)
    demand = ordered.working["demand_after_arrival"] / terms.cycle * cycle[urgent]
    pays = (saved * each > terms.holding * demand * cycle[urgent] / 2) | (saved > _MUCH * demand)
    # A source loses nothing itself, and is meant to run a little short of what its stores ask for.
    short = np.minimum(ordered.working["demand_after_arrival"] - ordered.working["stock_at_arrival"], ordered.quantity)
    pays = np.where(is_source[urgent], short > _MUCH * demand, pays)
    urgent[urgent] = (ordered.quantity > 0) & (pays | promised[urgent])
    return urgent


def _tried(order: Order, problem: PlanningProblem, lines: Bools, is_source: Bools, fixed: float, run: Runner) -> Plan:
    """The plan of these lines alone, though a source is planned with all that it supplies."""
    rows = np.union1d(np.flatnonzero(lines), tree.whole_families(problem.source, np.flatnonzero(lines & is_source)))
    limits = replace(problem.limits, fixed=np.where(lines, fixed, problem.limits.fixed))
    found, own = planner.plan(order, replace(problem, limits=limits, budget=None).take(rows), run), lines[rows]
    working = {name: values[own] for name, values in found.working.items()}
    return Plan(found.quantity[own], found.constraint[own], working, {})


def _unmet(plan: Plan) -> Floats:
    return plan.working["expected_lost_sales"] + plan.working["expected_backorders"]
