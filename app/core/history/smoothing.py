"""From sales to demand, by exponential smoothing at several speeds, in one pass through each series.

Demand is censored where stock ran out: such a period is replaced by its conditional mean, given that demand was at
least the sales. One that sold nothing for want of stock says nothing, like a period that is unknown.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from app.core.arrays import Bools, Floats, Ints
from app.core.distributions import at_least
from app.core.history.constants import Constants
from app.core.history.outliers import without_spikes
from app.core.history.units import demand_units
from app.core.history.zeros import rare_seller_factor, unexplained_zeros
from app.core.panel import Panel

_SPEEDS, _LAGS = 6, 4
STATISTICS = (
    *("level", "dispersion", "known"),
    *(f"level_{speed}" for speed in range(_SPEEDS)),
    *(f"lag_{lag}" for lag in range(1, _LAGS + 1)),
    *("typical_recent", "typical", "zeros_recent", "zeros", "stockouts_recent", "evidence"),
    *("size", "since_sale", "since_known", "age", "log_level"),
)
LEVEL, DISPERSION, KNOWN = range(3)
_SMEARING_PRIOR = 200.0  # units of lumpy demand at which smearing counts for half
_COUNT = len(STATISTICS)
_DEMAND, _FACTOR, _ROOTS, _SEEN, _ZEROS = range(5)  # the fading sums that are kept at each half-life


@dataclass(frozen=True)
class Counts:
    """Sales of n series over T periods, in whole steps of each series' unit.

    sold      (n, T), NaN where nothing can be learned, with outliers cut down
    stockout  (n, T)
    unit      (n,)
    spike     (n, T) true where a sale was cut
    unexplained  (n, T) the `unexplained_zeros`
    """

    sold: Floats
    stockout: Bools
    unit: Floats
    spike: Bools
    unexplained: Bools


@dataclass(frozen=True)
class Demand:
    """mean and variance are (n, T): what demand was, and its variance, which is 0 unless stock ran out.

    expected    (n, T) the fitted value of each period, NaN before the first sale
    statistics  (n, origins, STATISTICS) as they stood before each origin's period
    """

    mean: Floats
    variance: Floats
    expected: Floats
    statistics: Floats
    origins: Ints

    def statistic(self, name: str) -> Floats:
        return self.statistics[..., STATISTICS.index(name)]


def count(panel: Panel, constants: Constants, settled: int, closed: Bools | None = None) -> Counts:
    """Later periods change nothing in the first `settled`, nor in each other's past.

    The (n, T) periods that are `closed` say nothing of demand, and are no stockouts.
    """
    if closed is None or not closed.any():
        closed = np.zeros(panel.sales.shape, bool)
    else:
        panel = replace(
            panel, sales=np.where(closed, np.float32(np.nan), panel.sales), stockout=panel.stockout & ~closed
        )
    unit = demand_units(np.array(panel.sales[:, :settled], np.float32, order="C"))
    cut = without_spikes(panel, unit, constants, settled)
    unexplained, unreported = unexplained_zeros(panel, constants, settled, closed)
    stockout = np.ascontiguousarray(panel.stockout | unreported)
    sold = np.where(stockout & (cut == 0), np.float32(np.nan), cut / unit[:, None].astype(np.float32))
    return Counts(sold, stockout, unit, cut < panel.sales, unexplained)


def smooth(counts: Counts, factor: Floats, origins: Ints, constants: Constants, start: int = 0) -> Demand:
    """`factor` is (n, T or more): each period's demand relative to an ordinary one. `origins` ascend, up to T.

    Periods before `start`, which hold no origin, count only in the slowest average.
    """
    factor, origins = np.ascontiguousarray(factor, np.float32), np.array(origins, np.int64)
    demand = Demand(*_smooth(counts.sold, counts.stockout, factor, origins, constants, start), origins)
    demand.statistics[..., LEVEL] *= rare_seller_factor(counts.sold, origins, constants.launch_share)
    demand.statistics[..., LEVEL] *= 1 + constants.smearing * demand.statistic("zeros") ** 2
    return demand


def fit_smearing(demand: Demand, factor: Floats, seen: Bools, constants: Constants) -> float:
    """What makes lumpy series add up in the (T,) periods `seen`, from an unsmeared `demand` at every origin.

    A robust level leaves out the top of each large sale. For a series that is mostly idle, that is much of its demand.
    No more is given back than was left out, and only as far as forecasts then fell short.
    """
    names = ("level", "dispersion", "zeros", "age")
    level, dispersion, zeros, age = (demand.statistic(name)[:, :-1][:, seen] for name in names)
    fitted, sold = level * factor[:, : len(seen)][:, seen], demand.mean[:, seen]
    counted = ~np.isnan(sold) & (age > np.log1p(3 * constants.settling))
    fitted, sold, lumpy = fitted[counted], sold[counted], zeros[counted] ** 2
    most = fitted + 1 + constants.surprise * np.sqrt(fitted + dispersion[counted] * fitted**1.5)
    missed = min((sold - fitted) @ lumpy, (sold - most).clip(0) @ lumpy)
    return round(float(np.clip(missed / (fitted @ lumpy**2 + _SMEARING_PRIOR), 0, 3)), 3)


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})
def _smooth(
    sold: Floats, stockout: Bools, factor: Floats, origins: Ints, constants: Constants, start: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """A period's variance is taken as mean + dispersion * mean ** 1.5."""
    n, periods = sold.shape
    mean, variance = sold.copy(), np.zeros((n, periods), np.float32)
    expected = np.full((n, periods), np.nan, np.float32)
    statistics = np.zeros((n, len(origins), _COUNT), np.float32)
    sums, levels, lags = np.zeros((5, _SPEEDS)), np.zeros(_SPEEDS), np.zeros(_LAGS)
    decay, mix, floor = 0.5 ** (1 / np.array(constants.half_lives)), np.array(constants.level_mix), constants.floor
    for i in range(n):
        sums[:], lags[:] = 0.0, np.nan
        excess = errors = stockouts = 0.0
        origin = known = since_sale = since_known = age = 0
        for value in sold[i, :start]:
            observed = not np.isnan(value)
            age, known = age + (age > 0 or value > 0), known + observed
            since_sale, since_known = 0 if value > 0 else since_sale + observed, 0 if observed else since_known + 1
            counted = 1.0 * (age > 0 and observed)
            sums[_DEMAND, -1] = sums[_DEMAND, -1] * decay[-1] + (value if counted else 0.0)
            sums[_FACTOR, -1] = sums[_SEEN, -1] = sums[_SEEN, -1] * decay[-1] + counted
            sums[_ZEROS, -1] = sums[_ZEROS, -1] * decay[-1] + counted * (value == 0)
        for t in range(start, periods + 1):
            level, dispersion = _level(sums, levels, mix, constants.level_prior), max((excess + 2) / (errors + 3), 0.0)
            if origin < len(origins) and origins[origin] == t:
                row = statistics[i, origin]
                row[LEVEL], row[DISPERSION], row[KNOWN] = level, dispersion, known
                _describe(
                    row[KNOWN + 1 :],
                    level + floor,
                    sums,
                    levels,
                    lags,
                    stockouts,
                    since_sale,
                    since_known,
                    min(age, constants.oldest),
                )
                origin += 1
            if t == periods:
                break
            value, fitted = float(sold[i, t]), level * factor[i, t]
            if stockout[i, t] and value > 0:
                prior = fitted + floor if age else value
                value, variance[i, t] = at_least(value, prior, _variance(prior, constants.tail_dispersion * dispersion))
                mean[i, t] = value
            observed = not np.isnan(value)
            if age:
                expected[i, t] = fitted
            if age and observed:
                size = (fitted + level) / 2 + 0.2
                error = ((value - fitted) ** 2 + variance[i, t] - fitted) / (size * math.sqrt(size))
                excess, errors = excess * decay[4] + min(error, 30 + 10 * dispersion), errors * decay[4] + 1
            age += age > 0 or value > 0  # the time before the first sale is taken as before launch
            counted = value if age else np.nan
            if len(origins):
                for k in range(_LAGS - 1, 0, -1):
                    lags[k] = lags[k - 1]
                lags[0] = value / factor[i, t]
                stockouts += (stockout[i, t] - stockouts) * (1 - decay[2])
                known, since_known = known + observed, 0 if observed else since_known + 1
                since_sale = 0 if value > 0 else since_sale + observed
                _fade(sums, _ROOTS, decay, counted, math.sqrt(counted / factor[i, t]))
                _fade(sums, _SEEN, decay, counted, 1.0)
                _fade(sums, _ZEROS, decay, counted, 1.0 * (counted == 0))
            if age > constants.settling and value > fitted + 1:  # One outlier may move a settled level only so far.
                value = min(value, fitted + 1 + constants.surprise * math.sqrt(_variance(fitted, dispersion)))
            # A peak counts for less: its factor is the least certain.
            trust = 1 / (factor[i, t] * math.sqrt(factor[i, t])) if factor[i, t] > 1 else 1.0
            _fade(sums, _DEMAND, decay, counted, value * trust)
            _fade(sums, _FACTOR, decay, counted, factor[i, t] * trust)
    return mean, variance, expected, statistics


@njit(inline="always")
def _variance(mean: float, dispersion: float) -> float:
    return mean + dispersion * mean * math.sqrt(mean)


@njit(inline="always")
def _fade(sums: Floats, which: int, decay: Floats, counted: float, amount: float) -> None:
    """Fade one kind of sums, and add `amount` unless the period is not `counted`, which is NaN."""
    amount = 0.0 if np.isnan(counted) else amount
    for k in range(_SPEEDS):
        sums[which, k] = sums[which, k] * decay[k] + amount


@njit(inline="always")
def _level(sums: Floats, levels: Floats, mix: Floats, prior: float) -> float:
    """Fill `levels` and mix them. Each leans on the next slower one as its own evidence fades."""
    slower, mixed = sums[_DEMAND, -1] / (sums[_FACTOR, -1] + 1e-30), 0.0
    for k in range(_SPEEDS - 1, -1, -1):
        slower = levels[k] = (sums[_DEMAND, k] + prior * slower) * (1 / (sums[_FACTOR, k] + prior))
        mixed += mix[k] * slower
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
    age: float,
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
        math.log1p(age),
        math.log(scale),
    )
    for k, value in enumerate(rest):
        row[_SPEEDS + _LAGS + k] = value
