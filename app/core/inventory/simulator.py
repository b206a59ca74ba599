"""Plays orders against demand, one period at a time, on numpy arrays or torch tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from app.core.arrays import Floats
from app.core.inventory.state import Quantity, Stock, Terms, sell

Decide = Callable[[int, Quantity, list[Quantity]], Quantity]


def simulate(
    demand: Sequence[Quantity], on_hand: Quantity, in_transit: Sequence[Quantity], lead: Quantity, decide: Decide
) -> list[tuple[Quantity, Quantity, Quantity]]:
    """The order, the stock left and the sales lost in each period of `demand`. Every quantity is (n,).

    In a period: `decide(t, on_hand, in_transit)` orders, deliveries arrive, demand is met or lost.
    `in_transit[k]` arrives in k periods, and an order in `lead` whole periods, at most `len(in_transit)`.
    """
    periods, pipeline = [], list(in_transit)
    for t, wanted in enumerate(demand):
        order = decide(t, on_hand, pipeline)
        arriving, *pipeline = (due + order * (lead == k) for k, due in enumerate([*pipeline, 0]))
        on_hand, lost = sell(on_hand + arriving, wanted)
        periods.append((order, on_hand, lost))
    return periods


@dataclass(frozen=True)
class Replay:
    """What happened to n series in T periods. Each field is (n, T).

    `scored` leaves out the periods before the first order could arrive, and those whose demand is unknown.
    The costs are zero there.
    """

    demand: Floats
    ordered: Floats
    left: Floats
    lost: Floats
    scored: Floats
    holding_cost: Floats
    shortage_cost: Floats

    @property
    def cost(self) -> Floats:
        return self.holding_cost + self.shortage_cost


def in_whole_periods(terms: Terms) -> Terms:
    """History comes in period totals, so a replay rounds lead times up, and cycles to the nearest period."""
    return replace(terms, lead=np.ceil(terms.lead - 1e-6).clip(0), cycle=np.rint(terms.cycle).clip(1))


def replay(demand: Floats, terms: Terms, order: Callable[[int, Stock], Floats], opening: Stock) -> Replay:
    """Play (n, T) demand, NaN where unknown, asking `order(t, stock)` on each series' order days.

    `terms` are in whole periods, and `opening` has one pipeline column a period.
    """
    depth = max(int(terms.lead.max(initial=0)), opening.due.shape[1], 1)
    pipeline = np.pad(opening.due, ((0, 0), (0, depth - opening.due.shape[1])))

    def decide(t: int, on_hand: Floats, in_transit: list[Floats]) -> Floats:
        return np.where(t % terms.cycle == 0, order(t, Stock.with_pipeline(on_hand, np.stack(in_transit, axis=1))), 0)

    periods = simulate(list(np.nan_to_num(demand).T), opening.on_hand, list(pipeline.T), terms.lead, decide)
    ordered, left, lost = np.array(periods, float).reshape(-1, 3, len(demand)).transpose(1, 2, 0)
    scored = (~np.isnan(demand) & (np.arange(demand.shape[1]) >= terms.lead[:, None])).astype(float)
    holding, shortage = terms.holding[:, None] * scored, terms.shortage[:, None] * scored
    return Replay(np.nan_to_num(demand), ordered, left, lost, scored, holding * left, shortage * lost)


def steady_stock(rate: Floats, terms: Terms) -> Stock:
    """An opening that favours no policy: a period's demand on hand, and as much due in each period of the lead time."""
    coming = np.arange(int(terms.lead.max(initial=0))) < terms.lead[:, None]
    each = np.rint(rate).astype(float)
    return Stock.with_pipeline(each, each[:, None] * coming)
