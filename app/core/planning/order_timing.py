"""Whether a supplier with an order cost is ordered from today: an (s, S) policy's reorder point, for all its lines.

An order is placed when no wait is cheaper by the period than the order is over the time that it lasts, its own cost
included. For one line with backorders, that is Zheng and Federgruen's condition for the best reorder point.
"""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.inventory.state import SOON
from app.core.planning.allocation import Budget
from app.core.planning.constraints import Decision
from app.core.planning.lot_sizing import TINY, long_run_cost
from app.core.planning.order_intervals import Intervals

_OVERLAP = 0.6  # the share of the lead time over which a stockout is one and the same, as in the newsvendor policy
_WAITS = np.linspace(0, 1, 9)  # the waits that are tried, as shares of the order's cycle


@dataclass(frozen=True)
class Urgency:
    """What n lines would suffer in their own next cycle if they were not ordered. Every field is (n,).

    unmet    the demand that stock would not have met by its end
    cost     of that, by the period
    breach   the same for the units under the minimum stock or reserved, each of which counts as a shortage
    risk     the chance of a stockout over the one that a service level allows, or NaN for a line with none
    """

    unmet: Floats
    cost: Floats
    breach: Floats
    risk: Floats


def urgency(decision: Decision) -> Urgency:
    """Of a decision for the lines' own cycles. A line that would order nothing anyway breaks no promise by waiting."""
    projection, quantity = decision.projection, decision.quantity
    risk = projection.stockout_chance(0 * quantity) / (1 - projection.terms.service_level)
    unmet = projection.shortfall.unmet(0 * quantity)
    dearness = projection.terms.shortage / np.where(projection.terms.backorders, 1, projection.terms.cycle)
    breach = np.minimum(decision.floor, quantity) * dearness
    return Urgency(unmet, unmet * dearness, breach, np.where(quantity > 0, risk, np.minimum(risk, 1)))


def promised(lines: Urgency, budget: Budget) -> Bools:
    """(S,) where waiting would leave the lines that have a service level under it, on average."""
    return budget.by_supplier(np.nan_to_num(lines.risk - 1)) > 0


def might_pay(lines: Urgency, budget: Budget, intervals: Intervals) -> Bools:
    """(S,) a quick first test. Putting orders off by a period saves at least their cost by the period."""
    return budget.by_supplier(lines.cost + lines.breach) > budget.order_cost / intervals.interval / 2


def pays(saved: Floats, lines: Urgency, budget: Budget, intervals: Intervals) -> Bools:
    """(S,) from the lines' `savings`."""
    over_waits = [budget.by_supplier(each + lines.breach) for each in saved.T]
    return np.asarray(np.min(over_waits, axis=0) > budget.order_cost / intervals.interval)


def savings(decision: Decision, own: Floats, unmet: Floats, turnover: Floats) -> Floats:
    """(n, W) by how much each wait costs more by the period than the order does. The last wait is its whole cycle.

    The decision is for the longer cycles. `unmet` is from the `Urgency` of the `own` ones, whose start it knows better.
    """
    projection, quantity = decision.projection, decision.quantity
    terms, steps, shortfall = projection.terms, projection.timeline, projection.shortfall
    length, demand = steps.of_cycle(steps.length), steps.of_cycle(steps.mean).cumsum(axis=1)
    ends, backorders = length.cumsum(axis=1), terms.backorders[:, None]
    waits = np.minimum(np.ceil(_WAITS * (terms.cycle / own)[:, None] - TINY).clip(1) * own[:, None], ends[:, -1:])
    step = (ends[:, None] < waits[..., None] - 10 * SOON).sum(axis=2)
    # Total demand overstates lost sales: some are lost before the order comes, and no order would save them.
    counted = terms.cycle / (terms.cycle + _OVERLAP * terms.lead * (projection.by_totals & ~terms.backorders))

    def rate_of_waiting(short: Floats) -> Floats:
        """Stock on hand is held whether or not more is ordered, but it counts that there is less of it later on."""
        shortage = np.where(backorders, (short * length).cumsum(axis=1), short)
        not_held = ((demand - short) * length).cumsum(axis=1) * turnover[:, None]
        cost = (terms.shortage * counted)[:, None] * shortage - terms.holding[:, None] * not_held
        return np.asarray(np.take_along_axis(cost / ends, step, axis=1))

    short = np.einsum("ncs,ns->nc", shortfall.short.clip(0), shortfall.chances)
    overstated = (1 - counted) * terms.shortage * (short[:, -1] - shortfall.unmet(quantity))
    ordering = rate_of_waiting(short)[:, -1] - (_saved_in_cycle(decision) - overstated) / terms.cycle

    # Shortages go on at the first cycle's rate at least. One that ends within a step is not charged for the rest of it.
    first_end, first_demand = (np.take_along_axis(values, step[:, :1], axis=1) for values in (ends, demand))
    growth = demand / (first_demand * own[:, None] / first_end).clip(TINY)
    at_least = unmet[:, None] * np.where(backorders, growth >= 1, growth)
    waiting = rate_of_waiting(np.maximum(short, at_least))
    waiting[:, 0] = np.where(first_end[:, 0] > own + 10 * SOON, rate_of_waiting(at_least)[:, 0], waiting[:, 0])
    return np.asarray(waiting - ordering[:, None])


def _saved_in_cycle(decision: Decision) -> Floats:
    """(n,) by the order, against none. A lot that is larger than was wanted is judged over all the cycles it lasts."""
    projection, quantity = decision.projection, decision.quantity
    nothing, ordered = projection.cost(np.column_stack([0 * quantity, quantity])).T
    if (lasts := quantity > decision.wanted + projection.forecast.unit).any():
        ordered = np.where(lasts, long_run_cost(projection, quantity, 0 * quantity), ordered)
    return np.asarray(nothing - ordered)
