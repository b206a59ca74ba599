"""The rows that forecasters learn from: a bounded sample of history that favours recent and near periods."""

from dataclasses import dataclass

import numpy as np

from app.core import distributions
from app.core.arrays import Bools, Floats, Ints
from app.core.forecasting.features.block import PooledPanel
from app.core.forecasting.features.matrix import FeatureMatrix, feature_matrix
from app.core.history import smoothing

_ROWS_PER_PERIOD = 4


@dataclass(frozen=True)
class TrainingSet:
    """Rows with their (m,) targets. Where stock ran out, `mean` is the expected demand and `drawn` a draw of it."""

    matrix: FeatureMatrix
    mean: Floats
    drawn: Floats


def draw_demand(block: PooledPanel, smoothed: smoothing.Demand, seed: int) -> Floats:
    """(n, T) demand in which each stockout is its sales plus a draw of the sales that it lost."""
    drawn, short = block.counts.sold.copy(), smoothed.variance > 0
    lost, levels = (smoothed.mean - drawn)[short], np.random.default_rng(seed).random(drawn.shape[::-1]).T[short]
    drawn[short] += distributions.quantiles(lost, smoothed.variance[short], np.zeros_like(lost), levels[:, None])[:, 0]
    return drawn


def sample_training_set(
    block: PooledPanel, smoothed: smoothing.Demand, seen: Bools, rows: int, seed: int
) -> TrainingSet:
    """`smoothed` has statistics at every origin from 0. Only the (T,) periods `seen` are targets, of up to `rows`."""
    drawn, rng = draw_demand(block, smoothed, seed), np.random.default_rng(seed)
    series, target = np.nonzero(~np.isnan(drawn) & seen)
    count = min(len(series) * min(_ROWS_PER_PERIOD, block.design.depth), rows)
    years_ago = (drawn.shape[1] - target) / block.panel.calendar.per_year
    chosen = _systematic(0.5 ** (years_ago / 2), count, rng)
    series, target = series[chosen], target[chosen]
    ahead = rng.permutation(_systematic((np.arange(block.design.depth) + 2.5) ** -1.7, len(chosen), rng))
    origin = (target - ahead).clip(0)
    usable = smoothed.statistics[series, origin, smoothing.KNOWN] > 0
    series, target, origin, ahead = series[usable], target[usable], origin[usable], ahead[usable]
    matrix = feature_matrix(block, smoothed, origin, series, ahead)
    return TrainingSet(matrix, smoothed.mean[series, target], drawn[series, target])


def _systematic(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """`count` indices in proportion to the weights, spread more evenly than independent draws."""
    points: Floats = (np.arange(count) + rng.random()) / max(count, 1) * weights.sum()
    return np.searchsorted(weights.cumsum()[:-1], points)
