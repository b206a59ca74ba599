"""Plays orders against demand, one period at a time, on numpy arrays or torch tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.inventory.state import DELAY_CHANCES, Quantity, Stock, Terms, sell

Decide = Callable[[int, Quantity, Quantity], Quantity]
_RECENT_SHARE = 0.5  # of the time to a write-off: sales this recent tell what closing stock would still sell


def simulate(
    demand: Sequence[Quantity], on_hand: Quantity, arrivals: Quantity, landing: Sequence[Quantity], decide: Decide
) -> list[tuple[Quantity, Quantity, Quantity]]:
    """The order, the stock left and the sales lost in each period of `demand`. Every quantity is (n,).

    In a period: `decide(t, on_hand, in_transit)` orders, deliveries arrive, demand is met or lost.

    arrivals    (n, P) what was on order at the start, by the period in which it arrives
    landing     for each period, (n, P) or (P,): 1 for the period in which its order arrives, and otherwise 0
    in_transit  (n, P - t), of which column k arrives in k periods
    """
    periods = []
    for t, wanted in enumerate(demand):
        order = decide(t, on_hand, arrivals[:, t:])
        arrivals = arrivals + order[:, None] * landing[t]
        on_hand, lost = sell(on_hand + arrivals[:, t], wanted)
        periods.append((order, on_hand, lost))
    return periods


def lead_times(terms: Terms, periods: int) -> Ints:
    """(n, periods) the whole periods that each period's order takes: drawn where uncertain, and the same every time."""
    draws = np.random.default_rng(0).random((periods, len(terms.lead))).T
    delays = np.take_along_axis(terms.delays, np.searchsorted(DELAY_CHANCES.cumsum()[:-1], draws), axis=1)
    return np.asarray(np.rint(terms.lead[:, None] + delays).clip(0), np.int64)


def landings(lead: Ints, width: int) -> Bools:
    """(T, n, width) for `simulate`, from (n, T) lead times."""
    return np.asarray((lead.T + np.arange(lead.shape[1])[:, None])[..., None] == np.arange(width))


@dataclass(frozen=True)
class Replay:
    """What happened to n series in T periods. Each field is (n, T).

    `scored` leaves out the periods before the first order could arrive, and those whose demand is unknown.
    Holding and shortage cost nothing there. `stock_value` is NaN where there is no unit cost.
    """

    demand: Floats
    ordered: Floats
    left: Floats
    lost: Floats
    scored: Floats
    holding_cost: Floats
    shortage_cost: Floats
    write_off_cost: Floats | float = 0.0
    stock_value: Floats | float = np.nan

    @property
    def cost(self) -> Floats:
        return self.holding_cost + self.shortage_cost + self.write_off_cost


def in_whole_periods(terms: Terms) -> Terms:
    """History comes in period totals, so a replay rounds lead times up, and cycles and delays to the nearest period."""
    lead = np.ceil(terms.lead - 1e-6).clip(0)
    delays = np.maximum(np.rint(terms.delays), -lead[:, None])
    return replace(terms, lead=lead, cycle=np.rint(terms.cycle).clip(1), delays=delays)


def replay(
    demand: Floats, terms: Terms, order: Callable[[int, Stock], Floats], opening: Stock, sellable: Floats | None = None
) -> Replay:
    """Play (n, T) demand, NaN where unknown, asking `order(t, stock)` on each series' order days.

    `terms` are in whole periods, and `opening` has one pipeline column a period. `order` sees each open order as due
    after the usual lead time, or today once that has passed. What it ordered, and is left at the end beyond the
    (n,) `sellable`, is written off at the `write_off_rates`.
    """
    (n, periods), depth = demand.shape, max(int(terms.lead.max(initial=0)), opening.due.shape[1], 1)
    lead, placed, lines = lead_times(terms, periods), np.zeros(demand.shape), np.arange(n)
    arrivals = np.pad(opening.due.astype(float), ((0, 0), (0, periods + depth + lead.max(initial=0))))

    def decide(t: int, on_hand: Floats, in_transit: Floats) -> Floats:
        expected = in_transit[:, :depth]
        if terms.uncertain.any():
            expected = arrivals[:, t : t + depth].copy()
            for age in range(1, min(t, lead.max()) + 1):
                still_open = placed[:, t - age] * (lead[:, t - age] >= age)
                expected[lines, (terms.lead - age).clip(0).astype(int)] += still_open
        placed[:, t] = np.where(t % terms.cycle == 0, order(t, Stock.with_pipeline(on_hand, expected)), 0)
        return placed[:, t]

    wanted = np.nan_to_num(demand)
    played = simulate(list(wanted.T), opening.on_hand, arrivals, list(landings(lead, arrivals.shape[1])), decide)
    ordered, left, lost = np.array(played, float).reshape(-1, 3, n).transpose(1, 2, 0)
    scored = scored_periods(demand, terms)
    holding, shortage = terms.holding[:, None] * scored, terms.shortage[:, None] * scored
    closing = opening.on_hand + opening.due.sum(axis=1) + (ordered - wanted + lost).sum(axis=1)
    unsold = np.zeros(n) if sellable is None else np.clip(closing - sellable, 0, ordered.sum(axis=1))
    write_offs = write_off_rates(terms, scored) * unsold[:, None]
    value = left * terms.unit_cost[:, None]
    return Replay(wanted, ordered, left, lost, scored, holding * left, shortage * lost, write_offs, value)


def scored_periods(demand: Floats, terms: Terms) -> Floats:
    """(n, T) 1 where demand is known and an order could have arrived, and otherwise 0."""
    return np.asarray(~np.isnan(demand) & (np.arange(demand.shape[1]) >= terms.lead[:, None]), float)


def write_off_rates(terms: Terms, scored: Floats) -> Floats:
    """(n, T) what each period bears of the write-off of a unit. A short replay bears only its share."""
    return np.asarray(
        (terms.write_off / np.maximum(scored.sum(axis=1), terms.write_off_after).clip(1))[:, None] * scored
    )


def sellable(history: Floats, terms: Terms) -> Floats:
    """(n,) what would sell before a write-off, at the rate with which the (n, T) demand ends. It favours no policy."""
    recent = np.arange(history.shape[1])[::-1] < (_RECENT_SHARE * terms.write_off_after)[:, None]
    known = recent & ~np.isnan(history)
    rate = np.where(known, history, 0).sum(axis=1) / known.sum(axis=1).clip(1)
    return np.where(known.any(axis=1), rate * terms.write_off_after, np.inf)


def steady_stock(rate: Floats, terms: Terms) -> Stock:
    """An opening that favours no policy: a period's demand on hand, and as much due in each period of the lead time."""
    coming = np.arange(int(terms.lead.max(initial=0))) < terms.lead[:, None]
    each = np.rint(rate).astype(float)
    return Stock.with_pipeline(each, each[:, None] * coming)
