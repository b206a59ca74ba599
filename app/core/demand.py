"""From sales to demand: one pass through each series that keeps its running statistics.

A period that ran out of stock is a lower bound, and is replaced by what demand is expected to have been,
given that bound. One that sold nothing for want of stock says nothing, like a period that is unknown.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from app.core.arrays import Bools, Floats, Ints
from app.core.counts import at_least
from app.core.panel import Panel

HALF_LIVES = (1.0, 2.0, 4.0, 8.0, 20.0, 60.0)  # periods
LAGS = 4
STATISTICS = (
    "level",
    "spread",
    "known",
    *(f"level_{life:g}" for life in HALF_LIVES),
    *(f"lag_{lag + 1}" for lag in range(LAGS)),
    "typical_recent",
    "typical",
    "zeros_recent",
    "zeros",
    "stockouts_recent",
    "evidence",
    "size",
    "since_sale",
    "since_known",
    "age",
    "log_level",
)
LEVEL, SPREAD, KNOWN = range(3)
FLOOR = 0.03  # units a period; keeps ratios to the level finite for series that hardly sell
_DECAY = 0.5 ** (1 / np.array(HALF_LIVES))
_MIX = np.array([0.1, 0.0, 0.1, 0.3, 0.3, 0.2])
_COUNT, _SPEEDS = len(STATISTICS), len(HALF_LIVES)


@dataclass(frozen=True)
class Counts:
    """Sales of n series over T periods, in whole steps of each series' unit.

    sold      (n, T), NaN where nothing can be learned, with freak quantities cut down
    stockout  (n, T)
    unit      (n,)
    spike     (n,) true where a freak quantity was cut in the last year
    """

    sold: Floats
    stockout: Bools
    unit: Floats
    spike: Bools


@dataclass(frozen=True)
class Demand:
    """mean and variance are (n, T): what demand was, and the doubt about it, which is 0 unless stock ran out.

    expected    (n, T) what the level foretold for each period, NaN before the first sale
    statistics  (n, origins, STATISTICS) as they stood before each origin's period
    """

    mean: Floats
    variance: Floats
    expected: Floats
    statistics: Floats
    origins: Ints


def count(panel: Panel) -> Counts:
    sold = np.where(panel.stockout & (panel.sales == 0), np.float32(np.nan), panel.sales).astype(np.float32, order="C")
    promoted = np.zeros(sold.shape, bool)
    if panel.promo is not None:
        promoted = panel.promo[:, : panel.periods] > 0
    unit, last_spike = _clean(sold, np.ascontiguousarray(promoted))
    recent = last_spike >= max(panel.periods - panel.calendar.per_year, 0)
    return Counts(sold, np.ascontiguousarray(panel.stockout), unit, recent)


def follow(counts: Counts, factor: Floats, origins: Ints) -> Demand:
    """`factor` is (n, T or more): each period's demand relative to an ordinary one. `origins` ascend, from 0 to T."""
    factor = np.ascontiguousarray(factor, np.float32)
    return Demand(*_follow(counts.sold, counts.stockout, factor, np.array(origins, np.int64)), origins)


@njit(cache=True, nogil=True, error_model="numpy")
def _clean(sold: Floats, promoted: Bools) -> tuple[Floats, Ints]:
    """Divide each series by its unit, and cut what dwarfs all its other sales, in place."""
    unit, last_spike, top = np.ones(len(sold)), np.full(len(sold), -1), np.zeros(4)
    for i in range(len(sold)):
        total, sales, whole = 0.0, 0, True
        top[:] = 0
        for value in sold[i]:
            if value > 0:
                total, sales, whole = total + value, sales + 1, whole and value == np.rint(value)
                for place in range(4):
                    top[place], value = max(top[place], value), min(top[place], value)
        if not whole:
            unit[i] = min(10.0 ** math.floor(math.log10(total / sales / 10)), 1.0)
        ceiling = 20 * unit[i] + min(10 * top[1] if sales > 2 else np.inf, 100 * top[3] if sales > 5 else np.inf)
        usual = 0.0
        for value in top:
            usual = max(usual, value) if value <= ceiling else usual
        for t in range(sold.shape[1]):
            if sold[i, t] > ceiling and not promoted[i, t]:
                sold[i, t], last_spike[i] = usual, t
            sold[i, t] /= unit[i]
    return unit, last_spike


@njit(cache=True, nogil=True, error_model="numpy")
def _follow(sold: Floats, stockout: Bools, factor: Floats, origins: Ints) -> tuple[Floats, Floats, Floats, Floats]:
    n, periods = sold.shape
    mean, variance = sold.copy(), np.zeros((n, periods), np.float32)
    expected = np.full((n, periods), np.nan, np.float32)
    statistics = np.zeros((n, len(origins), _COUNT), np.float32)
    total, weight, seen, zeros = np.zeros(_SPEEDS), np.zeros(_SPEEDS), np.zeros(_SPEEDS), np.zeros(_SPEEDS)
    levels, roots, lags = np.zeros(_SPEEDS), np.zeros(_SPEEDS), np.zeros(LAGS)
    for i in range(n):
        total[:], weight[:], seen[:], zeros[:], roots[:], lags[:] = 0.0, 0.0, 0.0, 0.0, 0.0, np.nan
        excess = room = outs = 0.0
        origin = known = since_sale = since_known = age = 0
        for t in range(periods + 1):
            level = _level(total, weight, levels)
            spread = max((excess + 2.0) / (room + 3.0), 0.0)
            if origin < len(origins) and origins[origin] == t:
                row, scale = statistics[i, origin], level + FLOOR
                row[0], row[1], row[2] = level, spread, known
                for k in range(_SPEEDS):
                    row[3 + k] = math.log((levels[k] + 0.1 * scale) / (1.1 * scale))
                for k in range(LAGS):
                    row[3 + _SPEEDS + k] = 1.0 if np.isnan(lags[k]) else math.sqrt(lags[k] / scale)
                row[-11] = roots[2] / (seen[2] + 1e-3) / math.sqrt(scale)
                row[-10] = roots[4] / (seen[4] + 1e-3) / math.sqrt(scale)
                row[-9], row[-8] = zeros[2] / (seen[2] + 1e-3), zeros[4] / (seen[4] + 1e-3)
                row[-7], row[-6] = outs, math.log1p(seen[3])
                row[-5] = math.log1p(total[5] / (seen[5] - zeros[5] + 1e-3) / scale)
                row[-4], row[-3] = math.log1p(since_sale), math.log1p(since_known)
                row[-2], row[-1] = math.log1p(min(age, 52)), math.log(scale)
                origin += 1
            if t == periods:
                break
            value, foretold = float(sold[i, t]), level * factor[i, t]
            if age > 0:
                expected[i, t] = foretold
            if stockout[i, t] and value > 0:
                prior = foretold + FLOOR if age > 0 else value
                value, variance[i, t] = at_least(value, prior, prior + spread * prior * math.sqrt(prior))
                mean[i, t] = value
            outs += (stockout[i, t] - outs) * (1 - _DECAY[2])
            for k in range(LAGS - 1, 0, -1):
                lags[k] = lags[k - 1]
            lags[0] = value / factor[i, t]
            observed = not np.isnan(value)
            known, since_known = known + observed, 0 if observed else since_known + 1
            since_sale = 0 if value > 0 else since_sale + observed
            if observed and age > 0:
                error = (value - foretold) ** 2 + variance[i, t] - foretold
                size = (foretold + level) / 2 + 0.2
                size *= math.sqrt(size)
                excess, room = excess * _DECAY[4] + min(error / size, 30 + 10 * spread), room * _DECAY[4] + 1
            age += age > 0 or value > 0  # the time before the first sale is taken as before launch
            counted = observed and age > 0
            trust = 1 / (factor[i, t] * math.sqrt(factor[i, t])) if factor[i, t] > 1 else 1.0
            if age > 8:
                value = min(value, foretold + 1 + 3 * math.sqrt(foretold + spread * foretold * math.sqrt(foretold)))
            for k in range(_SPEEDS):
                total[k] = total[k] * _DECAY[k] + (value * trust if counted else 0.0)
                weight[k] = weight[k] * _DECAY[k] + (factor[i, t] * trust if counted else 0.0)
                roots[k] = roots[k] * _DECAY[k] + (math.sqrt(lags[0]) if counted else 0.0)
                seen[k] = seen[k] * _DECAY[k] + counted
                zeros[k] = zeros[k] * _DECAY[k] + (counted and value == 0)
    return mean, variance, expected, statistics


@njit(cache=True, nogil=True, error_model="numpy")
def _level(total: Floats, weight: Floats, levels: Floats) -> float:
    """Fill `levels` and mix them. Each leans on the next slower one as its own evidence fades."""
    slower, mixed = total[-1] / (weight[-1] + 1e-30), 0.0
    for k in range(_SPEEDS - 1, -1, -1):
        slower = levels[k] = (total[k] + 0.3 * slower) / (weight[k] + 0.3)
        mixed += _MIX[k] * slower
    return mixed
