"""Stock, the terms on which it is ordered, and the one rule by which it moves."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from app.core.arrays import Bools, Floats, Rows

Quantity = Any  # a float, a numpy array or a torch tensor
SOON = 1e-6  # times closer than this many periods are the same time
_SHORT_LIFE = 14  # periods


def sell(available: Quantity, demand: Quantity) -> tuple[Quantity, Quantity]:
    """What is left, and what demand is lost.

    Written with `abs` so that numpy, torch and numba all run this same function.
    """
    gap = available - demand
    left = (gap + abs(gap)) / 2
    return left, left - gap


DELAY_CHANCES = np.array([0.25, 0.25, 0.2, 0.14, 0.09, 0.045, 0.02, 0.005])
"""An uncertain lead time is given as this many values, from the shortest up, with these chances."""
DELAY_LEVELS = DELAY_CHANCES.cumsum() - DELAY_CHANCES / 2


@dataclass(frozen=True)
class Terms:
    """How each of n series is ordered. Times are in periods, and fields are (n,). One value may stand for all.

    lead             from an order to its arrival, 0 or more: the median, where it is uncertain
    cycle            from one order to the next, above 0
    holding          cost of a unit left at a period's end
    shortage         cost of a unit of lost sales, or of a unit that waits for a period
    service_level    the wanted chance of no stockout in a cycle, which replaces the costs; NaN for none
    write_off        cost of a unit that is still unsold `write_off_after` its arrival; 0 for none
    unit_cost        at which stock is valued; NaN where unknown
    delays           (n, DELAY_LEVELS) the lead time's quantiles, less `lead`
    backorders       true where customers wait for what is not in stock
    shelf_life       from a unit's arrival until it expires; infinite for none
    waste            cost of a unit that expires
    safety_stock     for a source, what its network wants the cycle to end with, in place of a policy; otherwise NaN
    """

    lead: Floats
    cycle: Floats
    holding: Floats
    shortage: Floats
    service_level: Floats
    write_off: Floats = field(default_factory=lambda: np.zeros(1))
    write_off_after: Floats = field(default_factory=lambda: np.zeros(1))
    unit_cost: Floats = field(default_factory=lambda: np.full(1, np.nan))
    delays: Floats = field(default_factory=lambda: np.zeros(1))
    backorders: Bools = field(default_factory=lambda: np.zeros(1, bool))
    shelf_life: Floats = field(default_factory=lambda: np.full(1, np.inf))
    waste: Floats = field(default_factory=lambda: np.zeros(1))
    safety_stock: Floats = field(default_factory=lambda: np.full(1, np.nan))

    def __post_init__(self) -> None:
        for name, given in vars(self).items():
            shape = (len(self.lead), len(DELAY_LEVELS)) if name == "delays" else (len(self.lead),)
            values = np.empty(shape, bool if name == "backorders" else float)
            values[:] = given
            object.__setattr__(self, name, values)

    @classmethod
    def uniform(cls, n: int, lead: float, holding: float, shortage: float) -> "Terms":
        """The same two costs and certain lead time for n series, with an order every period."""
        return cls(*(np.full(n, value, float) for value in (lead, 1, holding, shortage, np.nan)))

    def take(self, rows: Rows) -> "Terms":
        return Terms(*(getattr(self, column.name)[rows] for column in fields(self)))

    @property
    def ratio(self) -> Floats:
        """Shortage cost over holding cost, kept finite and above 0."""
        return np.clip(self.shortage / np.maximum(self.holding, 1e-12), 1e-6, 1e6)

    @property
    def least_holding(self) -> Floats:
        """The holding cost, or where that is next to nothing, the one that `ratio` stands for."""
        return np.asarray(np.maximum(self.holding, np.maximum(self.shortage / 1e6, 1e-12)))

    @property
    def uncertain(self) -> Bools:
        """Whether the lead time is."""
        return np.asarray(self.delays[:, -1] > self.delays[:, 0])

    @property
    def perishable(self) -> Bools:
        return np.isfinite(self.shelf_life)

    @property
    def short_lived(self) -> Bools:
        """Whether goods expire so soon that each batch is followed to its end."""
        return np.asarray(self.shelf_life <= np.maximum(self.cycle, _SHORT_LIFE))


@dataclass(frozen=True)
class Stock:
    """What each of n series has and awaits on the morning of an order, before deliveries.

    on_hand     (n,). Below 0, with backorders only, it is what customers wait for.
    due         (n, D) quantities on order, padded with zeros
    due_in      (n, D) periods until each arrives, 0 or more, in any order
    batches     (n, B) parts of what is on hand, padded with zeros. The rest is as fresh as if it came today.
    expires_in  (n, B) periods until each batch's last day of sale ends, above 0, in any order
    """

    on_hand: Floats
    due: Floats
    due_in: Floats
    batches: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    expires_in: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    def __post_init__(self) -> None:
        if not self.batches.size:
            for name in ("batches", "expires_in"):
                object.__setattr__(self, name, np.zeros((len(self.on_hand), 0)))

    @classmethod
    def with_pipeline(cls, on_hand: Floats, in_transit: Floats) -> "Stock":
        """`in_transit[:, k]` arrives in k periods."""
        return cls(on_hand, in_transit, np.broadcast_to(np.arange(in_transit.shape[1], dtype=float), in_transit.shape))

    @property
    def position(self) -> Floats:
        """(n,) the inventory position: all that is on hand and on order."""
        return np.asarray(self.on_hand + self.due.sum(axis=1))

    def take(self, rows: Rows) -> "Stock":
        return Stock(*(values[rows] for values in vars(self).values()))

    def lasting(self, times: Floats, shelf_life: Floats) -> Floats:
        """(n, K) how much of what is on hand could still be sold after each of the (n, K) or (K,) times."""
        on_hand, times = self.on_hand.clip(0)[:, None], times + SOON
        lasts = (on_hand - self.batches.sum(axis=1, keepdims=True)).clip(0) * (shelf_life[:, None] > times)
        for batch, expires_in in zip(self.batches.T, self.expires_in.T, strict=True):
            lasts += batch[:, None] * (expires_in[:, None] > times)
        return np.where(np.isfinite(shelf_life)[:, None], np.minimum(lasts, on_hand), on_hand)
