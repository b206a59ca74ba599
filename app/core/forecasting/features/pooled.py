"""A panel with what its series learn from each other, in a form that can be cut into chunks.

Passes over the chunks gather each group's totals. After them, a series gives the same figures alone as in bulk.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from app.core.arrays import Bools, Floats, Ints, Rows
from app.core.chunks import SERIES_PER_CHUNK, Runner, chunks
from app.core.forecasting.features import closures, daily_tables, events, pooling, promotions, seasons
from app.core.forecasting.features.block import NO_ORIGINS, PooledPanel, column_count
from app.core.forecasting.features.daily import DailyPanel
from app.core.forecasting.features.exposure import Exposure, exposure_of
from app.core.forecasting.features.pooling import Shared
from app.core.forecasting.features.reference import GroupSales
from app.core.forecasting.features.spec import FeatureSpec
from app.core.panel import PanelSource

_CELLS_PER_CHUNK = 400_000  # series times days
_Sales = tuple[pooling.Totals, Floats, Ints]  # a chunk's part of GroupSales
Keep = Callable[[Floats], None]
"""Is handed each chunk's `worked_out` in turn, which takes as long to work out as all the rest of a prediction."""


@dataclass(frozen=True)
class PooledSource:
    """All series, with what their groups share to `horizon` periods past the history.

    `shared` holds, for the chain and then each group, its `seasons` and `momentum`, and where there are offers
    its mean `offers` and its `response` to them. Events add `events`, and days the `daily_tables`.

    What is worked out from a series' whole history, such as its weight in its groups, reads only the first `settled`
    periods. So nothing at a later origin depends on what came after it. Events' effects read those periods too, or
    else the (T,) that are `seen`. `sales` is kept only while tables are still to be made from it.
    """

    source: PanelSource
    design: FeatureSpec
    horizon: int
    settled: int
    shared: dict[str, list[Shared]] = field(default_factory=dict)
    seen: Bools | None = None
    sales: GroupSales | None = None
    exposure: Exposure | None = None

    def __post_init__(self) -> None:
        if self.exposure is None and (events := self.source.take(slice(1)).events):
            source = self.source
            exposure = exposure_of(events, source.calendar, source.first, source.periods, self.columns)
            object.__setattr__(self, "exposure", exposure)

    @property
    def columns(self) -> int:
        return column_count(self.source.periods, self.horizon, self.design)

    def take(self, rows: Rows) -> PooledPanel:
        kind, shared = DailyPanel if self.by_day else PooledPanel, pooling.take(self.shared, rows)
        return kind(self.source.take(rows), self.design, self.horizon, self.settled, shared, self.exposure, self.seen)

    def pieces(self) -> Iterator[PooledPanel]:
        return (self.take(rows) for rows in chunks(len(self.source), series_per_chunk(self.source)))

    def sharing(self, **tables: list[Floats]) -> "PooledSource":
        codes = {"closed": [pooling.locations(self.source)]}
        added = {name: list(map(Shared, values, codes.get(name, self.members))) for name, values in tables.items()}
        return replace(self, shared=self.shared | added)

    def learning_events_from(self, seen: Bools) -> "PooledSource":
        if not self.exposure or not self.sales:
            return self
        weekdays = None
        if self.by_day:
            tables = [shared.table for shared in self.shared["weekdays"]]
            weekdays = daily_tables.whole_weekdays(self.sales, tables, self.settled)
        regression = events.Regression(self.exposure, self.source.calendar, self.design.constants, seen)
        return replace(self.sharing(events=regression.of_groups(self.sales, weekdays)[0]), seen=seen)

    @property
    def by_day(self) -> bool:
        return self.source.calendar.period == "day"

    @cached_property
    def members(self) -> list[Ints]:
        return pooling.memberships(self.source, self.design.groups)


def series_per_chunk(panel: PanelSource) -> int:
    return max(_CELLS_PER_CHUNK // max(panel.periods, 100), 1) if panel.calendar.period == "day" else SERIES_PER_CHUNK


def with_seasons(
    panel: PanelSource, design: FeatureSpec, horizon: int, run: Runner, settled: int | None = None, start: int = 0
) -> PooledSource:
    """The whole panel with its groups' seasons, events and offers, to `horizon` periods past its end.

    Days before `start` get no factor of their own.
    """
    block = PooledSource(panel, design, horizon, panel.periods if settled is None else settled)
    calendar, constants = panel.calendar, design.constants
    if block.by_day:
        return _with_days(block, run, start)
    if block.exposure:
        sales = _group_sales(block, run(_sales_totals, block.pieces()))
        block = replace(block, sales=sales).learning_events_from(np.arange(panel.periods) < block.settled)
    totals = pooling.merge(run(_totals, block.pieces()), block.members)
    pairs = [table[:, :2, : panel.periods] for table in totals]
    block = block.sharing(seasons=seasons.patterns(pairs, calendar, design.horizon, totals[0].shape[2], constants))
    return _with_offers(block, [table[:, 2:] for table in totals])


def _with_days(block: PooledSource, run: Runner, start: int) -> PooledSource:
    """One pass is enough: the rest is worked out from the groups' totals."""
    activity, offers = pooling.Merger([pooling.locations(block.source)]), pooling.Merger(block.members)

    def parts() -> Iterator[_Sales]:
        for sales, by_location, offered in run(partial(_day_totals, start), block.pieces()):
            activity.add(by_location)
            offers.add(offered)
            yield sales

    sales = _group_sales(block, parts())
    days = daily_tables.Days(block.source, block.design, block.exposure, block.settled, start, block.columns)
    tables = days.tables(sales, activity.tables[0])
    return _with_offers(replace(block.sharing(**tables), sales=sales), offers.tables)


def _with_offers(block: PooledSource, totals: list[Floats]) -> PooledSource:
    if not block.design.offers:
        return block
    response = partial(promotions.response, horizon=block.design.depth, priors=block.design.constants.response_priors)
    chain = response(totals[0][:, 3:])
    return block.sharing(
        offers=[table[:, :2] / np.maximum(table[:, 2:3], 1) for table in totals],
        response=[chain, *(response(table[:, 3:], chain=chain[:1]) for table in totals[1:])],
    )


def _group_sales(block: PooledSource, parts: Iterator[_Sales]) -> GroupSales:
    pairs, volumes, audiences = pooling.Merger(block.members), [], []
    for totals, volume, audience in parts:
        pairs.add(totals)
        volumes.append(volume)
        audiences.append(audience)
    return GroupSales(pairs.tables, block.members, np.concatenate(volumes), np.concatenate(audiences))


def with_momentum(block: PooledSource, run: Runner, keep: Keep | None = None) -> PooledSource:
    """Adds how far each group has lately run above or below its series' own levels. Days have that already."""
    if block.by_day:
        return block

    def surprises() -> Iterator[pooling.Totals]:
        for totals, worked_out in run(_surprise_totals, block.pieces()):
            if keep:
                keep(worked_out)
            yield totals

    constants = block.design.constants
    periods_ago = np.arange(block.source.periods + 1) - np.arange(block.source.periods)[:, None] - 1
    weights = [np.where(periods_ago >= 0, decay ** periods_ago.clip(0, 80), 0) for decay in constants.momentum_decays]
    fading, tables = np.hstack(weights).astype(np.float32), []
    for totals in pooling.merge(surprises(), block.members):
        demanded, expected = (
            (totals @ fading + constants.momentum_prior).reshape(len(totals), 2, -1, len(periods_ago.T)).swapaxes(0, 1)
        )
        tables.append(np.log(demanded / expected))
    return block.sharing(momentum=tables)


def _totals(block: PooledPanel) -> pooling.Totals:
    """Channels: demand and usual demand; then the two offers, a count of series, and the four reactions."""
    channels = [np.pad(block.against_usual, ((0, 0), (0, 0), (0, block.columns - block.panel.periods)))]
    if block.design.offers:
        channels += _offer_channels(block.offers, block.reactions)
    return pooling.add_up(np.concatenate(channels, axis=1), block.members)


def _offer_channels(offers: Floats, reactions: Floats) -> list[Floats]:
    return [offers, np.ones_like(offers[:, :1]), reactions]


def _sales_totals(block: PooledPanel) -> _Sales:
    pair, volume = block.against_mean(block.panel.sales)
    return pooling.add_up(pair, block.members), volume, block.audience


def _day_totals(start: int, block: PooledPanel) -> tuple[_Sales, pooling.Totals, pooling.Totals]:
    """The sales, each location's `activity`, and the offers' channels from `start` on."""
    offered = []
    if block.design.offers:
        offers = block.offers[..., start:]
        channels = _offer_channels(offers, promotions.daily_reactions(offers, block.panel, start))
        offered = pooling.add_up(np.concatenate(channels, axis=1), block.members)
    return (
        _sales_totals(block),
        pooling.add_up(closures.activity(block.panel), [pooling.locations(block.panel)]),
        offered,
    )


def _surprise_totals(block: PooledPanel) -> tuple[pooling.Totals, Floats]:
    smoothed = block.smooth(NO_ORIGINS)
    pair = pooling.against(smoothed.mean, smoothed.expected)
    return pooling.add_up(pair * pooling.precision(pair[..., : block.settled]), block.members), block.worked_out
