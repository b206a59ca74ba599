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
class Unsold:
    """What of n lines' new orders would expire or be written off.

    sold_in_time  (n, Q) scenarios of how much of the order would sell before that, with the (Q,) `chances`
    charge        (n,) what this cycle bears for a unit that would not, in unit-periods of holding
    """

    sold_in_time: Floats
    chances: Floats
    charge: Floats

    def units(self, quantities: Floats) -> Floats:
        """(n, M) the mean that is left unsold of each of (n, M) quantities."""
        return _unsold(self.sold_in_time, self.chances, np.ascontiguousarray(quantities, np.float64))


@dataclass(frozen=True)
class Shortfall:
    """For n lines whose cycles have up to C steps.

    short       (n, C, SCENARIOS) sales lost from the arrival to the end of each step; below 0 is stock to spare
    held        (n, C) the length of each of those steps
    chances     (n, SCENARIOS)
    backorders  (n,) true where `short` is what customers wait for then, which costs in every step
    """

    short: Floats
    held: Floats
    chances: Floats
    backorders: Bools

    def where(self, chosen: Bools, others: "Shortfall") -> "Shortfall":
        """These lines where `chosen`, and the others' elsewhere."""
        short = np.where(chosen[:, None, None], self.short, others.short)
        held, chances = (
            np.where(chosen[:, None], *pair) for pair in ((self.held, others.held), (self.chances, others.chances))
        )
        return Shortfall(short, held, chances, self.backorders)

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
        """For (n, M) quantities: the cycle's mean unit-periods of holding, and sales lost or unit-periods waited."""
        return _outcome(
            self.short, self.held, self.chances, self.backorders, np.ascontiguousarray(quantities, np.float64)
        )

    def unmet(self, quantity: Floats) -> Floats:
        """(n,) the mean demand that stock has not met by the cycle's end, having ordered (n,) `quantity`."""
        return replace(self, backorders=np.zeros_like(self.backorders)).outcome(quantity[:, None])[1][:, 0]

    def cheapest(self, unsold: Unsold, ratio: Floats, discount: Floats, unit: Floats, least: Floats) -> Floats:
        """(n,) quantities from `least` up whose last unit just pays, if a shortage costs `ratio` unit-periods.

        A sale that is certain to be lost counts in full, and a very unlikely one at the share `discount`.
        """
        leftovers = unsold.sold_in_time, unsold.chances, unsold.charge
        by_line = (np.array(values, np.float64) for values in (ratio, discount, unit, least))
        return _cheapest(self.short, self.held, self.chances, self.backorders, leftovers, *by_line)


def weighted_quantile(values: Floats, chances: Floats, level: Floats) -> Floats:
    """The quantile of each row of (n, SCENARIOS) at its own (n,) level."""
    order, lines = values.argsort(axis=1), np.arange(len(values))
    rank = (np.take_along_axis(chances, order, 1).cumsum(axis=1) < level[:, None]).sum(axis=1)
    return np.asarray(values[lines, order[lines, rank.clip(0, SCENARIOS - 1)]])


@njit(cache=True, nogil=True, fastmath=True)
def _outcome(
    short: Floats, held: Floats, chances: Floats, backorders: Bools, quantities: Floats
) -> tuple[Floats, Floats]:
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
                lost[i, m] = lost[i, m] + held[i, c] * gone if backorders[i] else gone
    return holding, lost


@njit(cache=True, nogil=True, fastmath=True)
def _unsold(sold_in_time: Floats, chances: Floats, quantities: Floats) -> Floats:
    unsold = np.zeros(quantities.shape)
    for i in range(len(quantities)):
        for m in range(quantities.shape[1]):
            for s in range(len(chances)):
                unsold[i, m] += chances[s] * max(quantities[i, m] - max(sold_in_time[i, s], 0.0), 0.0)
    return unsold


@njit(cache=True, nogil=True, fastmath=True)
def _cheapest(
    short: Floats,
    held: Floats,
    chances: Floats,
    backorders: Bools,
    leftovers: tuple[Floats, Floats, Floats],
    ratio: Floats,
    discount: Floats,
    unit: Floats,
    least: Floats,
) -> Floats:
    """Bisect for the first unit whose holding and write-off outweigh the sale, or the wait, that it may save."""
    quantity, (sold_in_time, their_chances, charge) = np.zeros(len(short)), leftovers
    for i in range(len(short)):
        low, high = int(least[i] / unit[i]), int((short[i] if backorders[i] else short[i, -1:]).max() / unit[i]) + 1
        while low < high:
            middle, cost, unsold, waited = (low + high) // 2, 0.0, 0.0, 0.0
            level = (middle + 0.5) * unit[i]
            for c in range(held.shape[1]):
                unsold = 0.0
                for s in range(SCENARIOS):
                    unsold += chances[i, s] * (level > short[i, c, s])
                cost += held[i, c] * unsold
                waited += held[i, c] * (1 - unsold)
            for s in range(sold_in_time.shape[1]):
                cost += charge[i] * their_chances[s] * (level > sold_in_time[i, s])
            sold = 1 - unsold
            saved = waited if backorders[i] else sold * (discount[i] + (1 - discount[i]) * sold)
            low, high = (middle + 1, high) if ratio[i] * saved > cost else (low, middle)
        quantity[i] = low * unit[i]
    return quantity
