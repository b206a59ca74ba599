"""What binds lines together: a minimum order value for each supplier, and a budget for the run.

Both are met by greedy marginal analysis: ranking units by their expected saving per unit of money.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from numba import njit

from app.core.arrays import Bools, Floats, Ints, Rows
from app.core.inventory.projection import Projection
from app.core.planning.lot_sizing import TINY, Lots, long_run_cost

FLAGS = {
    "raised_to_supplier_minimum": "The quantity was raised to reach the supplier's minimum order value.",
    "below_supplier_minimum": "The supplier's minimum order value is out of reach, or not worth reaching yet.",
    "supplier_minimum_unreachable": "The supplier's minimum order value is more than its items can hold or use, "
    "even from empty shelves. Check the minimum, the unit costs and the maximum stocks.",
    "order_cost_too_high": "An order to this supplier costs more than it would save, even with empty shelves. "
    "Check the order cost, the minimum and the prices.",
    "cut_by_budget": "The budget went to units that save more for the money.",
    "over_budget": "The planners' own quantities cost more than the budget.",
    "no_unit_cost": "The item has no unit cost, so it counts for nothing towards a budget or a supplier's minimum.",
}
_BREAKPOINTS = 16  # quantities at which a line is costed on each side of its own
_CRUMB = 1e-7  # less money than this is rounding error

Steps = tuple[Ints, Floats, Floats]  # best first: a line, the quantity to raise it to, and the saving per unit of money
Goods = tuple[Floats, Floats, Floats, Ints]  # each line's price, pack, smallest lot and supplier


@dataclass(frozen=True)
class Budget:
    """The money rules for n lines.

    unit_cost   (n,), NaN where unknown
    supplier    (n,) positions in `minimum`
    minimum     (S,) the least value of an order to each supplier, 0 for none
    total       the most that all lines' goods may cost
    order_cost  (S,) what each order to a supplier costs, whatever is in it. One value may stand for all.
    """

    unit_cost: Floats
    supplier: Ints
    minimum: Floats
    total: float = math.inf
    order_cost: Floats = field(default_factory=lambda: np.zeros(1))

    def __post_init__(self) -> None:
        object.__setattr__(self, "order_cost", np.broadcast_to(self.order_cost, self.minimum.shape).astype(float))

    def take(self, rows: Rows) -> "Budget":
        return replace(self, unit_cost=self.unit_cost[rows], supplier=self.supplier[rows])

    @property
    def price(self) -> Floats:
        return np.nan_to_num(self.unit_cost)

    @property
    def counts_value(self) -> bool:
        """Whether there is a minimum or a total."""
        return bool(self.minimum.any()) or math.isfinite(self.total)

    def by_supplier(self, values: Floats | Bools) -> Floats:
        return np.bincount(self.supplier, values, len(self.minimum)).astype(float)

    def ordering_cost(self, quantity: Floats) -> Floats:
        """(n,) the cost of each supplier's order, in equal shares among the lines that are in it."""
        lines = self.by_supplier(quantity > 0)
        return np.asarray((self.order_cost / lines.clip(1))[self.supplier] * (quantity > 0))

    def shortfall(self, quantity: Floats) -> Floats:
        """(S,) the value that each supplier's order lacks: 0 if there is no order."""
        lacking = (self.minimum - self.by_supplier(quantity * self.price)) * (self.by_supplier(quantity) > 0)
        return np.where(lacking > _CRUMB, lacking, 0)


@dataclass(frozen=True)
class MarginalValueCurve:
    """What other quantities would be worth to n lines: all that is kept of their projections.

    breakpoints     (n, R) allowed quantities in ascending order, with repeats
    saving    (n, R) of each unit on the way up to a breakpoint, never rising
    gain      (n,) the long-run saving in a cycle of the line's own quantity, over ordering nothing
    rate      (n,) demand in a cycle
    pack      (n,)
    smallest  (n,)
    """

    breakpoints: Floats
    saving: Floats
    gain: Floats
    rate: Floats
    pack: Floats
    smallest: Floats


def marginal_values(projection: Projection, quantity: Floats, lots: Lots, budget: Budget) -> MarginalValueCurve:
    """Breakpoints run from the smallest lot, through `quantity`, to what would meet the supplier's minimum alone."""
    terms, stock, rate = projection.terms, projection.stock, projection.timeline.afterwards * projection.terms.cycle
    reach = np.divide(budget.minimum[budget.supplier], budget.price, np.zeros(len(rate)), where=budget.price > 0)
    extra = np.geomspace(lots.pack, np.maximum(reach - quantity, lots.pack), _BREAKPOINTS)
    above = np.minimum(lots.above(quantity + extra), np.where(rate > TINY, lots.largest, quantity))
    below = lots.below(quantity * np.linspace(0, 1, _BREAKPOINTS + 1)[:, None])
    breakpoints = np.sort(np.vstack([below, np.minimum(lots.smallest, quantity), above]).T)

    own, cost = quantity[:, None], projection.cost(breakpoints)
    # Units beyond the line's own quantity go on costing for as long as they take to sell.
    unsold = stock.position - (projection.timeline.mean - projection.paths.lost).sum(axis=1)
    surplus = (unsold - projection.outcome(0 * own)[1][:, 0])[:, None] + np.maximum(breakpoints, own)
    cost += (terms.holding * terms.cycle / np.maximum(2 * rate, TINY))[:, None] * surplus.clip(0) ** 2
    first, lasting = projection.cost(np.hstack([0 * own, own])), long_run_cost(projection, quantity, 0 * rate)
    cost -= (first[:, 1] - lasting)[:, None] * (breakpoints >= own) * (breakpoints > 0)

    units = np.diff(breakpoints)
    saving = np.divide(-np.diff(cost), units, np.full(units.shape, np.inf), where=units > 0)
    gain = (first[:, 0] - lasting) * (quantity > 0)
    return MarginalValueCurve(
        breakpoints[:, 1:], np.minimum.accumulate(saving, axis=1), gain, rate, lots.pack, lots.smallest
    )


def allocate(
    quantity: Floats, fixed: Bools, promised: Bools, curve: MarginalValueCurve, budget: Budget
) -> tuple[Floats, dict[str, Bools]]:
    """(n,) quantities that meet every minimum and the budget, and names in FLAGS to (n,).

    A `fixed` line keeps its quantity, even if that breaks a rule. The supplier of a `promised` line is
    ordered from whenever the minimum can be reached, whether or not that pays.
    """
    short = (budget.shortfall(quantity) > 0)[budget.supplier]
    topped = _meet_minimums(quantity, fixed, promised, curve, budget) if short.any() else quantity
    over = topped @ budget.price > budget.total + _CRUMB
    final = _meet_budget_in_worthwhile_orders(topped, fixed, curve, budget) if over else topped
    unmet = (topped < quantity) | ((budget.shortfall(final) > 0)[budget.supplier] & (final > 0))
    counted = (budget.minimum[budget.supplier] > 0) | math.isfinite(budget.total)
    return final, {
        "raised_to_supplier_minimum": final > quantity,
        "below_supplier_minimum": unmet,
        "cut_by_budget": final < np.minimum(topped, quantity),
        "over_budget": (final @ budget.price > budget.total + _CRUMB) & (final * budget.price > 0),
        "no_unit_cost": np.isnan(budget.unit_cost) & counted & (quantity > 0),
    }


def _meet_minimums(
    quantity: Floats, fixed: Bools, promised: Bools, curve: MarginalValueCurve, budget: Budget
) -> Floats:
    """Top up each supplier that is short with the units that cost least, or wait if that costs less per cycle."""
    gap, price = budget.shortfall(quantity), budget.price
    own_gap = gap[budget.supplier]
    # Money spent past the minimum is no help, so a large lot is judged on the part of it that is needed.
    overshoot = np.where(quantity > 0, curve.pack, curve.smallest) * price / np.maximum(own_gap, _CRUMB)
    ranked = replace(curve, saving=curve.saving * np.maximum(overshoot, 1)[:, None])
    steps = _steps(ranked, price, quantity, np.where(fixed | (own_gap == 0), 0, np.inf))
    raised, missing, saved = _reach(steps, (price, curve.pack, curve.smallest, budget.supplier), quantity, gap)
    cycles = np.maximum(budget.minimum / np.maximum(budget.by_supplier(curve.rate * price), TINY), 1)
    pays = budget.by_supplier(curve.gain) + (saved - budget.order_cost) / cycles > 0
    due = budget.by_supplier((fixed | promised) & (quantity > 0)) > 0
    waits = (gap > 0) & ((missing > _CRUMB) | ~(pays | due))
    return np.where(waits[budget.supplier], quantity * fixed, raised)


def _meet_budget_in_worthwhile_orders(
    target: Floats, fixed: Bools, curve: MarginalValueCurve, budget: Budget
) -> Floats:
    """An order that is cut until it saves less than its cost gives its money to the others, the worst ones first."""
    optional = (budget.order_cost > 0) & (budget.by_supplier(fixed & (target > 0)) == 0)
    while True:
        final = _meet_budget(target, fixed, curve, budget)
        was_cut = optional & (budget.by_supplier(final < target) > 0) & (budget.by_supplier(final) > 0)
        if not was_cut.any():
            return final
        units = np.diff(np.minimum(curve.breakpoints, final[:, None]), prepend=0)
        net = budget.by_supplier((np.where(units > 0, curve.saving, 0) * units).sum(axis=1)) - budget.order_cost
        if not (losing := was_cut & (net < 0)).any():
            return final
        worse_half = np.flatnonzero(losing)[net[losing].argsort(kind="stable")][: (losing.sum() + 1) // 2]
        target = target * ~np.isin(budget.supplier, worse_half)


def _meet_budget(target: Floats, fixed: Bools, curve: MarginalValueCurve, budget: Budget) -> Floats:
    """Buy towards `target`, best units first. A supplier's best units, up to its minimum, are bought as one."""
    price, start = budget.price, target * (fixed | (budget.unit_cost == 0))
    goods = (price, curve.pack, curve.smallest, budget.supplier)
    line, upto, worth = _steps(curve, price, start, target)
    gap = budget.minimum - budget.by_supplier(start * price)
    bundled, _, saved = _reach((line, upto, worth), goods, start, gap)
    entry = budget.by_supplier((bundled - start) * price)
    entry_worth = np.divide(saved, entry, np.full(len(entry), np.inf), where=entry > 0)
    order = np.argsort(-np.minimum(worth, entry_worth[budget.supplier[line]]), kind="stable")
    bought, entered = _spend(line[order], upto[order], goods, bundled, entry, budget.total - start @ price)
    return np.where((entered | (gap <= _CRUMB))[budget.supplier], bought, target * fixed)


def _steps(curve: MarginalValueCurve, price: Floats, start: Floats, end: Floats) -> Steps:
    """The breakpoints that lead from `start` to `end`, on lines that cost money."""
    upto = np.minimum(curve.breakpoints, end[:, None])
    rises = np.diff(np.maximum(upto, start[:, None]), prepend=start[:, None]) > 0
    line, point = np.nonzero(rises & (price > 0)[:, None])
    worth = curve.saving[line, point] / price[line]
    order = np.argsort(-worth, kind="stable")
    return line[order], upto[line, point][order], worth[order]


@njit(cache=True, nogil=True)
def _reach(steps: Steps, goods: Goods, start: Floats, gap: Floats) -> tuple[Floats, Floats, Floats]:
    """Take steps until each supplier's `gap` is closed: the quantities, what is left of the gaps, and the savings."""
    (line, upto, worth), (price, pack, smallest, supplier) = steps, goods
    quantity, missing, saved = start.copy(), gap.copy(), np.zeros(len(gap))
    for step, i in enumerate(line):
        if missing[supplier[i]] > _CRUMB:
            enough = np.ceil((quantity[i] + (missing[supplier[i]] - _CRUMB / 2) / price[i]) / pack[i]) * pack[i]
            raised = min(upto[step], max(np.round(enough, 9), smallest[i]))
            money, quantity[i] = (raised - quantity[i]) * price[i], raised
            missing[supplier[i]] -= money
            saved[supplier[i]] += money * worth[step]
    return quantity, missing, saved


@njit(cache=True, nogil=True)
def _spend(line: Ints, upto: Floats, goods: Goods, start: Floats, entry: Floats, money: float) -> tuple[Floats, Bools]:
    """Take as much of each step as `money` allows, once its supplier's `entry` is paid: the quantities, and who was."""
    price, pack, smallest, supplier = goods
    quantity, entered = start.copy(), np.zeros(len(entry), np.bool_)
    for step, i in enumerate(line):
        if not entered[supplier[i]]:
            if entry[supplier[i]] > money + _CRUMB / 2:
                continue
            money -= entry[supplier[i]]
            entered[supplier[i]] = True
        affordable = np.floor((quantity[i] + (money + _CRUMB / 2) / price[i]) / pack[i]) * pack[i]
        raised = min(upto[step], np.round(affordable, 9))
        if raised > quantity[i] and raised >= smallest[i]:
            money -= (raised - quantity[i]) * price[i]
            quantity[i] = raised
    return quantity, entered
