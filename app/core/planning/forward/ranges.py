"""From lines' units to the money of any set of them, with its range.

A plan keeps each line's mean and deviation, and the mean correlation between lines that its paths showed. That gives
the variance of a supplier or of the whole exactly, and estimates that of any other set.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import gammaincinv

from app.core.arrays import Bools, Floats, Ints

FLOWS = ORDERED, RECEIVED, LEFT, LOST, EXPIRED = range(5)
"""In units. LEFT is on hand when a period ends, and over the whole plan it is the mean of those."""
MEASURES = {
    "purchases": ORDERED,
    "receipts": RECEIVED,
    "stock_value": LEFT,
    "lost_margin": LOST,
    "waste": EXPIRED,
    "transfers": ORDERED,
}
"""In money, each with the flow that it values."""
LEVELS = (0.1, 0.9)


def prices(cost: Floats, margin: Floats, bought: Bools) -> Floats:
    """(n, MEASURES) the money for a unit. A line with no cost, which is NaN, counts for nothing."""
    return np.nan_to_num(np.column_stack([cost * bought, cost * bought, cost, margin + 0 * cost, cost, cost * ~bought]))


@dataclass(frozen=True)
class Sums:
    """Of G sets of lines, in money: each field is (G, MEASURES, K) for K periods or totals."""

    mean: Floats
    deviation: Floats
    variance: Floats

    @classmethod
    def of(cls, mean: Floats, deviation: Floats, price: Floats, group: Ints, groups: int) -> "Sums":
        """From (m, FLOWS, K) units, (m, MEASURES) prices, and the (m,) set that each line is in."""

        def summed(units: Floats, weights: Floats) -> Floats:
            members = (
                sparse.csr_array((each, (group, np.arange(len(group)))), (groups, len(group))) for each in weights.T
            )
            return np.stack([each @ units[:, flow] for each, flow in zip(members, MEASURES.values(), strict=True)], 1)

        return cls(summed(mean, price), summed(deviation, price), summed(np.square(deviation), price**2))

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.mean + other.mean, self.deviation + other.deviation, self.variance + other.variance)

    def whole(self) -> "Sums":
        return Sums(*(values.sum(axis=0, keepdims=True) for values in vars(self).values()))

    def correlation(self, on_paths: Floats) -> Floats:
        """Between the lines of each set, from its (G, MEASURES, K, P) money on each path."""
        together = self.deviation**2 - self.variance
        shown = on_paths.var(axis=-1, ddof=1, dtype=float) - self.variance
        found = np.divide(shown, together, np.zeros(shown.shape), where=together > 1e-6 * self.variance)
        return np.asarray(found.clip(0, 1))

    def range(self, correlation: Floats, step: Floats) -> tuple[Floats, Floats]:
        """The LEVELS of a gamma distribution, widened to hold the mean and to a whole (G, MEASURES) `step` of money."""
        variance = self.variance + correlation * (self.deviation**2 - self.variance).clip(0)
        varies = (self.mean > 0) & (variance > 1e-10 * self.mean**2)
        mean, scale = self.mean[varies], variance[varies] / self.mean[varies]
        low, high = self.mean.copy(), self.mean.copy()
        size = np.broadcast_to(step[..., None], varies.shape)[varies].clip(1e-9)
        below, above = (gammaincinv(mean / scale, level) * scale / size for level in LEVELS)
        low[varies], high[varies] = np.minimum(np.floor(below) * size, mean), np.maximum(np.rint(above) * size, mean)
        return low, high
