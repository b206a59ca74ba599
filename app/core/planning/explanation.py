"""Why each quantity is what it is: the figures behind it, the limit that decided it, and what to look at."""

import numpy as np
from numpy.typing import NDArray

from app.core.arrays import Bools, Floats
from app.core.inventory.state import SOON
from app.core.planning.constraints import Decision
from app.core.planning.excess import excess_stock
from app.core.planning.lot_sizing import TINY

FLAGS = {
    "runs_out_before_arrival": "Stock will probably run out before this order can arrive.",
    "expedite": "An open order is due after it is needed: ask the supplier to bring it forward.",
    "reserved_exceeds_stock": "More is reserved than is on hand.",
    "max_stock_exceeded": "Stock and open orders are already above the maximum stock.",
    "max_stock_too_low": "The maximum stock is less than the demand expected over the lead time and one order cycle.",
    "no_room_for_lot": "Stock is needed, but the smallest lot would pass the maximum stock.",
    "lot_not_worth_it": "Stock is needed, but the smallest lot would cost more than going without for now.",
    "high_stockout_chance": "Even with this order, stock will probably run out before the next one arrives.",
    "excess": "Stock and open orders are more than even high demand would use in a quarter after the next arrival.",
    "will_expire": "A fifth or more of the stock and the orders is expected to expire unsold.",
    "expires_within_cycle": "The shelf life is shorter than the time between orders, so the shelf will stand empty.",
}
HIGH_CHANCE = 0.5
_MUCH_WASTE = 0.2
_TRIMMED = 0.25  # of a cycle's draws. A source that is short of less is meant to be, now and then.


def explain(decision: Decision) -> tuple[NDArray[np.str_], dict[str, Floats], dict[str, Bools]]:
    """Each line's constraint, the figures behind its quantity by name, and names in FLAGS."""
    constraint, working = _constraint(decision), _working(decision)
    return constraint, working, _flags(decision, constraint, working)


def _constraint(decision: Decision) -> NDArray[np.str_]:
    """Rounding to demand's own unit is no constraint. Of the reasons that hold, the first is named."""
    problem, allowed, wanted, quantity = decision.problem, decision.allowed, decision.wanted, decision.quantity
    limits, room = problem.limits, problem.limits.room(problem.stock.position)
    bound = np.abs(quantity - wanted) > np.minimum(problem.forecast.unit, 1) - 1e-6
    capped = (decision.lot > allowed.largest) | (bound & (allowed.above(wanted) > allowed.largest))
    reasons = {
        "fixed": quantity == limits.fixed,
        "status": np.logical_not(limits.stocked) & np.ones_like(bound),
        "discontinued": (limits.ends_in <= problem.terms.lead)
        | (capped & (decision.sellable < np.minimum(room, decision.covering))),
        "max_cover": capped & (np.maximum(decision.covering, decision.floor) < room),
        "max_stock": capped,
        "min_stock": bound & (decision.floor > wanted),
        "min_order": bound & (wanted < allowed.smallest) & (allowed.smallest > allowed.pack),
        "pack_size": bound,
    }
    return np.select(list(reasons.values()), list(reasons), "")


def _working(decision: Decision) -> dict[str, Floats]:
    projection, quantity = decision.projection, decision.quantity
    steps, lost, waits = projection.timeline, projection.paths.lost, projection.terms.backorders
    before, after_expiry = ((lost * when).sum(axis=1) for when in (~steps.in_cycle, steps.in_cycle & ~steps.in_date))
    unmet = projection.shortfall.unmet(quantity) + after_expiry
    # Those who wait for this order are counted once: before its arrival, or if it is too small, at the cycle's end.
    waiting = np.maximum(before, unmet)
    may_trim = ~np.isnan(projection.terms.safety_stock) & np.isnan(projection.terms.service_level)
    chance = projection.stockout_chance(quantity + _TRIMMED * projection.demand_in_cycle * may_trim)
    return {
        "demand_until_arrival": projection.demand_until_arrival,
        "demand_after_arrival": projection.demand_in_cycle,
        "stock_at_arrival": projection.stock_at_arrival,
        "unconstrained_quantity": decision.wanted,
        "stockout_chance": np.maximum(chance, 1 - np.exp(-after_expiry / projection.forecast.unit)),
        "expected_lost_sales": (before + unmet) * ~waits,
        "expected_backorders": waiting * waits,
        "expected_waste": projection.expected_waste(quantity),
        "excess_stock": excess_stock(decision, projection.forecast.calendar),
    }


def _flags(decision: Decision, constraint: NDArray[np.str_], working: dict[str, Floats]) -> dict[str, Bools]:
    stock, limits, steps = decision.problem.stock, decision.problem.limits, decision.projection.timeline
    room, nothing = limits.room(stock.position), decision.quantity == 0
    terms, unit = decision.problem.terms, decision.problem.forecast.unit
    return {
        **decision.flags,
        **{name: raised & limits.stocked for name, raised in _supply_flags(decision).items()},
        "high_stockout_chance": (working["stockout_chance"] > HIGH_CHANCE) & limits.stocked & (constraint != "fixed"),
        "reserved_exceeds_stock": np.less(stock.on_hand.clip(0), limits.reserved),
        "excess": working["excess_stock"] > 0,
        "will_expire": working["expected_waste"]
        >= np.maximum(_MUCH_WASTE * (stock.position + decision.quantity), unit),
        "expires_within_cycle": terms.shelf_life < terms.cycle - SOON,
        "max_stock_exceeded": room < -TINY,
        "max_stock_too_low": limits.max_stock < steps.mean.sum(axis=1) - 1e-6,
        "no_room_for_lot": nothing & (constraint == "max_stock") & (room >= -TINY),
        "lot_not_worth_it": nothing & np.isin(constraint, ["min_order", "pack_size"]),
    }


def _supply_flags(decision: Decision) -> dict[str, Bools]:
    projection, wanted = decision.projection, decision.wanted
    steps, stock, unit = projection.timeline, projection.stock, projection.forecast.unit
    lost, demand = (values.cumsum(axis=1) - values for values in (projection.paths.lost, steps.mean))
    comes_after_losses = (steps.arriving > 0) & (lost >= np.maximum(unit[:, None], demand / 4))
    comes_after_order = (stock.due > 0) & (stock.due_in > projection.terms.lead[:, None] + 1e-6)
    return {
        "runs_out_before_arrival": projection.paths.early_stockout > 0.5,
        "expedite": comes_after_losses.any(axis=1) | (comes_after_order.any(axis=1) & (wanted >= unit / 2)),
    }
