"""Each line's own order, and then what binds lines together: suppliers' order costs and minimums, and the budget."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.chunks import Runner, in_turn
from app.core.inventory.timeline import horizon_needed
from app.core.planning import allocation, explanation, order_intervals, order_timing
from app.core.planning.allocation import Budget, MarginalValueCurve
from app.core.planning.constraints import Decision, decide
from app.core.planning.lines import Columns, described, in_pieces
from app.core.planning.order_timing import Urgency
from app.core.planning.problem import Order, Plan, PlanningProblem


@dataclass
class _Lines:
    """n lines, as decided so far. `working` holds the quantity and its cycle, and `curve` a MarginalValueCurve."""

    working: Columns
    flags: Columns
    curve: Columns

    def put(self, rows: Ints, others: "_Lines", chosen: Bools) -> None:
        """The `chosen` of the others take the place of their `rows`."""
        for name, ours in vars(self).items():
            theirs, count = getattr(others, name), len(self.working["quantity"])
            for column in {*ours, *theirs}:
                old, new = ours.get(column, np.zeros(count, bool)), theirs.get(column, np.zeros(len(rows), bool))
                ours[column] = old.astype(np.result_type(old, new))
                ours[column][rows[chosen]] = new[chosen]

    def as_plan(self) -> Plan:
        working = self.working.copy()
        return Plan(working.pop("quantity"), working.pop("constraint", np.zeros(0, str)), working, self.flags)


def plan(order: Order, problem: PlanningProblem, run: Runner = in_turn, explained: bool = True) -> Plan:
    """Order for one line or more by a policy, such as `Model.order`. Only a budget makes one depend on another.

    A simulation has no use for the plan to be `explained`, which takes longer than the quantities.
    """
    *columns, urgency = in_pieces(partial(_for_own_cycle, order, explained), run, problem)
    lines, budget = _Lines(*columns), problem.budget
    if budget is None:
        return lines.as_plan()
    waits, never_pays = _pool(order, explained, run, problem, budget, lines, urgency)
    own = lines.working["quantity"]
    pooled = own * ~waits
    final, flags = _allocate(problem, budget, pooled, lines.curve)
    lines.working["quantity"] = final
    if explained:
        _explain(order, run, problem, budget, lines, own)
        reasons = {"budget": flags["cut_by_budget"], "supplier_minimum": final != pooled, "order_cost": pooled != own}
        lines.working["constraint"] = np.select(list(reasons.values()), list(reasons), lines.working["constraint"])
        lines.flags |= flags | _dead_ends(problem, budget, own * (final == 0), waits, never_pays, flags)
    return lines.as_plan()


def _pool(
    order: Order,
    explained: bool,
    run: Runner,
    problem: PlanningProblem,
    budget: Budget,
    lines: _Lines,
    urgencies: Columns,
) -> tuple[Bools, Bools]:
    """Give the lines of each supplier whose order is worth its cost the quantities that last until its next one.

    Returns (n,) the lines that wait, and those whose supplier's order would never pay.
    """
    fixed = np.broadcast_to(problem.limits.fixed, budget.supplier.shape)
    waits, never_pays = np.zeros((2, len(fixed)), bool)
    if not len(rows := np.flatnonzero((budget.order_cost[budget.supplier] > 0) & (fixed != 0))):
        return waits, never_pays
    problem, budget = problem.take(rows), budget.take(rows)
    urgency = Urgency(*(values[rows] for values in urgencies.values()))
    intervals = order_intervals.cheapest(problem, budget)
    placed = (budget.by_supplier(fixed[rows] > 0) > 0) | order_timing.promised(urgency, budget)
    tried = (placed | order_timing.might_pay(urgency, budget, intervals))[budget.supplier]
    if tried.any():
        by_line = (each[tried] for each in (problem.terms.cycle, urgency.unmet, intervals.turnover))
        longer = _lasting(problem, intervals.cycle).take(tried)
        *columns, timing = in_pieces(partial(_for_longer_cycle, order, explained), run, longer, *by_line)
        saved = np.zeros((len(rows), timing["saved"].shape[1]))
        saved[tried] = timing["saved"]
        placed |= order_timing.pays(saved, urgency, budget, intervals)
        lines.put(rows[tried], _Lines(*columns), placed[budget.supplier[tried]])
    waits[rows], never_pays[rows] = ~placed[budget.supplier], ~intervals.pays[budget.supplier]
    return waits, never_pays


def _lasting(problem: PlanningProblem, cycle: Floats) -> PlanningProblem:
    """With longer cycles. A given safety stock grows too, as does the shortage cost that a service level implies."""
    terms = problem.terms
    shortage = terms.shortage * np.where(np.isnan(terms.service_level) | terms.backorders, 1, cycle / terms.cycle)
    safety = terms.safety_stock * np.sqrt((terms.lead + cycle) / (terms.lead + terms.cycle))
    return replace(problem, terms=replace(terms, cycle=cycle, shortage=shortage, safety_stock=safety))


def _allocate(problem: PlanningProblem, budget: Budget, quantity: Floats, curve: Columns) -> tuple[Floats, Columns]:
    if not budget.counts_value:
        return quantity, {name: np.zeros(len(quantity), bool) for name in allocation.FLAGS}
    fixed = np.broadcast_to(~np.isnan(problem.limits.fixed), quantity.shape)
    promised = ~np.isnan(problem.terms.service_level)
    return allocation.allocate(quantity, fixed, promised, MarginalValueCurve(**curve), budget)


def _dead_ends(
    problem: PlanningProblem, budget: Budget, withheld: Floats, waits: Bools, never_pays: Bools, flags: Columns
) -> Columns:
    """Flags for the lines whose `withheld` quantity no later run would order either."""
    if not withheld.any():
        return {}
    most = np.maximum(order_intervals.largest_order(problem), withheld)
    # Once all shelves are empty and no customer waits, the need grows no further.
    could_grow = (most > 0) & ((problem.stock.position > 0) | problem.terms.backorders)
    stuck = (budget.by_supplier(could_grow) == 0)[budget.supplier]
    past_use = (budget.shortfall(most) > 0)[budget.supplier]
    unreachable = (withheld > 0) & ((flags["below_supplier_minimum"] & (past_use | stuck)) | (waits & past_use))
    too_dear = (withheld > 0) & waits & (never_pays | stuck) & ~unreachable
    return {"supplier_minimum_unreachable": unreachable, "order_cost_too_high": too_dear}


def _explain(order: Order, run: Runner, problem: PlanningProblem, budget: Budget, lines: _Lines, own: Floats) -> None:
    """Work the figures out again where the quantity is not the line's `own`, or its longer order fell through."""
    working, final = lines.working, lines.working["quantity"]
    is_placed = budget.by_supplier(final)[budget.supplier] > 0
    cycle = np.where(is_placed, working["cover_periods"], problem.terms.cycle)
    if len(moved := np.flatnonzero((final != own) | (cycle != working["cover_periods"]))):
        settled = replace(_lasting(problem, cycle), limits=replace(problem.limits, fixed=final), budget=None)
        again = plan(order, settled.take(moved), run)
        for name, values in again.working.items():
            working[name][moved] = values
        for name in ("will_expire", "excess", "expires_within_cycle", "max_stock_too_low"):
            lines.flags[name][moved] = again.flags[name]
        lines.flags["high_stockout_chance"][moved] = working["stockout_chance"][moved] > explanation.HIGH_CHANCE
    lines.flags["lot_not_worth_it"] &= final == 0
    longer = (cycle > problem.terms.cycle) & (final > 0) & (working["constraint"] == "")
    working["constraint"] = np.where(longer, "order_cost", working["constraint"])


def _for_own_cycle(order: Order, explained: bool, problem: PlanningProblem) -> tuple[Columns, ...]:
    """The fields of `_Lines`, and those of an Urgency if any supplier has an order cost."""
    decision, budget = decide(order, problem), problem.budget
    urgency = vars(order_timing.urgency(decision)) if budget and budget.order_cost.any() else {}
    return *_columns(decision, explained), urgency


def _for_longer_cycle(order: Order, explained: bool, problem: PlanningProblem, *by_line: Floats) -> tuple[Columns, ...]:
    horizon = horizon_needed(problem.terms, problem.forecast.calendar) + int(np.ceil(problem.today))
    decision = decide(order, replace(problem, forecast=order_intervals.reaching(problem.forecast, horizon)))
    return *_columns(decision, explained), {"saved": order_timing.savings(decision, *by_line)}


def _columns(decision: Decision, explained: bool) -> tuple[Columns, Columns, Columns]:
    budget, curve = decision.problem.budget, {}
    if budget and budget.counts_value:
        curve = vars(allocation.marginal_values(decision.projection, decision.quantity, decision.allowed, budget))
    return *described(decision, explained), curve
