"""What a forecaster sees: one row for a series, an origin and a period ahead, from history before the origin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from app.core.arrays import Floats, Ints, Rows
from app.core.forecasting.features.block import PooledPanel
from app.core.history import smoothing


@dataclass(frozen=True)
class FeatureMatrix:
    """m rows to forecast, in steps of each series' unit.

    features  (m, F), free of the series' scale but for `log_level`
    base      (m,) the moving average with its seasons and promotions, which learned members correct
    series    (m,) row of `history`, and `origin` the number of its columns that may be read
    ahead     (m,) periods after the origin, from 0
    history   (n, T) demand, NaN where unknown
    names     of the F features
    """

    features: Floats
    base: Floats
    series: Ints
    origin: Ints
    ahead: Ints
    history: Floats
    names: list[str]

    def __len__(self) -> int:
        return len(self.base)

    @property
    def target(self) -> Ints:
        """(m,) the column that each row forecasts."""
        return self.origin + self.ahead

    def columns(self, names: Sequence[str]) -> Floats:
        return self.features[:, [self.names.index(name) for name in names]]

    def take(self, rows: Rows) -> "FeatureMatrix":
        where = (self.series[rows], self.origin[rows], self.ahead[rows])
        return FeatureMatrix(self.features[rows], self.base[rows], *where, self.history, self.names)

    @staticmethod
    def join(parts: list["FeatureMatrix"]) -> "FeatureMatrix":
        """Rows of the same series, read from the last part's history."""
        columns = zip(*((p.features, p.base, p.series, p.origin, p.ahead) for p in parts), strict=True)
        features, base, series, origin, ahead = map(np.concatenate, columns)
        return FeatureMatrix(features, base, series, origin, ahead, parts[-1].history, parts[-1].names)


def grid(origins: int, series: int, horizon: int) -> tuple[Ints, Ints, Ints]:
    """Every origin, series and period ahead, in that order of nesting."""
    which, rows, ahead = np.indices((origins, series, horizon)).reshape(3, -1)
    return which, rows, ahead


def feature_matrix(
    block: PooledPanel, smoothed: smoothing.Demand, which: Ints, series: Ints, ahead: Ints
) -> FeatureMatrix:
    """Rows for each `series` from the origin `smoothed.origins[which]`."""
    origin, statistics = smoothed.origins[which], smoothed.statistics[series, which]
    target = origin + ahead
    factor = block.factor_from(series, origin, ahead)
    season, moment = target // block.design.cycle, origin - block.start
    chain_momentum, *momentum = (s.table[s.codes[series], :, moment] for s in block.shared["momentum"])
    chain_seasons, *seasons = (s.table[s.codes[series], :, season] for s in block.shared["seasons"])
    groups = max(len(seasons), 1)
    columns = [
        np.log(np.stack([ahead + 1, factor, statistics[:, smoothing.DISPERSION] + 0.1], axis=1), dtype=np.float32),
        statistics[:, smoothing.KNOWN + 1 :],
        block.own_seasons[series, :, season],
        # What groups share is averaged: apart, it would name each period, and learners would memorise them.
        sum(seasons, np.zeros_like(chain_seasons)) / groups,
        sum((group - chain_momentum for group in momentum), np.zeros_like(chain_momentum)) / groups,
        chain_momentum[:, 1:],
        *([block.offers[series, :, target]] if block.design.offers else []),
        *block.features(smoothed, series, origin, ahead),
    ]
    base = (statistics[:, smoothing.LEVEL] + block.constants.floor) * factor
    computed, names = block.design.computed, block.design.features
    matrix = FeatureMatrix(np.hstack(columns), base, series, origin, ahead, smoothed.mean, computed)
    return matrix if names == computed else replace(matrix, features=matrix.columns(names), names=names)
