"""Today's stock played over quasi-random demand paths, whose periods a one-factor Gaussian copula joins."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numba import njit
from scipy.special import ndtri

from app.core.arrays import Bools, Floats, Ints
from app.core.distributions import fill_quantiles
from app.core.forecasting.forecast import Forecast
from app.core.inventory.shortfall import SCENARIOS, Shortfall
from app.core.inventory.state import Stock, sell
from app.core.inventory.timeline import Timeline

PATHS = SCENARIOS
_LEVELS = (np.arange(PATHS) + 0.5) / PATHS
_TABLE_STEPS = 128  # longer timelines use the table again from its start
_LINGER = 26.0  # the most periods that a leftover is charged for

_sell = njit()(sell)


@dataclass(frozen=True)
class Paths:
    """What becomes of n lines' stock if nothing more is ordered, with every delivery on time.

    left            (n, K) mean stock at the end of each step of the timeline
    lost            (n, K) mean sales lost in each step
    early_stockout  (n,) chance of losing a sale before the new order arrives
    demand          (n, PATHS) from today to the cycle's end
    """

    left: Floats
    lost: Floats
    early_stockout: Floats
    demand: Floats
    shortfall: Shortfall

    def cheapest(self, ratio: Floats, unit: Floats, afterwards: Floats) -> Floats:
        """(n,) the quantity with the least cost, if a lost sale costs `ratio` unit-periods of holding.

        Leftovers that the next cycle can use just make the next order smaller. Any beyond that, as after a
        promotion or a season, are charged for the time that they take to sell at the rate `afterwards`.
        """
        held, unit, afterwards = self.shortfall.held, unit.astype(np.float64), afterwards + unit / 1000
        next_cycle = afterwards * held.sum(axis=1)
        usable = next_cycle + np.sqrt(next_cycle * unit)
        return _cheapest(self.shortfall.short, held, unit, np.ascontiguousarray(ratio, np.float64), afterwards, usable)


def play(forecast: Forecast, stock: Stock, steps: Timeline) -> Paths:
    """The paths come from one fixed table, so no line depends on another."""
    held = steps.of_cycle(steps.length)
    *outcomes, short = _play(
        (steps.mean, steps.variance, steps.arriving, steps.length),
        steps.in_cycle,
        np.ascontiguousarray(stock.on_hand, np.float64),
        forecast.unit.astype(np.float64),
        forecast.zero_inflation,
        _ranks(forecast.correlation),
        held.shape[1],
    )
    left, lost, early_stockout, demand = outcomes
    return Paths(left, lost, early_stockout, demand, Shortfall(short, held, np.full(demand.shape, 1 / PATHS)))


@cache
def _normal_table() -> Floats:
    from scipy.stats.qmc import Sobol  # slow to import

    return np.asarray(ndtri(Sobol(_TABLE_STEPS + 1, rng=0).random(PATHS).T))


@lru_cache(32)
def _ranks(correlation: float) -> Ints:
    """(steps, PATHS): which quantile each path takes in each step. Every step takes each quantile once."""
    table = _normal_table()
    mixed = np.sqrt(correlation) * table[0] + np.sqrt(1 - correlation) * table[1:]
    return np.ascontiguousarray(mixed.argsort(axis=1).argsort(axis=1), np.uint16)


@njit(cache=True, nogil=True, error_model="numpy")
def _play(
    steps: tuple[Floats, Floats, Floats, Floats],
    in_cycle: Bools,
    on_hand: Floats,
    unit: Floats,
    zero_inflation: Floats,
    ranks: Ints,
    cycle: int,
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    mean, variance, arriving, length = steps
    n = len(mean)
    left, lost, early_stockout = np.zeros(mean.shape), np.zeros(mean.shape), np.zeros(n)
    short, demand = np.zeros((n, cycle, PATHS)), np.zeros((n, PATHS))
    values, wanted, shelf, missed = np.empty(PATHS), np.empty(PATHS), np.empty(PATHS), np.empty(PATHS)
    for i in range(n):
        shelf[:], missed[:], c = on_hand[i], 0.0, 0
        for k in range(mean.shape[1]):
            if length[i, k] == 0:
                break
            if in_cycle[i, k] and c == 0:
                early_stockout[i], missed[:] = (missed > 1e-9).sum() / PATHS, 0.0
            fill_quantiles(mean[i, k] / unit[i], variance[i, k] / unit[i] ** 2, zero_inflation[i], _LEVELS, values)
            rank, size = ranks[k % len(ranks)], unit[i]
            for path in range(PATHS):
                wanted[path] = values[rank[path]] * size
            left[i, k], lost[i, k] = _step(shelf, arriving[i, k], wanted, missed, demand[i])
            if in_cycle[i, k]:
                for later in range(c, cycle):
                    for path in range(PATHS):
                        short[i, later, path] = missed[path]
                c += 1
    return left, lost, early_stockout, demand, short


@njit(cache=True, nogil=True, fastmath=True)
def _step(shelf: Floats, arriving: float, wanted: Floats, missed: Floats, demand: Floats) -> tuple[float, float]:
    """Move each path on in place, and give the mean stock left and the mean sales lost."""
    left, lost = 0.0, 0.0
    for path in range(PATHS):
        shelf[path], unmet = _sell(shelf[path] + arriving, wanted[path])
        demand[path] += wanted[path]
        missed[path] += unmet
        left += shelf[path]
        lost += unmet
    return left / PATHS, lost / PATHS


@njit(cache=True, nogil=True, fastmath=True)
def _cheapest(short: Floats, held: Floats, unit: Floats, ratio: Floats, afterwards: Floats, usable: Floats) -> Floats:
    """Bisect for the first unit whose holding outweighs the sale that it may save."""
    quantity = np.zeros(len(short))
    for i in range(len(short)):
        last, pace, kept, saving = short[i, -1], 1 / afterwards[i], usable[i], ratio[i]
        low, high = 0, int(last.max() / unit[i]) + 1
        while low < high:
            middle, cost = (low + high) // 2, 0.0
            level = (middle + 0.5) * unit[i]
            for c in range(held.shape[1]):
                step, unsold = short[i, c], 0
                for path in range(PATHS):
                    unsold += level > step[path]
                cost += held[i, c] * unsold
            for path in range(PATHS):
                left = level - last[path]
                cost += min(max(left - kept, 0.0) * pace, _LINGER) - saving * (left <= 0)
            low, high = (middle + 1, high) if cost < 0 else (low, middle)
        quantity[i] = low * unit[i]
    return quantity
