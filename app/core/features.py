"""What a forecaster sees: one row for a series, an origin and a period ahead, from history before the origin."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.signal import lfilter

from app.core import demand, pooling, promotions, seasons
from app.core.arrays import Floats, Ints, Rows
from app.core.chunks import Runner, chunks
from app.core.panel import Panel
from app.core.pooling import Shared

_MOMENTUM_DECAYS = (0.4, 0.85)
_NO_ORIGINS = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Design:
    """The choices, made in training, that fix the features.

    horizon  how many periods ahead are learned, at most a year
    groups   the groupings pooled over
    prices   whether prices are used, and `offers` whether they or promotions are
    effects  the weight that each driver has earned in the factor by which a period differs from an ordinary one
    """

    horizon: int
    groups: list[str]
    prices: bool
    offers: bool
    effects: list[float]


@dataclass(frozen=True)
class Examples:
    """m rows to forecast, in steps of each series' unit.

    features  (m, F)
    base      (m,) the moving average with its seasons and promotions, which learned members correct
    series    (m,) row of `history`, and `origin` the number of its columns that may be read
    ahead     (m,) periods after the origin, from 0
    history   (n, T) demand, NaN where unknown
    """

    features: Floats
    base: Floats
    series: Ints
    origin: Ints
    ahead: Ints
    history: Floats

    def __len__(self) -> int:
        return len(self.base)

    def take(self, rows: Rows) -> "Examples":
        columns = (self.features, self.base, self.series, self.origin, self.ahead)
        return Examples(*(column[rows] for column in columns), self.history)  # type: ignore[call-arg,arg-type]


@dataclass(frozen=True)
class Block:
    """Some series with what their groups share, so that they give the same rows alone as in the whole panel.

    `columns` is the history's periods plus those to forecast. Seasons and momentum are the chain's, then each group's.
    """

    panel: Panel
    design: Design
    columns: int
    seasons: tuple[Shared, ...] = ()
    momentum: tuple[Shared, ...] = ()
    rivals: tuple[Shared, ...] = ()

    def take(self, rows: Rows) -> "Block":
        shared = ([table.take(rows) for table in tables] for tables in (self.seasons, self.momentum, self.rivals))
        return Block(self.panel.take(rows), self.design, self.columns, *map(tuple, shared))

    def pieces(self) -> Iterator["Block"]:
        return (self.take(rows) for rows in chunks(len(self.panel)))

    @property
    def members(self) -> list[Ints]:
        return pooling.memberships(self.panel, self.design.groups)

    @cached_property
    def counts(self) -> demand.Counts:
        return demand.count(self.panel)

    @cached_property
    def plain_demand(self) -> Floats:
        """(n, T) demand as estimated with no seasons or promotions, from which those are learned."""
        if not (self.counts.stockout & (self.counts.sold > 0)).any():
            return self.counts.sold
        return demand.follow(self.counts, np.ones_like(self.counts.sold), _NO_ORIGINS).mean

    @cached_property
    def against_usual(self) -> Floats:
        usual = seasons.usual_demand(self.plain_demand, self.panel.calendar, self.design.horizon)
        return pooling.against(self.plain_demand, usual)

    @cached_property
    def offers(self) -> Floats:
        return promotions.offers(self.panel if self.design.prices else replace(self.panel, price=None), self.columns)

    @cached_property
    def drivers(self) -> Floats:
        """(n, D, columns): what is known of a period in advance. Seasons come first, the series' own last."""
        chain = self.seasons[0].table[:1]
        own = seasons.pattern(self.against_usual, self.panel.calendar, self.design.horizon, self.columns, chain)
        drivers = [*(shared.per_series() for shared in self.seasons), own]
        if self.design.offers:
            previous = np.pad(self.offers[..., :-1], ((0, 0), (0, 0), (1, 0)))
            drivers += [self.offers, previous, *(shared.per_series() for shared in self.rivals)]
        return np.concatenate(drivers, axis=1)

    @cached_property
    def factor(self) -> Floats:
        """(n, columns) each period's demand relative to an ordinary one."""
        effects = np.array(self.design.effects, np.float32)
        return np.asarray(np.exp(np.einsum("ndt,d->nt", self.drivers, effects).clip(-4, 4)))

    def follow(self, origins: Ints) -> demand.Demand:
        return demand.follow(self.counts, self.factor, origins)

    def examples(self, followed: demand.Demand, origins: Ints, series: Ints, which: Ints, ahead: Ints) -> Examples:
        """Rows for each `series` from the origin `origins[which]`. `followed` is `follow(origins)`."""
        origin, statistics = origins[which], followed.statistics[series, which]
        target = origin + ahead
        factor, last = self.factor[series, target], self.factor[series, np.maximum(origin - 1, 0)]
        columns = [
            np.log(np.stack([ahead + 1, factor, last, statistics[:, demand.SPREAD] + 0.1], axis=1), dtype=np.float32),
            statistics[:, demand.KNOWN + 1 :],
            self.drivers[series, :, target],
            *(shared.table[shared.codes[series], :, origin] for shared in self.momentum),
        ]
        base = (statistics[:, demand.LEVEL] + demand.FLOOR) * factor
        return Examples(np.hstack(columns), base, series, origin, ahead, followed.mean)


def with_seasons(panel: Panel, design: Design, horizon: int, run: Runner) -> Block:
    """The whole panel with its groups' seasons and offers, to `horizon` periods past its end."""
    block = Block(panel, design, panel.periods + horizon)
    members = block.members
    totals = pooling.merge(run(_season_totals, block.pieces()), members)
    pattern = partial(seasons.pattern, calendar=panel.calendar, horizon=design.horizon, columns=block.columns)
    chain = pattern(totals[0])
    tables = [chain, *(pattern(table, chain=chain[:1]) for table in totals[1:])]
    block = replace(block, seasons=tuple(map(Shared, tables, members)))
    if design.offers:
        totals = pooling.merge(run(_offer_totals, block.pieces()), members)
        means = [table[:, :2] / np.maximum(table[:, 2:], 1) for table in totals]
        block = replace(block, rivals=tuple(map(Shared, means, members))[1:])
    return block


def with_momentum(block: Block, run: Runner) -> Block:
    """Adds how far each group has lately run above or below its series' own levels."""
    tables, members = [], block.members
    for totals in pooling.merge(run(_surprise_totals, block.pieces()), members):
        before = np.pad(totals, ((0, 0), (0, 0), (1, 0)))
        recent = np.stack([lfilter([1], [1, -decay], before) for decay in _MOMENTUM_DECAYS], axis=2) + 5
        tables.append(np.log(recent[:, 0] / recent[:, 1]).astype(np.float32))
    return replace(block, momentum=tuple(map(Shared, tables, members)))


def _season_totals(block: Block) -> pooling.Totals:
    return pooling.add_up(block.against_usual, block.members)


def _offer_totals(block: Block) -> pooling.Totals:
    return pooling.add_up(np.pad(block.offers, ((0, 0), (0, 1), (0, 0)), constant_values=1), block.members)


def _surprise_totals(block: Block) -> pooling.Totals:
    followed = block.follow(_NO_ORIGINS)
    return pooling.add_up(pooling.against(followed.mean, followed.expected), block.members)
