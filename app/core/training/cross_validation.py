"""Trains members on a bounded sample of a panel, and forecasts its recent past with members that did not see it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.chunks import Runner, chunks
from app.core.forecasting import models
from app.core.forecasting.features import pooling, promotions
from app.core.forecasting.features.effects import fit_effects
from app.core.forecasting.features.matrix import FeatureMatrix, feature_matrix, grid
from app.core.forecasting.features.pooled import NO_ORIGINS, FeatureSpec, PooledPanel, with_momentum, with_seasons
from app.core.forecasting.models import Member
from app.core.forecasting.training_set import TrainingSet, draw_demand, sample_training_set
from app.core.panel import PanelSource

FOLDS = 3
_MAX_CELLS = 500_000  # series times periods that members learn from
_MAX_DECISIONS = 50_000  # series times periods that are forecast out of fold
_MIN_SALES = 1500  # training rows in which something sold, below which trees and networks learn only noise


@dataclass(frozen=True)
class Fold:
    """What members learn from, and the rows that they then forecast."""

    training_set: TrainingSet
    matrix: FeatureMatrix


class CrossValidation:
    """The last periods of history are cut into FOLDS stretches. Each is forecast by members trained on all else.

    The last stretch is held out: no member or effect that forecasts it was fitted to it or to anything later.
    Three small things read the whole history: each series' weight in its groups, the cut of outliers, and the
    effects behind the groups' momentum.

    rows         the n series of the panel that are forecast out of fold, and `unit` their units
    origins      the T periods from which they are
    rows     for each origin, series and `depth` periods ahead, in that order of nesting
    answers      the demand that each row met, NaN where unknown or still to come
    members      by name, trained on everything
    out_of_fold  by name, the mean for each row
    """

    def __init__(self, panel: PanelSource, horizon: int, depth: int, seed: int, run: Runner) -> None:
        self.seed, self.run, self.depth = seed, run, depth
        rng, periods, year = np.random.default_rng(seed), panel.periods, panel.calendar.per_year
        self.stretch = min(max(year // 2, 9), periods // (FOLDS + 1))
        self.origins = np.arange(periods - FOLDS * self.stretch, periods)
        sample = _sample(panel, _MAX_CELLS // max(periods, 1), rng)
        whole = with_seasons(panel, _design(panel, sample, horizon), max(min(horizon, year), depth), run)
        self.design = replace(whole.design, effects=fit_effects(whole.take(sample), np.ones(periods, bool)))
        block = with_momentum(replace(whole, design=self.design), run).take(sample)
        played = np.sort(rng.permutation(len(sample))[: _MAX_DECISIONS // max(len(self.origins), 1)])
        self.rows, self.unit = sample[played], block.counts.unit[played]
        stretches = [*self.origins.reshape(FOLDS, self.stretch), NO_ORIGINS]
        self._folds = list(run(partial(_fold, block, played, depth, seed), stretches))
        self.matrix = FeatureMatrix.join([fold.matrix for fold in self._folds])
        drawn = draw_demand(block, block.smooth(NO_ORIGINS), rng)
        drawn = np.pad(drawn, ((0, 0), (0, depth)), constant_values=np.nan)
        self.answers = drawn[self.matrix.series, self.matrix.target]
        self.members: dict[str, Member] = {}
        self.out_of_fold: dict[str, Floats] = {}

    def by_origin(self, values: Floats) -> Floats:
        """A value for each row as (T, n, depth)."""
        return values.reshape(len(self.origins), len(self.rows), self.depth)

    def can_train(self, name: str) -> bool:
        enough = all(np.count_nonzero(fold.training_set.mean) >= _MIN_SALES for fold in self._folds)
        return enough or name not in models.LEARNERS

    def train(self, names: Iterable[str], done: Callable[[float], None]) -> None:
        """Fill `members` and `out_of_fold` for these members, calling `done` with the share finished."""
        names = [name for name in names if name not in self.members]
        plan = [(name, fold, self.seed) for fold in reversed(self._folds) for name in names]
        means: dict[str, list[Floats]] = {name: [] for name in names}
        for finished, ((name, *_), (member, mean)) in enumerate(zip(plan, self.run(_fit, plan), strict=True), 1):
            self.members.setdefault(name, member)
            means[name].insert(0, mean)
            done(finished / len(plan))
        self.out_of_fold |= {name: np.concatenate(parts) for name, parts in means.items()}


def _design(panel: PanelSource, sample: Ints, horizon: int) -> FeatureSpec:
    sampled = panel.take(sample)
    prices = promotions.prices_are_informative(sampled)
    offers = prices or (sampled.promo is not None and bool((sampled.promo > 0).any()))
    return FeatureSpec(min(horizon, panel.calendar.per_year), pooling.useful_groups(panel), prices, offers, [])


def _sample(panel: PanelSource, size: int, rng: np.random.Generator) -> Ints:
    """Up to `size` series in order, fast movers being likelier since they carry more of the cost."""
    recent = [np.nansum(panel.take(rows).sales[:, -13:], axis=1) for rows in chunks(len(panel))]
    weight = np.sqrt(1 + np.concatenate(recent) / 13)
    return np.sort(np.argsort(rng.exponential(size=len(panel)) / weight)[: max(size, 1)])


def _fold(block: PooledPanel, played: Ints, depth: int, seed: int, origins: Ints) -> Fold:
    """Learn from every period but those forecast from `origins`."""
    seen: Bools = ~np.isin(np.arange(block.panel.periods), origins[:, None] + np.arange(depth))
    if len(origins):
        block = replace(block, design=replace(block.design, effects=fit_effects(block, seen)))
    smoothed = block.smooth(np.arange(block.panel.periods + 1))
    which, series, ahead = grid(len(origins), len(played), depth)
    training_set = sample_training_set(block, smoothed, seen, np.random.default_rng(seed))
    return Fold(training_set, feature_matrix(block, smoothed, origins[which], played[series], ahead))


def _fit(task: tuple[str, Fold, int]) -> tuple[Member, Floats]:
    name, fold, seed = task
    member = models.kind(name).fit(fold.training_set, seed)
    return member, member.predict(fold.matrix) if len(fold.matrix) else np.zeros(0)
