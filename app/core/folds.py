"""Trains members on a bounded sample of a panel, and forecasts its recent past with members that did not see it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.core import forecasters, pooling, promotions
from app.core.arrays import Floats, Ints
from app.core.chunks import Runner
from app.core.effects import fit_effects
from app.core.features import Design, Examples, with_momentum, with_seasons
from app.core.forecaster import grid
from app.core.forecasters import Member
from app.core.lessons import Lessons, draw_demand, sample_lessons
from app.core.panel import Panel

FOLDS = 3
_MAX_CELLS = 600_000  # series times periods that members learn from
_MIN_SALES = 1500  # lessons in which something sold
_MAX_DECISIONS = 60_000  # series times periods that are forecast out of fold


@dataclass(frozen=True)
class Fit:
    """One member to train, and the examples that it is then to forecast."""

    name: str
    lessons: Lessons
    seed: int
    examples: Examples

    def __call__(self) -> tuple[Member, Floats]:
        member = forecasters.kind(self.name).fit(self.lessons, self.seed)
        return member, member.predict(self.examples) if len(self.examples) else np.zeros(0)


class Folds:
    """The last periods of history are cut into FOLDS stretches. Each is forecast by members trained on all else.

    The last stretch is held out in the strict sense: nothing that forecasts it has seen it, or anything later.

    rows      the panel's series that are forecast out of fold
    origins   the periods from which they are
    examples  for each of those rows, origins and `depth` periods ahead
    """

    def __init__(self, panel: Panel, horizon: int, depth: int, seed: int, run: Runner) -> None:
        self.seed, self.run, self.depth = seed, run, depth
        rng, periods, year = np.random.default_rng(seed), panel.periods, panel.calendar.per_year
        self.stretch = min(year // 2 if year > 12 else 9, periods // (FOLDS + 1))
        self.origins = np.arange(periods - FOLDS * self.stretch, periods)
        sample = _sample(panel, _MAX_CELLS // max(periods, 1), rng)
        prices = promotions.prices_are_informative(panel.take(sample))
        offers = prices or (panel.promo is not None and bool((panel.promo[sample] > 0).any()))
        design = Design(min(horizon, year), pooling.useful_groups(panel), prices, offers, [])
        whole = with_seasons(panel, design, max(design.horizon, depth), run)
        self.design = replace(design, effects=fit_effects(whole.take(sample), periods))
        self.block = with_momentum(replace(whole, design=self.design), run).take(sample)
        self.followed = self.block.follow(np.arange(periods + 1))
        self.drawn = draw_demand(self.block, self.followed, rng)
        self.lessons = sample_lessons(self.block, self.followed, self.drawn, rng)
        self.played = np.sort(rng.permutation(len(sample))[: _MAX_DECISIONS // max(len(self.origins), 1)])
        self.rows = sample[self.played]
        self.members: dict[str, Member] = {}
        self.out_of_fold: dict[str, Floats] = {}

    @cached_property
    def examples(self) -> Examples:
        series, which, ahead = grid(len(self.played), len(self.origins), self.depth)
        every = np.arange(self.block.panel.periods + 1)
        return self.block.examples(self.followed, every, self.played[series], self.origins[which], ahead)

    @cached_property
    def answers(self) -> Floats:
        """The demand that each of `examples` met, NaN where unknown or still to come."""
        examples = self.examples
        drawn = np.pad(self.drawn, ((0, 0), (0, self.depth)), constant_values=np.nan)
        return drawn[examples.series, examples.origin + examples.ahead]

    def can_train(self, name: str) -> bool:
        """Whether there are enough sales, before the held-out stretch, for this member to learn from."""
        early = self.lessons.examples.origin + self.lessons.examples.ahead < self.block.panel.periods - self.stretch
        return name not in forecasters.LEARNERS or np.count_nonzero(self.lessons.mean[early]) >= _MIN_SALES

    def train(self, names: Iterable[str], done: Callable[[float], None]) -> None:
        """Fill `members` and `out_of_fold` for these members, calling `done` with the share finished."""
        names = [name for name in names if name not in self.members]
        fold = (self.examples.origin - self.origins[:1].sum()) // max(self.stretch, 1)
        target = self.lessons.examples.origin + self.lessons.examples.ahead
        starts = [self.block.panel.periods - (FOLDS - k) * self.stretch for k in range(FOLDS + 1)]
        plan = [(name, k) for k in reversed(range(FOLDS + 1)) for name in names]

        def fit(name: str, k: int) -> Fit:
            unseen = (target < starts[k]) | (target >= starts[k] + self.stretch + self.depth)
            unseen |= not self.lessons.mean[unseen].any()  # a history with all its sales in one stretch
            return Fit(name, self.lessons.take(unseen), self.seed, self.examples.take(fold == k))

        results = self.run(Fit.__call__, (fit(*step) for step in plan))
        for finished, ((name, k), (member, mean)) in enumerate(zip(plan, results, strict=True), 1):
            if k == FOLDS:
                self.members[name], self.out_of_fold[name] = member, np.zeros(len(self.examples))
            self.out_of_fold[name][fold == k] = mean
            done(finished / len(plan))


def _sample(panel: Panel, size: int, rng: np.random.Generator) -> Ints:
    """Up to `size` series in order, fast movers being likelier since they carry more of the cost."""
    weight = np.sqrt(1 + np.nansum(panel.sales[:, -13:], axis=1) / 13)
    return np.sort(np.argsort(rng.exponential(size=len(panel)) / weight)[: max(size, 1)])
