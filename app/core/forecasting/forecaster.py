"""A trained forecaster: from a panel to the distribution of its next periods."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.artifact import Saved
from app.core.chunks import Runner, chunks, in_turn
from app.core.forecasting import models
from app.core.forecasting.error_model import ErrorModel
from app.core.forecasting.features import events
from app.core.forecasting.features.block import NO_ORIGINS, PooledPanel
from app.core.forecasting.features.matrix import feature_matrix, grid
from app.core.forecasting.features.pooled import Keep, PooledSource, series_per_chunk, with_momentum, with_seasons
from app.core.forecasting.features.spec import FeatureSpec
from app.core.forecasting.forecast import Forecast, concatenate
from app.core.forecasting.models import Member
from app.core.history.outliers import coming_peaks, yearly_peaks
from app.core.panel import PanelSource

_SHORT_HISTORY = 4  # known periods
_PEAK_VARIATION = 0.25  # the standard deviation of a yearly peak, over its mean


@dataclass(frozen=True)
class Forecaster:
    """`weights` blends the `members` by name. `fell_back` means that a moving average stands in for one."""

    design: FeatureSpec
    members: dict[str, Member]
    weights: dict[str, float]
    errors: ErrorModel
    fell_back: bool

    def forecast(self, panel: PanelSource, horizon: int, run: Runner = in_turn) -> Forecast:
        """Every series of a panel that has at least one. Past the learned horizon, the last level goes on."""
        return concatenate(list(run(self.predict, self.pool(panel, horizon, run).pieces())))

    def pool(self, panel: PanelSource, horizon: int, run: Runner = in_turn, keep: Keep | None = None) -> PooledSource:
        """The part of a forecast that reads all series together."""
        start = int(max(panel.periods - self.design.constants.memory, 0))
        return replace(
            with_momentum(with_seasons(panel, self.design, horizon, run, start=start), run, keep), sales=None
        )

    def lost_sales(self, panel: PanelSource, run: Runner = in_turn) -> Floats:
        """(n, T) estimated demand beyond sales, in stock units: 0 unless stock ran out after the first sale."""
        return np.concatenate(list(self.lost_sales_by_chunk(panel, run)))

    def lost_sales_by_chunk(self, panel: PanelSource, run: Runner = in_turn) -> Iterator[Floats]:
        return run(_lost_sales, map(with_seasons(panel, self.design, 1, run).take, chunks(len(panel))))

    def predict(self, block: PooledPanel) -> Forecast:
        """The rest, for a chunk of the pooled series. None depends on which others are in it."""
        return concatenate(list(map(self._predict, _parts(block))))

    def _predict(self, block: PooledPanel) -> Forecast:
        panel, counts, horizon = block.panel, block.counts, block.horizon
        learned, smoothed = min(horizon, self.design.depth), block.smooth(np.array([panel.periods]))
        rows = feature_matrix(block, smoothed, *grid(1, len(panel), learned))
        mean = blend({name: member.predict(rows) for name, member in self.members.items()}, self.weights)
        coming = np.arange(len(panel))[:, None], panel.periods, np.arange(max(horizon, learned))
        forecast = self.errors.around(rows, mean, block.factor_from(*coming), counts.unit, self.design.cycle)

        peaks = yearly_peaks(panel, counts.unit)
        if panel.events and peaks.any():  # A holiday's effect has what was not cut as an outlier.
            peaks &= counts.spike | ~panel.events.held(panel.events.short, panel.calendar, panel.first, panel.periods)
        known, since_sale = (smoothed.statistic(name)[:, 0] for name in ("known", "since_sale"))
        year, idle = panel.calendar.per_year, np.expm1(since_sale).round()
        flags = {
            "no_history": known == 0,
            "short_history": (known > 0) & (known < _SHORT_HISTORY),
            "spike_ignored": (counts.spike & ~peaks)[:, -year:].any(axis=1),
            "unexplained_zeros": counts.unexplained[:, -year // 2 :].any(axis=1),
            "dormant": idle >= year * block.constants.dormancy,
            "fallback_moving_average": np.full(len(panel), self.fell_back),
        }
        forecast = replace(forecast, first=panel.cutoff, calendar=panel.calendar, flags=flags)
        forecast, closed = _with_peaks(forecast, coming_peaks(panel, peaks, horizon)), block.closed_from(*coming)
        return _naming_events(forecast.closed_on(closed), block, block.weekday_from(*coming), closed)

    def save(self) -> Saved:
        errors = self.errors.save()
        values = {"design": self.design.to_json(), "weights": self.weights, "fell_back": self.fell_back}
        return Saved(
            values | errors.values, {name: member.save() for name, member in self.members.items()} | errors.files
        )

    @classmethod
    def load(cls, saved: Saved) -> "Forecaster":
        values, weights = saved.values, saved.values["weights"]
        members = {name: models.kind(name).load(saved.files[name]) for name in weights}
        return cls(
            FeatureSpec.from_json(values["design"]), members, weights, ErrorModel.load(saved), values["fell_back"]
        )


def blend(means: dict[str, Floats], weights: dict[str, float]) -> Floats:
    return np.asarray(np.sum([weight * means[name] for name, weight in weights.items()], axis=0, dtype=float))


def _parts(block: PooledPanel) -> Iterator[PooledPanel]:
    """Long histories are worked on in smaller chunks than they are read in."""
    parts = chunks(len(block.panel), series_per_chunk(block.panel))
    return map(block.take, parts) if len(parts) > 1 else iter([block])


def _naming_events(forecast: Forecast, block: PooledPanel, weekday: Floats, closed: Bools) -> Forecast:
    if not (block.exposure and block.event_effects and block.panel.events):
        return forecast
    coefficients, origin = block.event_effects.coefficients, block.panel.periods
    notable = events.notable(block.exposure, block.audience, coefficients, origin, weekday, closed)
    return replace(forecast, events=notable, event_names=block.panel.events.names)


def _with_peaks(forecast: Forecast, peaks: Floats) -> Forecast:
    """Where a yearly peak of (n, H) is above the mean, the forecast is that peak."""
    if not (raised := peaks > forecast.mean).any():
        return forecast
    variance = np.where(raised, peaks * forecast.unit[:, None] + (_PEAK_VARIATION * peaks) ** 2, forecast.variance)
    return replace(
        forecast, mean=np.maximum(peaks, forecast.mean).astype(np.float32), variance=variance.astype(np.float32)
    )


def _lost_sales(block: PooledPanel) -> Floats:
    return np.concatenate(list(map(_lost_in_part, _parts(block))))


def _lost_in_part(block: PooledPanel) -> Floats:
    smoothed, counts = block.smooth(NO_ORIGINS), block.counts
    lost = np.where(np.isnan(counts.sold), smoothed.expected, smoothed.mean - counts.sold)
    return np.asarray(np.nan_to_num(lost) * counts.stockout * counts.unit[:, None], np.float32)
