"""From sales to demand: one pass through each series that keeps its running statistics.

A period that ran out of stock is a lower bound, and is replaced by what demand is expected to have been,
given that bound. One that sold nothing for want of stock says nothing, like a period that is unknown.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from app.core.arrays import Bools, Floats, Ints
from app.core.distributions import at_least
from app.core.history.outliers import winsorised
from app.core.history.units import demand_units
from app.core.panel import Panel

HALF_LIVES = (1, 2, 4, 8, 20, 60)  # periods
STATISTICS = (
    *("level", "dispersion", "known"),
    *(f"level_{life}" for life in HALF_LIVES),
    *(f"lag_{lag}" for lag in (1, 2, 3, 4)),
    *("typical_recent", "typical", "zeros_recent", "zeros", "stockouts_recent", "evidence"),
    *("size", "since_sale", "since_known", "age", "log_level"),
)
LEVEL, DISPERSION, KNOWN = range(3)
FLOOR = 0.03  # units a period; keeps ratios to the level finite for series that hardly sell

_DECAY = 0.5 ** (1 / np.array(HALF_LIVES))
_MIX = np.array([0.1, 0.0, 0.1, 0.3, 0.3, 0.2])  # the level, from the averages at each half-life
_TAIL_DISPERSION = 0.6  # rare spikes make up the rest of the dispersion, and would overstate the usual stockout
_COUNT, _SPEEDS, _LAGS = len(STATISTICS), len(HALF_LIVES), 4
_DEMAND, _FACTOR, _ROOTS, _SEEN, _ZEROS = range(5)  # the fading sums that are kept at each half-life


@dataclass(frozen=True)
class Counts:
    """Sales of n series over T periods, in whole steps of each series' unit.

    sold      (n, T), NaN where nothing can be learned, with outliers cut down
    stockout  (n, T)
    unit      (n,)
    spike     (n,) true where an outlier was cut in the last year
    """

    sold: Floats
    stockout: Bools
    unit: Floats
    spike: Bools


@dataclass(frozen=True)
class Demand:
    """mean and variance are (n, T): what demand was, and the doubt about it, which is 0 unless stock ran out.

    expected    (n, T) what the level fitted for each period, NaN before the first sale
    statistics  (n, origins, STATISTICS) as they stood before each origin's period
    """

    mean: Floats
    variance: Floats
    expected: Floats
    statistics: Floats
    origins: Ints


def count(panel: Panel) -> Counts:
    unit = demand_units(np.ascontiguousarray(panel.sales, np.float32))
    cut, stockout = winsorised(panel, unit), np.ascontiguousarray(panel.stockout)
    spike = np.asarray((cut < panel.sales)[:, -panel.calendar.per_year :].any(axis=1))
    sold = np.where(stockout & (cut == 0), np.nan, cut / unit[:, None]).astype(np.float32)
    return Counts(sold, stockout, unit, spike)


def smooth(counts: Counts, factor: Floats, origins: Ints) -> Demand:
    """`factor` is (n, T or more): each period's demand relative to an ordinary one. `origins` ascend, from 0 to T."""
    factor = np.ascontiguousarray(factor, np.float32)
    return Demand(*_smooth(counts.sold, counts.stockout, factor, np.array(origins, np.int64)), origins)


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})
def _smooth(sold: Floats, stockout: Bools, factor: Floats, origins: Ints) -> tuple[Floats, Floats, Floats, Floats]:
    """A period's variance is taken as mean + dispersion * mean ** 1.5."""
    n, periods = sold.shape
    mean, variance = sold.copy(), np.zeros((n, periods), np.float32)
    expected = np.full((n, periods), np.nan, np.float32)
    statistics = np.zeros((n, len(origins), _COUNT), np.float32)
    sums, levels, lags = np.zeros((5, _SPEEDS)), np.zeros(_SPEEDS), np.zeros(_LAGS)
    for i in range(n):
        sums[:], lags[:] = 0.0, np.nan
        excess = errors = stockouts = 0.0
        origin = known = since_sale = since_known = age = 0
        for t in range(periods + 1):
            level, dispersion = _level(sums, levels), max((excess + 2) / (errors + 3), 0.0)
            if origin < len(origins) and origins[origin] == t:
                row = statistics[i, origin]
                row[LEVEL], row[DISPERSION], row[KNOWN] = level, dispersion, known
                _describe(row[KNOWN + 1 :], level + FLOOR, sums, levels, lags, stockouts, since_sale, since_known, age)
                origin += 1
            if t == periods:
                break
            value, fitted = float(sold[i, t]), level * factor[i, t]
            if stockout[i, t] and value > 0:
                prior = fitted + FLOOR if age else value
                value, variance[i, t] = at_least(value, prior, _variance(prior, _TAIL_DISPERSION * dispersion))
                mean[i, t] = value
            observed = not np.isnan(value)
            if age:
                expected[i, t] = fitted
            if age and observed:
                size = (fitted + level) / 2 + 0.2
                error = ((value - fitted) ** 2 + variance[i, t] - fitted) / (size * math.sqrt(size))
                excess, errors = excess * _DECAY[4] + min(error, 30 + 10 * dispersion), errors * _DECAY[4] + 1
            for k in range(_LAGS - 1, 0, -1):
                lags[k] = lags[k - 1]
            lags[0] = value / factor[i, t]
            stockouts += (stockout[i, t] - stockouts) * (1 - _DECAY[2])
            known, since_known = known + observed, 0 if observed else since_known + 1
            since_sale = 0 if value > 0 else since_sale + observed
            age += age > 0 or value > 0  # the time before the first sale is taken as before launch
            # Once a level has settled, one outlier may move it only so far.
            most = fitted + 1 + 3 * math.sqrt(_variance(fitted, dispersion)) if age > 8 else np.inf
            _remember(sums, value if age else np.nan, most, factor[i, t])
    return mean, variance, expected, statistics


@njit(inline="always")
def _variance(mean: float, dispersion: float) -> float:
    return mean + dispersion * mean * math.sqrt(mean)


@njit(inline="always")
def _remember(sums: Floats, value: float, most: float, factor: float) -> None:
    """Fade the sums and add a period, unless it is NaN. A peak counts for less: its factor is the least certain."""
    trust = 1 / (factor * math.sqrt(factor)) if factor > 1 else 1.0
    added = (min(value, most) * trust, factor * trust, math.sqrt(value / factor), 1.0, 1.0 if value == 0 else 0.0)
    for which in range(5):
        amount = 0.0 if np.isnan(value) else added[which]
        for k in range(_SPEEDS):
            sums[which, k] = sums[which, k] * _DECAY[k] + amount


@njit(inline="always")
def _level(sums: Floats, levels: Floats) -> float:
    """Fill `levels` and mix them. Each leans on the next slower one as its own evidence fades."""
    slower, mixed = sums[_DEMAND, -1] / (sums[_FACTOR, -1] + 1e-30), 0.0
    for k in range(_SPEEDS - 1, -1, -1):
        slower = levels[k] = (sums[_DEMAND, k] + 0.3 * slower) * (1 / (sums[_FACTOR, k] + 0.3))
        mixed += _MIX[k] * slower
    return mixed


@njit(cache=True, nogil=True, error_model="numpy")
def _describe(
    row: Floats,
    scale: float,
    sums: Floats,
    levels: Floats,
    lags: Floats,
    stockouts: float,
    since_sale: int,
    since_known: int,
    age: int,
) -> None:
    """Write the STATISTICS that follow `known`."""
    for k in range(_SPEEDS):
        row[k] = math.log((levels[k] + 0.1 * scale) / (1.1 * scale))
    for k in range(_LAGS):
        row[_SPEEDS + k] = 1.0 if np.isnan(lags[k]) else math.sqrt(lags[k] / scale)
    recent, longer = sums[_SEEN, 2] + 1e-3, sums[_SEEN, 4] + 1e-3
    rest = (
        sums[_ROOTS, 2] / recent / math.sqrt(scale),
        sums[_ROOTS, 4] / longer / math.sqrt(scale),
        sums[_ZEROS, 2] / recent,
        sums[_ZEROS, 4] / longer,
        stockouts,
        math.log1p(sums[_SEEN, 3]),
        math.log1p(sums[_DEMAND, -1] / (sums[_SEEN, -1] - sums[_ZEROS, -1] + 1e-3) / scale),
        math.log1p(since_sale),
        math.log1p(since_known),
        math.log1p(min(age, 52)),
        math.log(scale),
    )
    for k, value in enumerate(rest):
        row[_SPEEDS + _LAGS + k] = value
