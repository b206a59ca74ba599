"""What becomes of today's stock if nothing more is ordered, over a fixed table of demand paths."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numba import njit
from scipy.special import ndtri

from app.core.arrays import Bools, Floats, Ints
from app.core.distributions import fill_quantiles
from app.core.forecasting.forecast import Forecast
from app.core.inventory.state import Stock, Terms, sell
from app.core.inventory.timeline import Timeline, timeline

PATHS = 256
_LEVELS = (np.arange(PATHS) + 0.5) / PATHS
_TABLE_STEPS = 128  # longer timelines use the table again from its start
_LINGER = 26.0  # the most periods that a leftover is charged for
_sell = njit()(sell)


@dataclass(frozen=True)
class Projection:
    """All that a policy may know about n lines. Memory grows with n * PATHS: project a few thousand at a time.

    A unit of the new order is on the shelf until the sales that would be lost without the order reach it,
    so `short` prices any quantity.

    left     (n, K) mean stock at the end of each step of the timeline
    lost     (n, K) mean sales lost in each step
    early_stockout      (n,) chance of losing a sale before the new order arrives
    short    (n, C, PATHS) sales lost from the arrival to the end of each step of the cycle
    held     (n, C) the length of each of those steps
    demand   (n, PATHS) from today to the cycle's end
    """

    forecast: Forecast
    stock: Stock
    terms: Terms
    timeline: Timeline
    left: Floats
    lost: Floats
    early_stockout: Floats
    short: Floats
    held: Floats
    demand: Floats

    def __len__(self) -> int:
        return len(self.left)

    @property
    def demand_until_arrival(self) -> Floats:
        return np.asarray((self.timeline.mean * ~self.timeline.in_cycle).sum(axis=1))

    @property
    def demand_in_cycle(self) -> Floats:
        return np.asarray((self.timeline.mean * self.timeline.in_cycle).sum(axis=1))

    @property
    def stock_at_arrival(self) -> Floats:
        """Mean stock on the morning of the arrival, with other deliveries but without the new order."""
        lines, step = np.arange(len(self)), self.timeline.in_cycle.argmax(axis=1)
        before = np.where(step > 0, self.left[lines, step - 1], self.stock.on_hand)
        return np.asarray(before + self.timeline.arriving[lines, step])

    def stockout_chance(self, quantity: Floats) -> Floats:
        """(n,) chance of losing a sale in the cycle, having ordered (n,) `quantity`."""
        return np.asarray((self.short[:, -1] > quantity[:, None] + 1e-9).mean(axis=1))

    def outcome(self, quantities: Floats) -> tuple[Floats, Floats]:
        """For (n, M) quantities: the mean unit-periods for which the order is held, and sales lost, in the cycle."""
        return _outcome(self.short, self.held, np.ascontiguousarray(quantities, np.float64))

    def cheapest(self, ratio: Floats) -> Floats:
        """(n,) the quantity with the least cost, if a lost sale costs `ratio` unit-periods of holding.

        Leftovers that the next cycle can use just make the next order smaller. Any beyond that, as after a
        promotion or a season, are charged for the time that they take to sell.
        """
        unit = self.forecast.unit.astype(np.float64)
        afterwards = self.timeline.afterwards + unit / 1000
        usable = afterwards * self.terms.cycle + np.sqrt(afterwards * self.terms.cycle * unit)
        return _cheapest(self.short, self.held, unit, np.ascontiguousarray(ratio, np.float64), afterwards, usable)

    def serving(self, level: Floats) -> Floats:
        """(n,) the least quantity that gets through the cycle with no stockout, with the chance `level`."""
        return path_quantile(self.short[:, -1], level)


def path_quantile(paths: Floats, level: Floats) -> Floats:
    """The quantile of each row of (n, PATHS) at its own (n,) level."""
    rank = np.clip(np.ceil(level * PATHS).astype(np.int64) - 1, 0, PATHS - 1)
    return np.asarray(np.sort(paths)[np.arange(len(paths)), rank])


def project(forecast: Forecast, stock: Stock, terms: Terms, today: float = 0.0) -> Projection:
    """`today` is the order's morning, in periods after the start of the forecast. No line depends on another."""
    steps, unit = timeline(forecast, stock, terms, today), forecast.unit.astype(np.float64)
    paths = _play(
        (steps.mean, steps.variance, steps.arriving, steps.length),
        steps.in_cycle,
        np.ascontiguousarray(stock.on_hand, np.float64),
        unit,
        forecast.zero_inflation,
        _ranks(forecast.correlation),
        int(steps.in_cycle.sum(axis=1).max(initial=1)),
    )
    return Projection(forecast, stock, terms, steps, *paths)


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
) -> tuple[Floats, Floats, Floats, Floats, Floats, Floats]:
    mean, variance, arriving, length = steps
    n = len(mean)
    left, lost, early_stockout = np.zeros(mean.shape), np.zeros(mean.shape), np.zeros(n)
    short, held, demand = np.zeros((n, cycle, PATHS)), np.zeros((n, cycle)), np.zeros((n, PATHS))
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
                held[i, c] = length[i, k]
                c += 1
    return left, lost, early_stockout, short, held, demand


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
def _outcome(short: Floats, held: Floats, quantities: Floats) -> tuple[Floats, Floats]:
    holding, lost = np.zeros(quantities.shape), np.zeros(quantities.shape)
    for i in range(len(quantities)):
        for m in range(quantities.shape[1]):
            for c in range(held.shape[1]):
                kept, gone = 0.0, 0.0
                for path in range(PATHS):
                    left, unmet = _sell(quantities[i, m], short[i, c, path])
                    kept += left
                    gone += unmet
                holding[i, m] += held[i, c] * kept / PATHS
                lost[i, m] = gone / PATHS
    return holding, lost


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
