"""A trained forecaster: from a panel to the distribution of its next periods."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np

from app.core.arrays import Floats
from app.core.artifact import Saved
from app.core.chunks import Runner, in_turn
from app.core.forecasting import models
from app.core.forecasting.dispersion import Dispersion
from app.core.forecasting.features.matrix import feature_matrix, grid
from app.core.forecasting.features.pooled import (
    NO_ORIGINS,
    FeatureSpec,
    PooledPanel,
    PooledSource,
    with_momentum,
    with_seasons,
)
from app.core.forecasting.forecast import Forecast, concatenate
from app.core.forecasting.models import Member
from app.core.history import smoothing
from app.core.panel import PanelSource

_SHORT_HISTORY = 4  # known periods


@dataclass(frozen=True)
class Forecaster:
    """`weights` blends the `members` by name. `fell_back` means that a moving average stands in for one."""

    design: FeatureSpec
    members: dict[str, Member]
    weights: dict[str, float]
    dispersion: Dispersion
    correlation: float
    fell_back: bool

    def forecast(self, panel: PanelSource, horizon: int, run: Runner = in_turn) -> Forecast:
        """Every series of a panel that has at least one. Past the learned horizon, the last level goes on."""
        return concatenate(list(run(self.predict, self.pool(panel, horizon, run).pieces())))

    def pool(self, panel: PanelSource, horizon: int, run: Runner = in_turn) -> PooledSource:
        """The part of a forecast that reads all series together."""
        return with_momentum(with_seasons(panel, self.design, horizon, run), run)

    def lost_sales(self, panel: PanelSource, run: Runner = in_turn) -> Floats:
        """(n, T) estimated demand beyond sales, in stock units: 0 unless stock ran out after the first sale."""
        return np.concatenate(list(self.lost_sales_by_chunk(panel, run)))

    def lost_sales_by_chunk(self, panel: PanelSource, run: Runner = in_turn) -> Iterator[Floats]:
        return run(_lost_sales, with_seasons(panel, self.design, 1, run).pieces())

    def predict(self, block: PooledPanel) -> Forecast:
        """The rest, for a chunk of the pooled series. None depends on which others are in it."""
        n, now, horizon = len(block.panel), np.array([block.panel.periods]), block.horizon
        learned, smoothed = min(horizon, self.design.horizon), block.smooth(now)
        rows = feature_matrix(block, smoothed, *grid(1, n, learned))
        mean = blend({name: member.predict(rows) for name, member in self.members.items()}, self.weights)
        variance, zero_inflation = (values.reshape(n, learned) for values in self.dispersion.around(rows, mean))
        last = np.minimum(np.arange(horizon), learned - 1)
        factor = block.factor[:, block.panel.periods :][:, :horizon]
        growth = factor / factor[:, last]
        mean, variance = mean.reshape(n, learned)[:, last], variance[:, last]
        known = smoothed.statistics[:, 0, smoothing.KNOWN]
        flags = {
            "no_history": known == 0,
            "short_history": (known > 0) & (known < _SHORT_HISTORY),
            "spike_ignored": block.counts.spike,
            "fallback_moving_average": np.full(n, self.fell_back),
        }
        variance = mean * growth + (variance - mean) * growth**2
        mean, variance = in_stock_units(mean * growth, variance, block.counts.unit)
        return Forecast(
            block.panel.cutoff, mean, variance, block.counts.unit, self.correlation, flags, zero_inflation[:, 0]
        )

    def save(self) -> Saved:
        values = {
            "design": asdict(self.design),
            "weights": self.weights,
            "spread": self.dispersion.coefficients,
            "correlation": self.correlation,
            "fell_back": self.fell_back,
        }
        return Saved(values, {name: member.save() for name, member in self.members.items()})

    @classmethod
    def load(cls, saved: Saved) -> "Forecaster":
        values, members = saved.values, {name: models.kind(name).load(data) for name, data in saved.files.items()}
        design, dispersion = FeatureSpec(**values["design"]), Dispersion(values["spread"])
        return cls(design, members, values["weights"], dispersion, values["correlation"], values["fell_back"])


def blend(means: dict[str, Floats], weights: dict[str, float]) -> Floats:
    return np.asarray(np.sum([weight * means[name] for name, weight in weights.items()], axis=0, dtype=float))


def in_stock_units(mean: Floats, variance: Floats, unit: Floats) -> tuple[Floats, Floats]:
    return (mean * unit[:, None]).astype(np.float32), (variance * unit[:, None] ** 2).astype(np.float32)


def _lost_sales(block: PooledPanel) -> Floats:
    smoothed, counts = block.smooth(NO_ORIGINS), block.counts
    lost = np.where(np.isnan(counts.sold), smoothed.expected, smoothed.mean - counts.sold)
    return np.asarray(np.nan_to_num(lost) * counts.stockout * counts.unit[:, None], np.float32)
