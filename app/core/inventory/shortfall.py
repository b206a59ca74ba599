"""The sales that a cycle would lose without the new order, as weighted scenarios. They price any quantity.

A unit of the new order stays on the shelf until those lost sales reach it.
"""

from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from app.core.arrays import Bools, Floats
from app.core.inventory.state import sell

SCENARIOS = 256

_sell = njit()(sell)


@dataclass(frozen=True)
class Shortfall:
    """For n lines whose cycles have up to C steps.

    short    (n, C, SCENARIOS) sales lost from the arrival to the end of each step; below 0 is stock to spare
    held     (n, C) the length of each of those steps
    chances  (n, SCENARIOS)
    """

    short: Floats
    held: Floats
    chances: Floats

    def where(self, chosen: Bools, others: "Shortfall") -> "Shortfall":
        """These lines where `chosen`, and the others' elsewhere."""
        short = np.where(chosen[:, None, None], self.short, others.short)
        return Shortfall(short, self.held, np.where(chosen[:, None], self.chances, others.chances))

    def owing(self, owed: Floats) -> "Shortfall":
        """With (n,) units that the new order must supply first."""
        return replace(self, short=self.short.clip(0) + owed[:, None, None]) if owed.any() else self

    def chance(self, quantity: Floats) -> Floats:
        """(n,) chance of losing a sale in the cycle, having ordered (n,) `quantity`."""
        return np.asarray(((self.short[:, -1] > quantity[:, None] + 1e-9) * self.chances).sum(axis=1))

    def quantile(self, level: Floats) -> Floats:
        """(n,) the least quantity that gets through the cycle with no stockout, with the (n,) chance `level`."""
        return weighted_quantile(self.short[:, -1], self.chances, level).clip(0)

    def outcome(self, quantities: Floats) -> tuple[Floats, Floats]:
        """For (n, M) quantities: the mean unit-periods for which the order is held, and sales lost, in the cycle."""
        return _outcome(self.short, self.held, self.chances, np.ascontiguousarray(quantities, np.float64))


def weighted_quantile(values: Floats, chances: Floats, level: Floats) -> Floats:
    """The quantile of each row of (n, SCENARIOS) at its own (n,) level."""
    order, lines = values.argsort(axis=1), np.arange(len(values))
    rank = (np.take_along_axis(chances, order, 1).cumsum(axis=1) < level[:, None]).sum(axis=1)
    return np.asarray(values[lines, order[lines, rank.clip(0, SCENARIOS - 1)]])


@njit(cache=True, nogil=True, fastmath=True)
def _outcome(short: Floats, held: Floats, chances: Floats, quantities: Floats) -> tuple[Floats, Floats]:
    holding, lost = np.zeros(quantities.shape), np.zeros(quantities.shape)
    for i in range(len(quantities)):
        for m in range(quantities.shape[1]):
            for c in range(held.shape[1]):
                kept, gone = 0.0, 0.0
                for scenario in range(SCENARIOS):
                    left, unmet = _sell(quantities[i, m], max(short[i, c, scenario], 0.0))
                    kept += left * chances[i, scenario]
                    gone += unmet * chances[i, scenario]
                holding[i, m] += held[i, c] * kept
                lost[i, m] = gone
    return holding, lost
