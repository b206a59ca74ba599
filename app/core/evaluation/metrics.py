"""Forecast accuracy. Each metric is a ratio of sums, so one formula gives it for a series and for the whole."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from pydantic import BaseModel, Field

from app.core.arrays import Bools, Floats, Ints
from app.core.calendar import Calendar
from app.core.forecasting.forecast import Forecast

LEVELS = np.arange(1, 10) / 10  # of the quantile loss; the first and the last bound the 80% band
_SMALL_SALES = 5  # units in a period
_CLOSE = 0.5  # a forecast within this share of demand, or within one unit, is no large miss


class Score(BaseModel):
    """One metric, as a fraction where it is a share: 0.31 is 31%. Null where it is undefined."""

    pooled: float | None = Field(description="Over all series as one long vector.")
    per_series: float | None = Field(description="The average of each series' own value.")
    left_out: int = Field(description="Series for which the metric is undefined, and so are not in that average.")


class Scores(BaseModel):
    series: int
    points: int = Field(description="Forecasts of one series for one period that were scored.")
    wape: Score
    rmse: Score
    r2: Score
    mape: Score
    robust: Score
    stable: Score
    bias: Score
    mase: Score
    quantile_loss: Score
    coverage: Score


def ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN where `bottom` is not above 0."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))


def known_mean(values: Floats, axis: int | None = None) -> Floats:
    """The mean of what is not NaN; NaN, with no warning, where that is nothing."""
    return ratio(np.nansum(values, axis, float), np.sum(~np.isnan(values), axis))


def number(value: Floats | float) -> float | None:
    """For JSON, which has no NaN."""
    return round(float(value), 6) if np.isfinite(value) else None


def since_launch(history: Floats) -> Floats:
    """(n, T) demand with NaN before each series' first sale."""
    return np.where(np.logical_or.accumulate(history > 0, axis=1), history, np.nan)


def week_length(calendar: Calendar) -> int:
    """The periods from one to the next that is like it: 7 for days, and otherwise 1."""
    return 7 if calendar.period == "day" else 1


def scaled_errors(actual: Floats, forecast: Floats, history: Floats, lag: int = 1) -> Floats:
    """(n, H) absolute errors over the mean step between periods `lag` apart in (n, T) history. Their mean is MASE.

    NaN where the actual is unknown, or the history never moved.
    """
    history = since_launch(history)
    step = known_mean(np.abs(history[:, lag:] - history[:, :-lag]), axis=1)
    return ratio(np.abs(forecast - actual), step[:, None])


@dataclass(frozen=True)
class Points:
    """Forecasts beside what happened. Each field is (n, W, H): series, origins and periods ahead.

    actual     NaN where there is nothing to score
    low, high  the 80% band
    pinball    the quantile loss, averaged over LEVELS
    scaled     the `scaled_errors`
    """

    actual: Floats
    mean: Floats
    low: Floats
    high: Floats
    pinball: Floats
    scaled: Floats

    @classmethod
    def of(cls, forecast: Forecast, actual: Floats, history: Floats) -> "Points":
        """One origin: the (n, H) demand that came, and the (n, T) demand before it."""
        quantiles = forecast.quantiles(LEVELS).astype(np.float32)
        over = quantiles - actual[..., None]
        pinball = (over * ((over > 0) - LEVELS)).mean(axis=-1)
        scaled = scaled_errors(actual, forecast.mean, history, week_length(forecast.calendar))
        columns = actual, forecast.mean, quantiles[..., 0], quantiles[..., -1], pinball, scaled
        return cls(*(column[:, None].astype(np.float32) for column in columns))

    @classmethod
    def join(cls, origins: Sequence["Points"]) -> "Points":
        return cls(*(np.concatenate([getattr(part, f.name) for part in origins], axis=1) for f in fields(cls)))

    def strung(self, origins: Ints, ahead: Ints) -> "Points":
        """(n, 1, K): these K points of each series, as if one origin had forecast them in a row."""
        return Points(*(getattr(self, f.name)[:, None, origins, ahead] for f in fields(self)))

    def scores(self, where: Bools | bool = True) -> Scores:
        """Every metric, over the points that `where` picks. It broadcasts to (n, W, H)."""
        return _scores(self._sums(where & ~np.isnan(self.actual)))

    @cached_property
    def by_series(self) -> dict[str, Floats]:
        """Every metric of each series, or NaN."""
        return _metrics(self._sums(~np.isnan(self.actual)))

    def scores_apart(self, groups: dict[str, Bools]) -> dict[str, Scores]:
        """For each group that has something to score."""
        return {name: scores for name, where in groups.items() if (scores := self.scores(where)).points}

    def scores_by_horizon(self) -> dict[str, Scores]:
        known = ~np.isnan(self.actual)
        return {
            str(step + 1): _scores(self._sums(known, slice(step, step + 1)))
            for step in np.flatnonzero(known.any(axis=(0, 1)))
        }

    def _sums(self, picked: Bools, ahead: slice = slice(None)) -> dict[str, Floats]:
        return {
            name: np.einsum("nwh,nwh->n", term[..., ahead], picked[..., ahead], dtype=float)
            for name, term in self._terms.items()
        }

    @cached_property
    def _terms(self) -> dict[str, Floats]:
        """What each point adds to each sum. A move from one period to the next counts at the later one."""
        actual, error = self.actual, self.mean - self.actual
        miss, small = np.abs(error), actual <= _SMALL_SALES
        moved, fitted = (np.diff(values, prepend=np.float32(np.nan)) for values in (actual, self.mean))
        terms = {
            "points": ~np.isnan(actual),
            "actual": actual,
            "actual_squared": np.square(actual, dtype=float),
            "error": error,
            "miss": miss,
            "miss_squared": np.square(error, dtype=float),
            "sold": actual > 0,
            "relative_miss": ratio(miss, actual),
            "scalable": ~np.isnan(self.scaled),
            "scaled": self.scaled,
            "pinball": self.pinball,
            "covered": (self.low <= actual) & (actual <= self.high),
            "close": miss <= np.maximum(_CLOSE * actual, 1),
            "moves": ~np.isnan(moved),
            # A move of less than a unit counts in part, or the sign of a tiny one would swing the score.
            "followed": 1 - np.abs(moved.clip(-1, 1) - fitted.clip(-1, 1)) / 2,
            "overreaction": np.maximum(np.abs(fitted) - np.abs(moved), 0),
            "small": small,
            "small_miss": small * miss / (actual + 1),
        }
        return {name: np.nan_to_num(term) for name, term in terms.items()}


def _scores(by_series: dict[str, Floats]) -> Scores:
    """From each series' sums of `Points._terms`."""
    scored = by_series["points"] > 0
    sums = {name: values[scored] for name, values in by_series.items()}
    whole = _metrics({name: values.sum(keepdims=True) for name, values in sums.items()})
    scores = {
        name: Score(pooled=number(whole[name][0]), per_series=number(known_mean(v)), left_out=np.isnan(v).sum())
        for name, v in _metrics(sums).items()
    }
    return Scores(series=scored.sum(), points=sums["points"].sum(), **scores)


def _metrics(total: dict[str, Floats]) -> dict[str, Floats]:
    """From sums of `Points._terms`. NaN where a metric is undefined."""

    def per(top: str, bottom: str) -> Floats:
        return ratio(total[top], total[bottom])

    wape = per("miss", "actual")
    variation = total["actual_squared"] - total["actual"] * per("actual", "points")
    variation *= variation > 1e-12 * total["actual_squared"]  # what rounding leaves of a constant series
    robust = np.array([np.maximum(1 - wape, 0), per("close", "points"), per("followed", "moves")])
    return {
        "wape": wape,
        "rmse": np.sqrt(per("miss_squared", "points")),
        "r2": 1 - ratio(total["miss_squared"], variation),
        "mape": per("relative_miss", "sold"),
        "robust": np.where(np.isnan(wape), np.nan, known_mean(robust, axis=0)),
        "stable": wape + (per("overreaction", "actual") + np.nan_to_num(per("small_miss", "small"))) / 2,
        "bias": per("error", "actual"),
        "mase": per("scaled", "scalable"),
        "quantile_loss": 2 * per("pinball", "actual"),
        "coverage": per("covered", "points"),
    }
