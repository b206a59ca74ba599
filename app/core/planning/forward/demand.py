"""Paths of demand whose level drifts, with the forecast that a planner would make afresh along each.

A line's level is its own random walk, as wide as the model's calibrated totals say, times one that all lines share.
The planner sees only the demand, and follows the level by a Kalman filter.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from app.core import distributions
from app.core.arrays import Floats
from app.core.calendar import Calendar
from app.core.forecasting import totals
from app.core.forecasting.forecast import Forecast

_LEVELS = (np.arange(40) + 0.5) / 40
_PRIOR_DRIFT = 0.2**2  # in a year
_PRIOR_YEARS = 1.0  # of history, which that counts as
_MEDIAN_SQUARE = 0.455  # of a standard normal
_TINY = 1e-6


@dataclass(frozen=True)
class SharedError:
    """How all demand together strays from its forecast, as variances of logs: a random walk's step, and noise."""

    drift: float
    noise: float

    @classmethod
    def of(cls, sales: Floats, calendar: Calendar) -> "SharedError":
        """From (n, T) sales, NaN where unknown: the part of their changes that two halves of the series have in common.

        What a year earlier explains is left out, as a forecast knows its seasons.
        """
        year, week = calendar.per_year, max(round(7 / calendar.days), 1)
        quarter, prior = year // 4, _PRIOR_DRIFT / year
        scaled = sales / np.sqrt(1 + np.nansum(sales, axis=1, keepdims=True) / sales.shape[1])
        near, far = (_shared_change(scaled, lag, window, year) for lag, window in ((week, 1), (quarter, quarter)))
        if np.isnan(far):
            return cls(prior, float(np.nan_to_num(near)) / 2)
        # Under a random walk, the means of neighbouring windows differ by two thirds of a window's steps.
        drift, years = max(far - near / quarter, 0) / (2 / 3 * quarter), sales.shape[1] / year - 0.5
        return cls((drift * years + prior * _PRIOR_YEARS) / (years + _PRIOR_YEARS), max(near - drift * week, 0) / 2)

    def draw(self, periods: int, paths: int) -> Floats:
        """(periods, paths) logs of the factor on all demand. Even few paths have the right spread."""
        rng, scores = np.random.default_rng(0), np.tile(ndtri((np.arange(paths) + 0.5) / paths), (periods, 1))
        walk = rng.permuted(scores, axis=1).cumsum(axis=0)
        walk *= np.sqrt(self.drift * np.arange(1, periods + 1)[:, None] / walk.var(axis=1, keepdims=True))
        return np.asarray(walk + np.sqrt(self.noise) * rng.permuted(scores, axis=1), np.float32)


def _shared_change(sales: Floats, lag: int, window: int, year: int) -> float:
    """The covariance of two halves' log changes between `window` periods and those `lag` later. NaN if unknown.

    Only series that are known at both ends count. It comes from a median, so that a peak does not pass for drift.
    """
    if sales.shape[1] <= lag + window:
        return np.nan
    known = ~np.isnan(sales[:, lag:] + sales[:, :-lag])

    def logs(values: Floats, half: int) -> Floats:
        total = np.where(known, values, 0)[half::2].sum(axis=0, dtype=float)
        return np.asarray(np.log(np.convolve(total, np.ones(window), "valid") + 1))

    one, other = (logs(sales[:, lag:], half) - logs(sales[:, :-lag], half) for half in (0, 1))
    found = [np.median(one * other)]
    if len(one) >= year + year // 8:
        found.append(np.median((one[year:] - one[:-year]) * (other[year:] - other[:-year])) / 2)
    return max(float(min(found)), 0.0) / _MEDIAN_SQUARE


def at_level(forecast: Forecast, season: Floats, level: Floats) -> Forecast:
    """The forecast of (n, H) `season` times (n,) `level`, with the spread of one that has just been made.

    The variance beyond a Poisson's grows with the square of a season, and with a level to the power 1.5.
    """
    unit, (usual, spread) = forecast.unit[:, None], usual_period(forecast).T[..., None]
    beyond = (spread - usual * unit).clip(0) / usual.clip(_TINY) ** 2 * level[:, None] ** 1.5

    def moments(mean: Floats) -> list[Floats]:
        return [mean * level[:, None], mean * level[:, None] * unit + beyond * mean**2]

    mean, variance = (values.astype(np.float32) for values in moments(season))
    return replace(forecast, mean=mean, variance=variance, ordinary=np.hstack(moments(forecast.ordinary[:, :1])))


def usual_period(forecast: Forecast) -> Floats:
    """(n, 2) the mean and variance of an ordinary period or, where that is unknown or empty, of the busiest."""
    lines, busiest = np.arange(len(forecast)), forecast.mean.argmax(axis=1)
    peak = np.column_stack([forecast.mean[lines, busiest], forecast.variance[lines, busiest]])
    return np.where(forecast.ordinary[:, :1] > peak[:, :1] / 100, forecast.ordinary, peak).astype(float)


def own_drift(forecast: Forecast, span: int) -> tuple[Floats, Floats]:
    """(n,) variances of the log of each line's level: today, and of each period's step.

    Together they give the total over `span` periods, or as many as were calibrated, the variance of its quantiles.
    """
    mean, variance = (usual_period(forecast) / np.column_stack([forecast.unit, forecast.unit**2])).T
    length = np.where(forecast.calibrated, np.minimum(forecast.longest_span, span), span).clip(2)
    spans = np.column_stack([np.ones(len(mean)), mean, variance, np.sqrt(variance)]) * length[:, None]
    shape = forecast.correlation, forecast.zero_inflation, forecast.longest_span, forecast.corrections
    total = totals.quantiles(spans, *shape, _LEVELS)[0].clip(0).var(axis=1)
    squared = mean.clip(_TINY) ** 2
    of_level = np.log1p((total / length - (1 - forecast.correlation) * variance).clip(0) / length / squared)
    today = np.minimum(np.log1p(forecast.correlation * variance / squared), of_level)
    return today, 3 * (of_level - today) / length


class DemandPaths:
    """Demand for n lines on P paths, a period at a time. Over the paths, its mean is the forecast's.

    believed  (n, P) the level that the planner has inferred so far, as a multiple of today's forecast
    spread    (n,) the standard deviation of its log, a quarter of a year on
    """

    def __init__(self, forecast: Forecast, shared: SharedError, paths: int, seed: int) -> None:
        self._forecast, self._rng, self._paths = forecast, np.random.default_rng(seed), paths
        self._shared, self._common = shared, shared.draw(forecast.horizon, paths)
        span = forecast.calendar.per_year // 2
        today, self._step = own_drift(forecast, span)
        scores = np.tile(ndtri((np.arange(paths) + 0.5) / paths).astype(np.float32), (len(forecast), 1))
        self._scores, self._period = scores, 0
        self._own = self._rng.permuted(scores, axis=1) * np.sqrt(today, dtype=np.float32)[:, None]
        self._doubt = np.expm1(today)
        self.believed = np.ones(scores.shape, np.float32)
        self.spread: Floats = np.sqrt(today + (self._step + shared.drift) * span / 2)

    def draw(self, column: int) -> Floats:
        """(n, P) the next period's demand, in steps of the unit. The forecast has it in `column`."""
        rng, forecast, shape = self._rng, self._forecast, self.believed.shape
        mean, variance = forecast.mean[:, column] / forecast.unit, forecast.variance[:, column] / forecast.unit**2
        self._own += rng.permuted(self._scores, axis=1) * np.sqrt(self._step, dtype=np.float32)[:, None]
        level = np.exp(self._own + self._common[self._period])
        self._period += 1
        levels = (np.arange(self._paths) + rng.random((len(mean), 1))) / self._paths
        noise = distributions.quantiles(mean, (1 - forecast.correlation) * variance, forecast.zero_inflation, levels)
        wanted = rng.permuted(noise.astype(np.float32), axis=1) * (level / level.mean(axis=1, keepdims=True))
        return np.asarray(np.floor(wanted + rng.random(shape, np.float32)))

    def by_day(self, demand: Floats, shares: Floats) -> Iterator[Floats]:
        """What `draw` gave, in stock units, on days with these (n, days) shares of it. Units stay whole."""
        unit, so_far = self._forecast.unit.astype(np.float32)[:, None], np.zeros((), np.float32)
        rounding = self._rng.random(demand.shape, np.float32) * np.float32(0.999)
        for share in shares.cumsum(axis=1, dtype=float).T.astype(np.float32):
            before, so_far = so_far, np.floor(demand * share[:, None] + rounding)
            yield (so_far - before) * unit

    def observe(self, column: int, demand: Floats) -> None:
        """Let the planner learn from what `draw` gave."""
        forecast = self._forecast
        mean, variance = forecast.mean[:, column] / forecast.unit, forecast.variance[:, column] / forecast.unit**2
        doubt = self._doubt + self._step + self._shared.drift
        noise = (1 - forecast.correlation) * variance + self._shared.noise * mean**2
        gain = doubt * mean**2 / (doubt * mean**2 + noise).clip(_TINY**2)
        self._doubt = doubt * (1 - gain)
        self.believed *= (1 - gain).astype(np.float32)[:, None]
        self.believed += demand * (gain / mean.clip(_TINY)).astype(np.float32)[:, None]
