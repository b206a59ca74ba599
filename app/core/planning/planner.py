"""From forecasts and stock to quantities that can be ordered, with the working behind each."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.core.arrays import Bools, Floats, Ints, Rows
from app.core.chunks import Runner, chunks, in_turn
from app.core.forecasting.forecast import Forecast
from app.core.inventory.projection import Projection, project
from app.core.inventory.state import Stock, Terms, sell
from app.core.planning import allocation, lot_sizing
from app.core.planning.allocation import Budget, MarginalValueCurve
from app.core.planning.lot_sizing import TINY, Lots

FLAGS = {
    "runs_out_before_arrival": "Stock will probably run out before this order can arrive.",
    "expedite": "An open order is due after it is needed: ask the supplier to bring it forward.",
    "reserved_exceeds_stock": "More is reserved than is on hand.",
    "max_stock_exceeded": "Stock and open orders are already above the maximum stock.",
    "max_stock_too_low": "The maximum stock is less than the demand expected over the lead time and one order cycle.",
    "no_room_for_lot": "Stock is needed, but the smallest lot would pass the maximum stock.",
    "lot_not_worth_it": "Stock is needed, but the smallest lot would cost more than going without for now.",
}
_STEPS_PER_PIECE = 2048  # lines times the periods in their cycle, which is what a projection's memory grows with

Order = Callable[[Projection], tuple[Floats, dict[str, Bools]]]
Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Limits:
    """What constrains each of n lines on its own. Every field is (n,), or one number for all.

    max_stock  caps on hand plus all open orders plus this order
    reserved   promised to customers, and so not there for the forecast demand
    ends_in    periods until the item is no longer sold
    fixed      a quantity that is ordered whatever else holds, or NaN
    """

    min_order: Floats | float = 0.0
    pack_size: Floats | float = 1.0
    max_stock: Floats | float = np.inf
    reserved: Floats | float = 0.0
    ends_in: Floats | float = np.inf
    fixed: Floats | float = np.nan

    def take(self, rows: Rows) -> "Limits":
        values = (getattr(self, column.name) for column in fields(self))
        return Limits(*(value[rows] if np.ndim(value) else value for value in values))


@dataclass(frozen=True)
class PlanningProblem:
    """All that decides n orders. `today` is their morning, in periods after the start of the forecast."""

    forecast: Forecast
    stock: Stock
    terms: Terms
    limits: Limits = Limits()
    today: float = 0.0
    budget: Budget | None = None

    def take(self, rows: Rows) -> "PlanningProblem":
        parts = (self.forecast.take(rows), self.stock.take(rows), self.terms.take(rows), self.limits.take(rows))
        return PlanningProblem(*parts, self.today, self.budget.take(rows) if self.budget else None)


@dataclass(frozen=True)
class Plan:
    """The answer for n lines. Every array is (n,).

    constraint  the limit that decided the quantity, or "" for none
    working     the figures behind it, by name
    flags       names in FLAGS, allocation.FLAGS and policies.FLAGS
    """

    quantity: Floats
    constraint: NDArray[np.str_]
    working: dict[str, Floats]
    flags: dict[str, Bools]


def plan(order: Order, problem: PlanningProblem, run: Runner = in_turn) -> Plan:
    """Order for one line or more by a policy, such as `Model.order`. Only a budget makes one depend on another."""
    pieces = _pieces(problem.terms)
    decided = zip(*run(partial(_plan_piece, order), (problem.take(rows) for rows in pieces)), strict=True)
    working, flags, curve = (_join(parts, pieces) for parts in decided)
    quantity, constraint = working.pop("quantity"), working.pop("constraint")
    if problem.budget is None:
        return Plan(quantity, constraint, working, flags)

    fixed = np.broadcast_to(~np.isnan(problem.limits.fixed), quantity.shape)
    promised = ~np.isnan(problem.terms.service_level)
    final, shared = allocation.allocate(quantity, fixed, promised, MarginalValueCurve(**curve), problem.budget)
    if len(moved := np.flatnonzero(final != quantity)):
        settled = replace(problem, limits=replace(problem.limits, fixed=final), budget=None).take(moved)
        for name, values in plan(order, settled, run).working.items():
            working[name][moved] = values
    flags["lot_not_worth_it"] &= final == 0
    constraint = np.select([shared["cut_by_budget"], final != quantity], ["budget", "supplier_minimum"], constraint)
    return Plan(final, constraint, working, flags | shared)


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
    return Stock(on_hand, due - taken, due_in), owed - taken.sum(axis=1)


def _pieces(terms: Terms) -> list[Ints]:
    """Lines of like timing go together, so that one long lead time or cycle does not slow the rest."""
    periods = np.ceil(terms.cycle).clip(1)
    pieces: list[Ints] = []
    for length in np.unique(periods):
        rows = np.flatnonzero(periods == length)
        rows = rows[terms.lead[rows].argsort(kind="stable")]
        pieces += [rows[part] for part in chunks(len(rows), max(_STEPS_PER_PIECE // int(length), 1))]
    return pieces


def _join(parts: tuple[Columns, ...], pieces: list[Ints]) -> Columns:
    """The pieces' columns, back in the order of the lines. A flag that a piece leaves out is not raised there."""
    back, names = np.concatenate(pieces).argsort(), {name: None for part in parts for name in part}
    unraised = [np.zeros(len(rows), bool) for rows in pieces]
    return {
        name: np.concatenate([part.get(name, none) for part, none in zip(parts, unraised, strict=True)])[back]
        for name in names
    }


def _plan_piece(order: Order, problem: PlanningProblem) -> tuple[Columns, Columns, Columns]:
    """The quantities with their working, the flags, and the fields of a MarginalValueCurve if there is a budget."""
    terms, limits = problem.terms, problem.limits
    free, owed = set_aside(problem.stock, limits.reserved, terms.lead)
    projection = project(problem.forecast, free, terms, problem.today)
    wanted, flags = order(projection)
    if owed.any():
        wanted, projection = wanted + owed, replace(projection, short=projection.short + owed[:, None, None])

    room = limits.max_stock - problem.stock.on_hand - problem.stock.due.sum(axis=1)
    ceiling = np.minimum(room, sellable := _sellable(projection, wanted, limits.ends_in))
    allowed = Lots.within(limits.min_order, limits.pack_size, ceiling)
    lot = lot_sizing.choose(projection, wanted, allowed)
    quantity = np.where(np.isnan(limits.fixed), np.minimum(lot, allowed.largest), limits.fixed)

    # Rounding to demand's own unit is no constraint. Of the reasons that hold, the first is named.
    bound = np.abs(quantity - wanted) > np.minimum(problem.forecast.unit, 1) - 1e-6
    capped = (lot > allowed.largest) | (bound & (allowed.above(wanted) > allowed.largest))
    reasons = {
        "fixed": quantity == limits.fixed,
        "discontinued": (limits.ends_in <= terms.lead) | (capped & (sellable < room)),
        "max_stock": capped,
        "min_order": bound & (wanted < allowed.smallest) & (allowed.smallest > allowed.pack),
        "pack_size": bound,
    }
    constraint = np.select(list(reasons.values()), list(reasons), "")
    flags = {
        **flags,
        **_supply_flags(projection, wanted),
        "reserved_exceeds_stock": np.less(problem.stock.on_hand, limits.reserved),
        "max_stock_exceeded": room < -TINY,
        "max_stock_too_low": limits.max_stock < projection.timeline.mean.sum(axis=1) - 1e-6,
        "no_room_for_lot": (quantity == 0) & (constraint == "max_stock") & (room >= -TINY),
        "lot_not_worth_it": (quantity == 0) & np.isin(constraint, ["min_order", "pack_size"]),
    }
    curve = vars(allocation.marginal_values(projection, quantity, allowed, problem.budget)) if problem.budget else {}
    return {"quantity": quantity, "constraint": constraint} | _working(projection, wanted, quantity), flags, curve


def _sellable(projection: Projection, wanted: Floats, ends_in: Floats | float) -> Floats:
    """The most that can be sold before an item is discontinued: this cycle's need, and the demand after it."""
    terms = projection.terms
    remaining = np.maximum(ends_in - terms.lead - terms.cycle, 0)
    rate = np.maximum(np.maximum(projection.timeline.afterwards, projection.demand_in_cycle / terms.cycle), TINY)
    return np.where(ends_in > terms.lead, wanted + rate * remaining, 0)


def _supply_flags(projection: Projection, wanted: Floats) -> dict[str, Bools]:
    steps, stock, unit = projection.timeline, projection.stock, projection.forecast.unit
    lost, demand = (values.cumsum(axis=1) - values for values in (projection.lost, steps.mean))
    comes_after_losses = (steps.arriving > 0) & (lost >= np.maximum(unit[:, None], demand / 4))
    comes_after_order = (stock.due > 0) & (stock.due_in > projection.terms.lead[:, None] + 1e-6)
    return {
        "runs_out_before_arrival": projection.early_stockout > 0.5,
        "expedite": comes_after_losses.any(axis=1) | (comes_after_order.any(axis=1) & (wanted >= unit / 2)),
    }


def _working(projection: Projection, wanted: Floats, quantity: Floats) -> dict[str, Floats]:
    lost_before = (projection.lost * ~projection.timeline.in_cycle).sum(axis=1)
    return {
        "demand_until_arrival": projection.demand_until_arrival,
        "demand_after_arrival": projection.demand_in_cycle,
        "stock_at_arrival": projection.stock_at_arrival,
        "unconstrained_quantity": wanted,
        "stockout_chance": projection.stockout_chance(quantity),
        "expected_lost_sales": lost_before + projection.outcome(quantity[:, None])[1][:, 0],
    }
