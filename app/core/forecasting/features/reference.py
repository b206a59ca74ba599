"""Sales beside a plain reference, weighted to vary about as a Poisson's do, so that they can be added up by group."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy import sparse

from app.core.arrays import Bools, Floats, Ints

_LEAST_VARIATION = 0.05
_LOST = 0.7  # standard deviations by which demand was above the sales, where stock ran out


def against_mean(sales: Floats, stockout: Bools, lift: Floats | None, settled: int, lag: int) -> tuple[Floats, Floats]:
    """(n, 2, T) sales and their series' mean times the (n, T or more) `lift`, and (n,) that mean, all weighted.

    Both are 0 before the first sale and where demand is unknown. The mean is of the first `settled` periods, and so is
    the variance, which is read from differences at `lag`. A period that sold out gets a rough allowance for lost sales,
    since it is the busy days that do.
    """
    lift = np.ones((0, 0), np.float32) if lift is None else lift
    return _against_mean(np.ascontiguousarray(sales, np.float32), np.ascontiguousarray(stockout), lift, settled, lag)


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})
def _against_mean(sales: Floats, stockout: Bools, lift: Floats, settled: int, lag: int) -> tuple[Floats, Floats]:
    n, periods = sales.shape
    pair, volume, none = np.zeros((n, 2, periods), np.float32), np.zeros(n, np.float32), np.ones(periods, np.float32)
    for i in range(n):
        sold, reference, lifted, first = pair[i, 0], pair[i, 1], lift[i] if len(lift) else none, 0
        while first < periods and not sales[i, first] > 0:
            first += 1
        for t in range(first, periods):
            known = (sales[i, t] > 0) | ((sales[i, t] == 0) & ~stockout[i, t])
            sold[t], reference[t] = sales[i, t] if known else 0, lifted[t] if known else 0
        total = exposed = count = squares = pairs = 0.0
        for t in range(min(settled, periods)):
            total, exposed, count = total + sold[t], exposed + reference[t], count + (reference[t] > 0)
        for t in range(lag, min(settled, periods)):
            both = reference[t] * reference[t - lag] > 0
            squares, pairs = squares + both * (sold[t] - sold[t - lag]) ** 2, pairs + both
        mean = total / max(count, 1)
        variance = (squares / 2 + mean * mean) / (pairs + 1) + (_LEAST_VARIATION * mean) ** 2
        weight = mean / variance if mean > 0 else 0.0
        volume[i] = weight * total / max(exposed, 1e-9)
        for t in range(periods):
            sold[t] *= weight
            if stockout[i, t]:
                sold[t] += _LOST * math.sqrt(sold[t])
        reference *= volume[i]
    return pair, volume


@dataclass(frozen=True)
class GroupSales:
    """What `against_mean` gives, added up for the chain and then for each grouping.

    pairs     for each, (G + 1, 2, T), whose last row is for series in no group
    members   for each, the (n,) codes
    volume    (n,) each series' weight in its groups
    audience  (n,) as in Events
    """

    pairs: list[Floats]
    members: list[Ints]
    volume: Floats
    audience: Ints

    def mean(self, level: int, codes: Ints, table: Floats) -> Floats:
        """For each group of a `level`, the mean over its series of their rows `codes` of the 2-D `table`."""
        return np.asarray(_shares(self.members[level], len(self.pairs[level]), codes, len(table), self.volume) @ table)

    def accumulate(self, tables: list[Floats]) -> list[Floats]:
        """Each level's table plus what it inherits."""
        wholes = {}

        def keep(level: int, inherited: Floats) -> Floats:
            wholes[level] = inherited + tables[level]
            return tables[level]

        self.descend(tables[0].shape[1], keep)
        return [wholes[level] for level in range(len(tables))]

    def descend(
        self, width: int, fit: Callable[[int, Floats], Floats], weights: list[Floats] | None = None
    ) -> list[Floats]:
        """For each level, the (G + 1, width) that it adds to the coarser ones.

        `fit(level, inherited)` gives that. `weights`, of the same shapes, weigh the values that are inherited.
        """
        tables: dict[int, Floats] = {}
        for level in sorted(range(len(self.pairs)), key=lambda level: len(self.pairs[level])):
            inherited = np.zeros((len(self.pairs[level]), width), np.float32)
            for above, table in tables.items():
                codes = self.members[above]
                if weights is None:
                    inherited += self.mean(level, codes, table)
                else:
                    total = self.mean(level, codes, weights[above])
                    inherited += self.mean(level, codes, table * weights[above]) / total.clip(1e-9)
            tables[level] = fit(level, inherited)
            tables[level][-1] = 0
        return [tables[level] for level in range(len(tables))]


def _shares(rows: Ints, height: int, columns: Ints, width: int, volume: Floats) -> sparse.csr_array:
    rows = rows % height
    share = volume / np.bincount(rows, volume, height).clip(1e-9)[rows]
    return sparse.csr_array((share.astype(np.float32), (rows, columns % width)), (height, width))
