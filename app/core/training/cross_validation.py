"""Blocked cross-validation: the recent past of a bounded sample, forecast by members that did not learn from it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.chunks import Runner, chunks
from app.core.forecasting import models
from app.core.forecasting.features import pooling, promotions
from app.core.forecasting.features.block import NO_ORIGINS, PooledPanel
from app.core.forecasting.features.effects import fit_effects, fit_lifts
from app.core.forecasting.features.matrix import FeatureMatrix, feature_matrix, grid
from app.core.forecasting.features.pooled import PooledSource, with_momentum, with_seasons
from app.core.forecasting.features.spec import FeatureSpec
from app.core.forecasting.models import Member
from app.core.forecasting.training_set import TrainingSet, draw_demand, sample_training_set
from app.core.history.constants import Constants
from app.core.history.smoothing import fit_smearing
from app.core.history.zeros import launch_share
from app.core.panel import Panel, PanelSource

FOLDS = 3
_DEPTH = 5  # periods ahead that members forecast out of fold. Later ones go on from the last.
_REACH_IN_DAYS = 91  # that forecasts are checked to out of fold. For weeks and months it is a year.
_MAX_CELLS = 500_000  # series times periods that members learn from
_ROWS, _FOLD_ROWS = 160_000, 70_000  # that the members in service learn from, and those of a fold
_MAX_DECISIONS = 100_000  # series times periods that are forecast out of fold
_MIN_SALES = 1500  # training rows in which something sold, below which trees and networks learn only noise


@dataclass(frozen=True)
class Fold:
    """What members learn from and then forecast, and (origins, n, reach) factors and closures from each origin on."""

    training_set: TrainingSet
    matrix: FeatureMatrix
    factor: Floats
    closed: Bools

    def can_train(self, name: str) -> bool:
        return name not in models.LEARNERS or int(np.count_nonzero(self.training_set.mean)) >= _MIN_SALES


class CrossValidation:
    """The last periods of history are cut into FOLDS stretches. Each is forecast by members trained on the others.

    With only earlier periods, the first stretches would know no season and overstate the errors. The last stretch is
    held out from them all: nothing that is forecast in it depends on any later period. Series that share a
    code in the (len(panel),) `family` are sampled together.

    rows         the n series of the panel that are forecast out of fold, and `unit` their units
    origins      the T periods from which they are
    matrix       for each origin, series and `depth` periods ahead, in that order of nesting
    factor       (T, n, reach) for the periods from each origin, and `closed` whether they are expected to be
    demand       (n, all periods) in steps of the unit, NaN where unknown, and 0 where it `was_closed`
    members      by name, trained on everything
    out_of_fold  by name, the mean for each row of the matrix
    """

    def __init__(self, panel: PanelSource, horizon: int, seed: int, run: Runner, family: Ints | None = None) -> None:
        self.seed, self.run = seed, run
        self.per_year, self.by_day = panel.calendar.per_year, panel.calendar.period == "day"
        rng, periods, year = np.random.default_rng(seed), panel.periods, panel.calendar.per_year
        reach = min(max(_REACH_IN_DAYS, horizon), year) if self.by_day else year
        self.stretch = min(max(year // 2, 9), reach, periods // (FOLDS + 1))
        self.origins, settled = np.arange(periods - FOLDS * self.stretch, periods), periods - self.stretch
        sample = _sample(panel, settled, _MAX_CELLS // max(periods, 1), rng, family)
        sampled = panel.take(sample)
        design = _design(sampled.cut(settled), pooling.useful_groups(panel), horizon)
        self.depth = min(max(_DEPTH, design.cycle), design.depth)

        whole = with_seasons(panel, design, reach, run, settled)
        effects = fit_effects(whole.take(sample), np.arange(periods) < settled)
        whole = with_momentum(replace(whole, design=replace(design, effects=effects)), run)
        block = whole.take(sample)
        ranks = np.argsort(rng.permutation(len(sample)))
        played = _first(ranks, _MAX_DECISIONS // max(len(self.origins), 1), None if family is None else family[sample])
        self.rows, self.unit = sample[played], block.counts.unit[played]
        stretches = [*self.origins.reshape(FOLDS, self.stretch), NO_ORIGINS]
        tasks = (_task(whole, block, sample, origins, self.depth) for origins in stretches)
        designs, self._folds = zip(*run(partial(_fold, played, self.depth, seed), tasks), strict=True)
        self.design: FeatureSpec = designs[-1]

        self.matrix = FeatureMatrix.join([fold.matrix for fold in self._folds])
        self.factor = np.concatenate([fold.factor for fold in self._folds])
        self.closed = np.concatenate([fold.closed for fold in self._folds])
        self.was_closed = block.was_closed[played]
        self.demand = np.where(self.was_closed, 0, draw_demand(block, block.smooth(NO_ORIGINS), seed)[played])
        self.members: dict[str, Member] = {}
        self.out_of_fold: dict[str, Floats] = {}

    def by_origin(self, values: Floats) -> Floats:
        """A value for each row of the matrix as (T, n, depth)."""
        return values.reshape(len(self.origins), len(self.rows), self.depth)

    def targets(self, known: int, periods: int, closed: float = np.nan) -> Floats:
        """(T, n, periods) the demand from each origin on. NaN if unknown, or past the first `known` origins.

        It is `closed` where the location was.
        """
        stop = self.demand.shape[1] - len(self.origins) + known
        padded = np.pad(
            np.where(self.was_closed, closed, self.demand)[:, :stop],
            ((0, 0), (0, len(self.origins) + periods)),
            constant_values=np.nan,
        )
        return padded[:, self.origins[:, None] + np.arange(periods)].swapaxes(0, 1)

    def can_train(self, name: str) -> bool:
        return bool(self._folds[FOLDS - 1].can_train(name))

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


def _design(sampled: Panel, groups: list[str], horizon: int) -> FeatureSpec:
    prices = promotions.prices_are_informative(sampled)
    offers = prices or (sampled.promo is not None and bool((sampled.promo > 0).any()))
    calendar, events = sampled.calendar, sampled.events is not None
    cycle, constants = 7 if calendar.period == "day" else 1, Constants.of(calendar.period)
    design = FeatureSpec(min(horizon, calendar.per_year), groups, prices, offers, [], [], constants, cycle, events)
    features = design.computed
    if calendar.period == "day" and sampled.periods < constants.oldest:
        # All series are then as old as the history, and learners would take a series' age for the date.
        features.remove("evidence")
        design = replace(design, constants=constants._replace(oldest=constants.settling))
    return replace(design, features=features, lifts=fit_lifts(sampled, design) if offers else [])


def _sample(panel: PanelSource, settled: int, size: int, rng: np.random.Generator, family: Ints | None) -> Ints:
    """Up to `size` series in order, fast movers being likelier since they carry more of the cost."""
    if len(panel) <= size:
        return np.arange(len(panel))
    recent = slice(max(settled - panel.calendar.per_year // 4, 0), settled)
    sold = np.concatenate([np.nansum(panel.take(rows).sales[:, recent], axis=1) for rows in chunks(len(panel))])
    weight = np.sqrt(1 + sold / max(recent.stop - recent.start, 1))
    return _first(rng.exponential(size=len(panel)) / weight, max(size, 1), family)


def _first(keys: Floats | Ints, count: int, family: Ints | None) -> Ints:
    """The rows with the `count` lowest keys, in order. Each takes the key of the first row of its family."""
    if family is not None:
        _, firsts, of = np.unique(family, return_index=True, return_inverse=True)
        keys = keys[firsts[of]]
    return np.sort(np.argsort(keys, kind="stable")[:count])


def _task(whole: PooledSource, block: PooledPanel, sample: Ints, origins: Ints, depth: int) -> tuple[PooledPanel, Ints]:
    """The block that learns from all settled periods but those forecast from `origins`. With no origins, from all."""
    periods = np.arange(block.panel.periods)
    settled = block.settled if len(origins) else len(periods)
    seen = (periods < settled) & ~np.isin(periods, origins[:, None] + np.arange(depth))
    shared = pooling.take(whole.learning_events_from(seen).shared, sample) if block.exposure else block.shared
    return replace(block, settled=settled, shared=shared, seen=seen), origins


def _fold(played: Ints, depth: int, seed: int, task: tuple[PooledPanel, Ints]) -> tuple[FeatureSpec, Fold]:
    block, origins = task
    periods, seen = block.panel.periods, block.seen
    assert seen is not None
    constants = block.constants._replace(launch_share=launch_share(block.counts.sold[:, seen]))
    effects = block.design.effects if block.settled in origins else fit_effects(block, seen)
    block = replace(block, design=replace(block.design, effects=effects, constants=constants))
    smoothed = block.smooth(np.arange(periods + 1))
    if smearing := fit_smearing(smoothed, block.factor, seen, constants):
        block = replace(block, design=replace(block.design, constants=constants._replace(smearing=smearing)))
        smoothed = block.smooth(np.arange(periods + 1))
    which, series, ahead = grid(len(origins), len(played), depth)
    matrix = feature_matrix(block, smoothed, origins[which], played[series], ahead)
    coming = played[:, None], origins[:, None, None], np.arange(block.horizon)
    training_set = sample_training_set(block, smoothed, seen, _FOLD_ROWS if len(origins) else _ROWS, seed)
    return block.design, Fold(training_set, matrix, block.factor_from(*coming), block.closed_from(*coming))


def _fit(task: tuple[str, Fold, int]) -> tuple[Member, Floats]:
    """An early fold may have too little to learn from, and then the moving average stands in."""
    name, fold, seed = task
    member = models.kind(name if fold.can_train(name) or not len(fold.matrix) else "moving_average").fit(
        fold.training_set, seed
    )
    return member, member.predict(fold.matrix) if len(fold.matrix) else np.zeros(0)
