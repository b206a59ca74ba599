"""Stock, the terms on which it is ordered, and the one rule by which it moves."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from app.core.arrays import Bools, Floats, Rows

Quantity = Any  # a float, a numpy array or a torch tensor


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
    shortage         cost of a unit of lost sales
    service_level    the wanted chance of no stockout in a cycle, which replaces the costs; NaN for none
    write_off        cost of a unit that is still unsold `write_off_after` its arrival; 0 for none
    unit_cost        at which stock is valued; NaN where unknown
    delays           (n, DELAY_LEVELS) the lead time's quantiles, less `lead`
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

    def __post_init__(self) -> None:
        for name, given in vars(self).items():
            values = np.empty((len(self.lead), len(DELAY_LEVELS)) if name == "delays" else len(self.lead))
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
    def uncertain(self) -> Bools:
        """Whether the lead time is."""
        return np.asarray(self.delays[:, -1] > self.delays[:, 0])


@dataclass(frozen=True)
class Stock:
    """What each of n series has and awaits on the morning of an order, before deliveries.

    on_hand  (n,), 0 or more
    due      (n, D) quantities on order, padded with zeros
    due_in   (n, D) periods until each arrives, 0 or more, in any order
    """

    on_hand: Floats
    due: Floats
    due_in: Floats

    @classmethod
    def with_pipeline(cls, on_hand: Floats, in_transit: Floats) -> "Stock":
        """`in_transit[:, k]` arrives in k periods."""
        return cls(on_hand, in_transit, np.broadcast_to(np.arange(in_transit.shape[1], dtype=float), in_transit.shape))

    @property
    def position(self) -> Floats:
        """(n,) the inventory position: all that is on hand and on order."""
        return np.asarray(self.on_hand + self.due.sum(axis=1))

    def take(self, rows: Rows) -> "Stock":
        return Stock(self.on_hand[rows], self.due[rows], self.due_in[rows])
