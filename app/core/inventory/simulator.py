"""Plays orders against demand, one period at a time, on numpy arrays or torch tensors."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.inventory.state import DELAY_CHANCES, SOON, Quantity, Stock, Terms, sell

Decide = Callable[[int, Quantity, Quantity, Quantity], Quantity]
_RECENT_SHARE = 0.5  # of the time to a write-off: sales this recent tell what closing stock would still sell
_DATED = 64  # periods ahead within which a policy is shown when its stock expires


@dataclass(frozen=True)
class Dynamics:
    """What moves stock besides deliveries and sales. By default nothing does, and unmet demand is lost.

    backorders  (n,) 1 where customers wait, and otherwise 0
    lasting     (n, W) of the opening stock, how much could still be sold after each period. W is above T.
    keeps       (n, W) 1 where a delivery could still be sold after that many periods and one more, and otherwise 0
    shipped     from (n,) orders to the (n,) that they take out of each source
    """

    backorders: Quantity = None
    lasting: Quantity = None
    keeps: Quantity = None
    shipped: Callable[[Quantity], Quantity] | None = None

    @classmethod
    def of(cls, terms: Terms, opening: Stock, periods: int, convert: Callable[[Floats], Quantity]) -> "Dynamics":
        """For so many periods on terms in whole periods. `convert` makes each array a tensor, or leaves it."""
        dynamics = cls(convert(terms.backorders.astype(float)) if terms.backorders.any() else None)
        if not terms.perishable.any():
            return dynamics
        ends = np.arange(periods + _dated(terms)) + 1.0
        lasting, keeps = opening.lasting(ends, terms.shelf_life), (terms.shelf_life[:, None] > ends).astype(float)
        return replace(dynamics, lasting=convert(lasting), keeps=convert(keeps))


class Period(NamedTuple):
    """`unmet` is the sales lost in the period, or with backorders all that customers wait for when it ends."""

    order: Quantity
    received: Quantity
    left: Quantity
    unmet: Quantity
    expired: Quantity


def simulate(
    demand: Iterable[Quantity],
    on_hand: Quantity,
    arrivals: Quantity,
    landing: Iterable[Quantity],
    decide: Decide,
    dynamics: Dynamics | None = None,
) -> list[Period]:
    """Each period of `demand`. Every quantity is (n,).

    In a period: `decide(t, on_hand, in_transit, lasting)` orders, deliveries arrive, transfers leave, demand is met
    from the oldest stock, and what is past its shelf life expires.

    arrivals    (n, P) what was on order at the start, by the period in which it arrives
    landing     for each period, (n, P) or (P,): 1 for the period in which its order arrives, and otherwise 0
    in_transit  (n, P - t), of which column k arrives in k periods
    lasting     (n, W - t), or None: at most column k of what is on hand can be sold after k + 1 periods
    """
    dynamics = dynamics or Dynamics()
    periods, lasting = [], dynamics.lasting
    for t, (wanted, lands) in enumerate(zip(demand, landing, strict=False)):
        order = decide(t, on_hand, arrivals[:, t:], lasting)
        arrivals = arrivals + order[:, None] * lands
        received = arrivals[:, t] + 0  # a copy, so that this period's arrivals are not kept whole
        arriving = received if dynamics.shipped is None else received - dynamics.shipped(order)
        keeps = None
        if lasting is not None:
            lasting = lasting + received[:, None] * dynamics.keeps[:, : lasting.shape[1]]
            keeps, lasting = lasting[:, 0], lasting[:, 1:]
        on_hand, left, unmet, expired = step(on_hand, arriving, wanted, keeps, dynamics.backorders)
        periods.append(Period(order, received, left, unmet, expired))
    return periods


def step(
    on_hand: Quantity, arriving: Quantity, wanted: Quantity, lasting: Quantity, backorders: Quantity
) -> tuple[Quantity, Quantity, Quantity, Quantity]:
    """One period: the next `on_hand`, and a Period's `left`, `unmet` and `expired`.

    `lasting` is the most that can still be sold afterwards. It and `backorders` may be None.
    """
    left, unmet = sell(on_hand + arriving, wanted)
    expired = 0 * wanted if lasting is None else sell(left, lasting)[0]
    left = left if lasting is None else left - expired
    return left if backorders is None else left - unmet * backorders, left, unmet, expired


def shipped(source: Ints, quantity: Floats) -> Floats:
    """(n,) what the (n,) orders take out of each line. `source` is the line that supplies each, or -1."""
    return np.bincount(source + 1, quantity, len(source) + 1)[1:].astype(float)


def aged(stock: Stock, lasting: Floats | None, terms: Terms) -> Stock:
    """The stock with the batches that the `lasting` of `simulate` stands for."""
    if lasting is None:
        return stock
    on_hand = stock.on_hand.clip(0)[:, None]
    batches = -np.diff(np.minimum(lasting[:, : _dated(terms)], on_hand), prepend=on_hand)
    return replace(stock, batches=batches, expires_in=np.broadcast_to(np.arange(batches.shape[1]) + 1.0, batches.shape))


def _dated(terms: Terms) -> int:
    return int(min(terms.shelf_life[terms.perishable].max(), _DATED))


def lead_times(terms: Terms, periods: int) -> Ints:
    """(n, periods) the whole periods that each period's order takes: drawn where uncertain, and the same every time."""
    draws = np.random.default_rng(0).random((periods, len(terms.lead))).T
    delays = np.take_along_axis(terms.delays, np.searchsorted(DELAY_CHANCES.cumsum()[:-1], draws), axis=1)
    return np.asarray(np.rint(terms.lead[:, None] + delays).clip(0), np.int64)


def landings(lead: Ints, width: int) -> Iterator[Bools]:
    """(n, width) for each period of `simulate`, from (n, T) lead times."""
    return ((each + t)[:, None] == np.arange(width) for t, each in enumerate(lead.T))


@dataclass(frozen=True)
class Replay:
    """What happened to n series in T periods. Each field is (n, T).

    `lost` is the demand that stock did not meet in its period, which with backorders is served later.
    `scored` leaves out the periods before the first order could arrive, and those whose demand is unknown.
    Holding, shortage and waste cost nothing there. `stock_value` is NaN where there is no unit cost.
    `source` is (n,), as in `shipped`.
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
    received: Floats | float = 0.0
    expired: Floats | float = 0.0
    waste_cost: Floats | float = 0.0
    order_cost: Floats | float = 0.0
    source: Ints | None = None

    @property
    def cost(self) -> Floats:
        return self.holding_cost + self.shortage_cost + self.write_off_cost + self.waste_cost + self.order_cost


def in_whole_periods(terms: Terms) -> Terms:
    """History comes in period totals, so a replay rounds lead times up, and other times to the nearest period."""
    lead = np.ceil(terms.lead - SOON).clip(0)
    delays = np.maximum(np.rint(terms.delays), -lead[:, None])
    cycle, shelf_life = np.rint(terms.cycle).clip(1), np.rint(terms.shelf_life).clip(1)
    return replace(terms, lead=lead, cycle=cycle, delays=delays, shelf_life=shelf_life)


def replay(
    demand: Floats,
    terms: Terms,
    order: Callable[[int, Stock], Floats],
    opening: Stock,
    sellable: Floats | None = None,
    source: Ints | None = None,
) -> Replay:
    """Play (n, T) demand, NaN where unknown, asking `order(t, stock)` on each series' order days.

    `terms` are in whole periods, and `opening` has one pipeline column a period. `order` sees each open order as due
    after the usual lead time, or today once that has passed. What it ordered, and is left at the end beyond the
    (n,) `sellable`, is written off at the `write_off_rates`. `source` is as in `shipped`.
    """
    (n, periods), depth = demand.shape, max(int(terms.lead.max(initial=0)), opening.due.shape[1], 1)
    lead, placed, lines = lead_times(terms, periods), np.zeros(demand.shape), np.arange(n)
    arrivals = np.pad(opening.due.astype(float), ((0, 0), (0, periods + depth + lead.max(initial=0))))

    def decide(t: int, on_hand: Floats, in_transit: Floats, lasting: Floats | None) -> Floats:
        expected = in_transit[:, :depth]
        if terms.uncertain.any():
            expected = arrivals[:, t : t + depth].copy()
            for age in range(1, min(t, lead.max()) + 1):
                still_open = placed[:, t - age] * (lead[:, t - age] >= age)
                expected[lines, (terms.lead - age).clip(0).astype(int)] += still_open
        stock = aged(Stock.with_pipeline(on_hand, expected), lasting, terms)
        quantity = np.where(t % terms.cycle == 0, order(t, stock), 0)
        if source is not None:
            quantity = within_stock(source, quantity, on_hand + in_transit[:, 0] + quantity * (lead[:, t] == 0))
        placed[:, t] = quantity
        return placed[:, t]

    wanted, dynamics = np.nan_to_num(demand), Dynamics.of(terms, opening, periods, np.asarray)
    dynamics = replace(dynamics, shipped=None if source is None else partial(shipped, source))
    played = simulate(wanted.T, opening.on_hand, arrivals, landings(lead, arrivals.shape[1]), decide, dynamics)
    ordered, received, left, unmet, expired = np.array(played, float).reshape(periods, 5, n).transpose(1, 2, 0)
    scored = scored_periods(demand, terms)
    holding, shortage, waste = (cost[:, None] * scored for cost in (terms.holding, terms.shortage, terms.waste))
    on_hand = (left - unmet * terms.backorders[:, None])[:, -1] if periods else opening.on_hand
    closing = on_hand + opening.due.sum(axis=1) + (ordered - received).sum(axis=1)
    unsold = np.zeros(n) if sellable is None else np.clip(closing - sellable, 0, ordered.sum(axis=1))
    costs = holding * left, shortage * unmet, write_off_rates(terms, scored) * unsold[:, None]
    lost, value = np.minimum(unmet, wanted), left * terms.unit_cost[:, None]
    return Replay(wanted, ordered, left, lost, scored, *costs, value, received, expired, waste * expired, 0.0, source)


def within_stock(source: Ints, quantity: Floats, available: Floats) -> Floats:
    """Transfers that counted on a delivery which turns out late shrink to what their source has."""
    asked = shipped(source, quantity)
    share = np.where(asked > available + 1e-9, available.clip(0) / asked.clip(1e-9), 1)
    return np.where(source >= 0, quantity * share[source], quantity)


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
