"""Stock, the terms on which it is ordered, and the one rule by which it moves."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from app.core.arrays import Floats, Rows

Quantity = Any  # a float, a numpy array or a torch tensor


def sell(available: Quantity, demand: Quantity) -> tuple[Quantity, Quantity]:
    """What is left, and what demand is lost.

    Written with `abs` so that numpy, torch and numba all run this same function.
    """
    gap = available - demand
    left = (gap + abs(gap)) / 2
    return left, left - gap


@dataclass(frozen=True)
class Terms:
    """How each of n series is ordered. Every field is (n,), and times are in periods.

    lead           from an order to its arrival, 0 or more
    cycle          from one order to the next, above 0
    holding        cost of a unit left at a period's end
    shortage       cost of a unit of lost sales
    service_level  the wanted chance of no stockout in a cycle, which replaces the costs; NaN for none
    """

    lead: Floats
    cycle: Floats
    holding: Floats
    shortage: Floats
    service_level: Floats

    @classmethod
    def uniform(cls, n: int, lead: float = 2, holding: float = 0.2, shortage: float = 1.0) -> "Terms":
        return cls(*(np.full(n, value, float) for value in (lead, 1, holding, shortage, np.nan)))

    def take(self, rows: Rows) -> "Terms":
        return Terms(*(getattr(self, column.name)[rows] for column in fields(self)))

    @property
    def ratio(self) -> Floats:
        """Shortage cost over holding cost, kept finite and above 0."""
        return np.clip(self.shortage / np.maximum(self.holding, 1e-12), 1e-6, 1e6)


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

    def take(self, rows: Rows) -> "Stock":
        return Stock(self.on_hand[rows], self.due[rows], self.due_in[rows])
