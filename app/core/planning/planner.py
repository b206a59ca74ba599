"""The one planner: serving, backtests, promotion and policy tuning all order through `plan`."""

from dataclasses import replace
from functools import partial

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.chunks import Runner, in_turn
from app.core.inventory.projection import Projection
from app.core.planning import explanation, purchasing
from app.core.planning.lines import join
from app.core.planning.lot_sizing import TINY
from app.core.planning.network import tree
from app.core.planning.network.echelon import Echelon, Resolved, resolve
from app.core.planning.network.sources import for_sources_too
from app.core.planning.problem import Order, Plan, PlanningProblem

_STRAINED = 0.25  # of a cycle's draws. A source that is short of less is meant to be, now and then.


def plan(order: Order, problem: PlanningProblem, run: Runner = in_turn, explained: bool = True) -> Plan:
    """Order for one line or more by a policy, such as `Model.order`.

    Only a budget or a source makes one line depend on another. A simulation has no use for the plan to be `explained`,
    which takes longer than the quantities. A chain's working is then only the `need` that its training reads: what a
    line asks for, or else less than 0 by the stock that it has to spare, which is NaN for a line that buys.
    """
    source = problem.source
    if source is None or (source < 0).all():
        return purchasing.plan(order, problem, run, explained)
    found, buys = resolve(Echelon.of(order), problem, source, run, explained), np.flatnonzero(source < 0)
    purchases = replace(found.problem, budget=problem.budget).take(buys)
    bought = purchasing.plan(partial(for_sources_too, order), purchases, run, explained)
    quantity = found.transfers.copy()
    quantity[buys] = bought.quantity
    if not explained:
        need = np.where(found.asked > 0, found.asked, found.need.clip(None, 0))
        need[buys] = np.where(bought.quantity > 0, bought.quantity, np.nan)
        return Plan(quantity, bought.constraint, {"need": need}, {})

    parts = [*found.explained, (buys, bought.working | {"constraint": bought.constraint}, bought.flags)]
    rows, working, flags = zip(*parts, strict=True)
    columns = join(working, list(rows))
    del columns["quantity"]
    whole = Plan(quantity, columns.pop("constraint"), columns, join(flags, list(rows)), found.problem.forecast)
    return _of_sources(_with_rationing(whole, found, run), found, problem, tree.supplies(source))


def _with_rationing(whole: Plan, found: Resolved, run: Runner) -> Plan:
    """The figures of the lines that get less than they asked for are worked out again."""
    rationed, working = found.transfers < found.asked - TINY, whole.working
    if len(rows := np.flatnonzero(rationed)):
        settled = replace(found.problem, limits=replace(found.problem.limits, fixed=whole.quantity)).take(rows)
        again = purchasing.plan(_nothing, settled, run)
        for name in again.working.keys() - {"unconstrained_quantity"}:
            working[name][rows] = again.working[name]
        whole.flags["high_stockout_chance"][rows] = working["stockout_chance"][rows] > explanation.HIGH_CHANCE
    constraint = np.where(rationed, "rationed", whole.constraint)
    return replace(whole, constraint=constraint, flags=whole.flags | {"rationed": rationed})


def _nothing(projection: Projection) -> tuple[Floats, dict[str, Bools]]:
    return np.zeros(len(projection)), {}


def _of_sources(whole: Plan, found: Resolved, problem: PlanningProblem, supplies: Bools) -> Plan:
    """A source's figures read as any line's: its demand includes what is lost, and only customers are backordered."""
    working, flags = whole.working, whole.flags
    working["demand_until_arrival"] += found.lost
    working["expected_lost_sales"] += found.lost
    working["expected_backorders"] *= problem.terms.backorders
    short = found.lost - working["stock_at_arrival"] - problem.forecast.unit / 2
    for name in ("runs_out_before_arrival", "expedite"):
        flags[name] &= ~supplies | (short > _STRAINED * working["demand_after_arrival"])
    return whole
