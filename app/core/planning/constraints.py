"""From what a policy wants for some lines to what each may order, by its own limits."""

from dataclasses import dataclass, replace

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.inventory.projection import Projection
from app.core.inventory.state import Stock, sell
from app.core.planning import lot_sizing
from app.core.planning.lot_sizing import TINY, Lots
from app.core.planning.problem import Order, PlanningProblem


@dataclass(frozen=True)
class Decision:
    """How n quantities came about. Every array is (n,).

    wanted    by the policy, with what is owed
    floor     the least that keeps the minimum stock, or meets the reservations of a line that is not stocked
    covering  the most that keeps within the maximum cover, and `sellable` the most that sells before the item ends
    lot       the best lot for all of those, whatever the ceiling of `allowed`
    """

    problem: PlanningProblem
    projection: Projection
    wanted: Floats
    flags: dict[str, Bools]
    floor: Floats
    covering: Floats
    sellable: Floats
    allowed: Lots
    lot: Floats
    quantity: Floats


def projected(problem: PlanningProblem) -> Projection:
    """Of the stock that is free to sell. What is unsold when an item ends is written off then."""
    terms, limits = problem.terms, problem.limits
    free, owed = set_aside(problem.stock, limits.reserved, terms.lead)
    if np.isfinite(limits.ends_in).any():
        lasts = np.maximum(limits.ends_in - terms.lead, terms.cycle)
        terms = replace(terms, write_off_after=np.minimum(terms.write_off_after, lasts))
    return Projection(problem.forecast, free, terms, problem.today, owed, limits.lots(owed).smallest)


def decide(order: Order, problem: PlanningProblem) -> Decision:
    limits, projection = problem.limits, projected(problem)
    wanted, flags = order(projection)
    owed = projection.owed
    wanted = wanted + owed
    floor = np.where(limits.stocked, _floor(projection, limits.min_stock), owed)
    covering = np.where(limits.stocked, _covering(projection, limits.max_cover), 0)
    sellable = _sellable(projection, wanted, limits.ends_in)
    allowed = limits.lots(np.minimum(limits.room(problem.stock.position), sellable))
    # The floor wins over the cover, and the maximum stock over both.
    most = np.maximum(allowed.below(covering), allowed.above(floor))
    allowed = replace(allowed, largest=np.minimum(allowed.largest, most))
    lot = np.maximum(lot_sizing.choose(projection, wanted, allowed), allowed.above(floor))
    quantity = np.where(np.isnan(limits.fixed), np.minimum(lot, allowed.largest), limits.fixed)
    return Decision(problem, projection, wanted, flags, floor, covering, sellable, allowed, lot, quantity)


def set_aside(stock: Stock, reserved: Floats | float, lead: Floats) -> tuple[Stock, Floats]:
    """The stock that is free to sell, and (n,) reservations that only the new order can meet.

    Reservations take what is on hand, and then the earliest deliveries that come no later than the new order.
    """
    on_hand, owed = sell(stock.on_hand, reserved)
    if not owed.any():
        return replace(stock, on_hand=on_hand), owed
    by_date = stock.due_in.argsort(axis=1, kind="stable")
    due, due_in = np.take_along_axis(stock.due, by_date, 1), np.take_along_axis(stock.due_in, by_date, 1)
    early = due * (due_in <= lead[:, None] + TINY)
    taken = np.clip(owed[:, None] - (early.cumsum(axis=1) - early), 0, early)
    return replace(stock, on_hand=on_hand, due=due - taken, due_in=due_in), owed - taken.sum(axis=1)


def _floor(projection: Projection, min_stock: Floats | float) -> Floats:
    if not np.any(min_stock):
        return np.zeros(len(projection))
    steps, unit = projection.timeline, projection.forecast.unit
    later = steps.of_cycle(steps.arriving)[:, 1:].sum(axis=1)
    lacking = min_stock + projection.demand_in_cycle - projection.stock_at_arrival - later
    return np.where(np.greater(min_stock, 0), (np.rint(lacking / unit) * unit).clip(0) + projection.owed, 0)


def _covering(projection: Projection, max_cover: Floats | float) -> Floats:
    """Part of a unit counts as one, or a slow mover could never be stocked."""
    terms, unit, limited = projection.terms, projection.forecast.unit, np.isfinite(max_cover)
    if not limited.any():
        return np.full(len(projection), np.inf)
    cover = np.where(limited, max_cover, 0)
    in_cycle = projection.demand_in_cycle * np.minimum(cover / terms.cycle, 1)
    demand = in_cycle + projection.timeline.afterwards * (cover - terms.cycle).clip(0)
    most = np.ceil((demand - projection.stock_at_arrival) / unit - 0.05).clip(0) * unit + projection.owed
    return np.where(limited, most, np.inf)


def _sellable(projection: Projection, wanted: Floats, ends_in: Floats | float) -> Floats:
    """The most that can be sold before an item is discontinued: this cycle's need, and the demand after it."""
    terms = projection.terms
    remaining = np.maximum(ends_in - terms.lead - terms.cycle, 0)
    rate = np.maximum(np.maximum(projection.timeline.afterwards, projection.demand_in_cycle / terms.cycle), TINY)
    return np.where(ends_in > terms.lead, wanted + rate * remaining, 0)
