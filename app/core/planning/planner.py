"""The one planner: serving, backtests, promotion and policy tuning all order through `plan`."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.core.arrays import Ints
from app.core.chunks import Runner, chunks, in_turn
from app.core.inventory.projection import by_totals
from app.core.planning import allocation, explanation
from app.core.planning.allocation import MarginalValueCurve
from app.core.planning.constraints import decide
from app.core.planning.problem import Order, Plan, PlanningProblem

_STEPS_PER_PIECE = 2048  # lines times the periods in their cycle, which is what a projection's memory grows with

Columns = dict[str, NDArray[Any]]


def plan(order: Order, problem: PlanningProblem, run: Runner = in_turn, explained: bool = True) -> Plan:
    """Order for one line or more by a policy, such as `Model.order`. Only a budget makes one depend on another.

    A simulation has no use for the plan to be `explained`, which takes longer than the quantities.
    """
    pieces, explained = _pieces(problem), explained or problem.budget is not None
    decided = run(partial(_plan_piece, order, explained), (problem.take(rows) for rows in pieces))
    working, flags, curve = (_join(parts, pieces) for parts in zip(*decided, strict=True))
    quantity, constraint = working.pop("quantity"), working.pop("constraint", np.zeros(0, str))
    if problem.budget is None:
        return Plan(quantity, constraint, working, flags)

    fixed = np.broadcast_to(~np.isnan(problem.limits.fixed), quantity.shape)
    promised = ~np.isnan(problem.terms.service_level)
    final, shared = allocation.allocate(quantity, fixed, promised, MarginalValueCurve(**curve), problem.budget)
    if len(moved := np.flatnonzero(final != quantity)):
        settled = replace(problem, limits=replace(problem.limits, fixed=final), budget=None).take(moved)
        for name, values in plan(order, settled, run).working.items():
            working[name][moved] = values
        flags["high_stockout_chance"][moved] = working["stockout_chance"][moved] > explanation.HIGH_CHANCE
    flags["lot_not_worth_it"] &= final == 0
    constraint = np.select([shared["cut_by_budget"], final != quantity], ["budget", "supplier_minimum"], constraint)
    return Plan(final, constraint, working, flags | shared)


def _plan_piece(order: Order, explained: bool, problem: PlanningProblem) -> tuple[Columns, Columns, Columns]:
    """The quantities with their working, the flags, and the fields of a MarginalValueCurve if there is a budget."""
    decision = decide(order, problem)
    quantity, projection = decision.quantity, decision.projection
    if not explained:
        return {"quantity": quantity}, {}, {}
    constraint, working = explanation.constraint(decision), explanation.working(decision)
    flags = explanation.flags(decision, constraint, working["stockout_chance"])
    curve = problem.budget and allocation.marginal_values(projection, quantity, decision.allowed, problem.budget)
    return {"quantity": quantity, "constraint": constraint} | working, flags, vars(curve) if curve else {}


def _pieces(problem: PlanningProblem) -> list[Ints]:
    """Like lines go together, so that one long lead time or cycle, or one way of projecting, does not slow the rest."""
    terms = problem.terms
    kinds = np.ceil(terms.cycle).clip(1).astype(np.int64) * 2 + by_totals(problem.forecast, terms)
    pieces: list[Ints] = []
    for kind in np.unique(kinds).tolist():
        rows = np.flatnonzero(kinds == kind)
        rows = rows[terms.lead[rows].argsort(kind="stable")]
        pieces += [rows[part] for part in chunks(len(rows), max(_STEPS_PER_PIECE // (kind // 2), 1))]
    return pieces


def _join(parts: tuple[Columns, ...], pieces: list[Ints]) -> Columns:
    """The pieces' columns, back in the order of the lines. A flag that a piece leaves out is not raised there."""
    back, names = np.concatenate(pieces).argsort(), {name: None for part in parts for name in part}
    unraised = [np.zeros(len(rows), bool) for rows in pieces]
    return {
        name: np.concatenate([part.get(name, none) for part, none in zip(parts, unraised, strict=True)])[back]
        for name in names
    }
