"""A business's stock from period to period, and its accounts."""

import copy
from collections.abc import Callable
from typing import Self

import numpy as np
import pandas as pd

from benchmarks.games.businesses import Business
from benchmarks.games.erp import Json
from benchmarks.games.history import KEYS, Array
from benchmarks.service import Refused


class Stock:
    """In a period: orders are placed, deliveries arrive, transfers leave, demand is met or lost, old units expire.

    placed    (n, T) the order of each period
    lands     (n, T) the period in which that order arrives
    arrivals  (n, any) the units that arrive in each period
    """

    def __init__(self, business: Business) -> None:
        n, periods = business.late.shape
        self.business, self.terms = business, business.terms
        self.on_hand: Array = np.zeros(n)
        self.on_order: Array = np.zeros(n)
        self.placed = np.zeros((n, periods))
        self.lands = np.arange(periods) + self.terms.lead[:, None] + business.late
        self.arrivals = np.zeros((n, self.lands.max() + 1))

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.placed, twin.arrivals = self.placed.copy(), self.arrivals.copy()
        return twin

    def by_source(self, values: Array) -> Array:
        """(n,) for each row, the sum of these values over the rows that it supplies."""
        supplied = self.terms.source >= 0
        return np.bincount(self.terms.source[supplied], values[supplied], len(values))

    def step(self, t: int, quantity: Array) -> tuple[Array, Array, Array]:
        """The units that were available, lost and expired."""
        life, demand = self.terms.life, self.business.history.demand[:, t]
        self.placed[:, t] = quantity
        self.arrivals[np.arange(len(quantity)), self.lands[:, t]] += quantity
        self.on_order = self.on_order + quantity - self.arrivals[:, t]
        available = self.on_hand + self.arrivals[:, t] - self.by_source(quantity)
        if (available < -1e-6).any():
            raise Refused("/orders: transfers exceed what their source has")
        left = np.maximum(available - demand, 0)
        keeps = sum(self.arrivals[:, t - age] * (age + 1 < life) for age in range(min(life.max(), t + 1)))
        self.on_hand = np.where(life > 0, np.minimum(left, keeps), left)
        return available, np.maximum(demand - available, 0), left - self.on_hand

    def item(self, row: int, t: int) -> Json:
        """A series' stock on the morning of t, as /orders takes it. A late order keeps its date until it lands."""
        day, life = self.business.day, self.terms.life[row]
        placed = np.flatnonzero((self.placed[row, :t] > 0) & (self.lands[row, :t] >= t))
        due = np.where(self.lands[row, placed] == t, t, placed + self.terms.lead[row])
        orders = [
            {"quantity": self.placed[row, then], "order_date": day(then), "due_date": day(expected)}
            for then, expected in zip(placed.tolist(), due.tolist(), strict=True)
        ]
        batches, rest = [], self.on_hand[row]
        for came in range(t - 1, t - life, -1):
            if (part := min(rest, self.arrivals[row, came])) > 0:
                batches.append({"quantity": part, "expiry_date": day(came + life - 1)})
                rest -= part
        return {"on_hand": self.on_hand[row], "open_orders": orders} | ({"batches": batches} if life else {})

    def receipts(self, since: int, until: int) -> pd.DataFrame:
        """What arrived in those periods, as POST /receipts takes it."""
        rows, placed = np.nonzero((self.placed > 0) & (self.lands >= since) & (self.lands < until))
        items, day = self.business.history.items.iloc[rows], self.business.day
        return items[["supplier", *KEYS]].assign(
            reference=[f"{supplier}/{t}" for supplier, t in zip(items["supplier"], placed, strict=True)],
            order_date=[day(t) for t in placed.tolist()],
            received_date=[day(t) for t in self.lands[rows, placed]],
            quantity=self.placed[rows, placed],
        )


Rule = Callable[[int, Stock], Array]  # from a period and that morning's stock to its orders


def play(
    stock: Stock, rule: Rule, start: int, stop: int, report: Callable[[int, Array], None] | None = None
) -> pd.DataFrame:
    """A row of money for each series. `report` is told, after each period, what there was to sell."""
    business, terms = stock.business, stock.terms
    holding, lost_margin, waste, margin, stock_value = money = np.zeros((5, len(terms.cost)))
    for t in range(start, stop):
        available, lost, expired = stock.step(t, np.where(t % terms.cycle == 0, rule(t, stock), 0))
        scored = t >= start + business.settle
        holding += scored * terms.holding * stock.on_hand
        lost_margin += scored * terms.shortage * lost
        waste += scored * terms.cost * expired
        margin += scored * terms.shortage * business.history.demand[:, t]
        stock_value += terms.cost * stock.on_hand / (stop - start)
        if report:
            report(t, available)
    if business.tail:
        unsold = stock.on_hand + stock.on_order - business.history.demand[:, stop : stop + business.tail].sum(axis=1)
        waste += terms.cost * unsold.clip(0, stock.placed[:, start:].sum(axis=1))
    columns = ["holding", "lost_margin", "waste", "margin", "stock_value"]
    return pd.DataFrame(money.T, columns=columns).assign(cost=holding + lost_margin + waste)


def summary(money: pd.DataFrame) -> Json:
    """`fill` weighs units by their margin. `profit_share` is of what perfect foresight would earn."""
    total = money.sum()
    shares = {"fill": 1 - total.lost_margin / total.margin, "profit_share": 1 - total.cost / total.margin}
    return {k: round(v) for k, v in total.drop("margin").items()} | {k: round(v, 4) for k, v in shares.items()}
