"""A panel with what its series learn from each other, in a form that can be cut into chunks.

Two passes over the chunks gather each group's totals. After them, a series gives the same figures alone as in bulk.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from app.core.arrays import Floats, Ints, Rows
from app.core.chunks import Runner, chunks
from app.core.forecasting.features import pooling, promotions, seasons
from app.core.forecasting.features.pooling import Shared
from app.core.forecasting.features.spec import FeatureSpec
from app.core.history import smoothing
from app.core.history.constants import Constants
from app.core.panel import Panel, PanelSource

NO_ORIGINS = np.zeros(0, np.int64)
Keep = Callable[[Floats], None]
"""Is handed each chunk's `worked_out` in turn, which takes as long to work out as all the rest of a prediction."""


@dataclass(frozen=True)
class PooledSource:
    """All series, with what their groups share to `horizon` periods past the history.

    `shared` holds, for the chain and then each group, its `seasons` and `momentum`, and where there are offers
    its mean `offers` and its `response` to them. What is worked out from a series' whole history, such as its weight
    in its groups, reads only the first `settled` periods. So nothing at a later origin depends on what came after it.
    """

    source: PanelSource
    design: FeatureSpec
    horizon: int
    settled: int
    shared: dict[str, list[Shared]] = field(default_factory=dict)

    def take(self, rows: Rows) -> "PooledPanel":
        shared = {name: [table.take(rows) for table in tables] for name, tables in self.shared.items()}
        return PooledPanel(self.source.take(rows), self.design, self.horizon, self.settled, shared)

    def pieces(self) -> Iterator["PooledPanel"]:
        return (self.take(rows) for rows in chunks(len(self.source)))

    def sharing(self, **tables: list[Floats]) -> "PooledSource":
        added = {name: list(map(Shared, values, self.members)) for name, values in tables.items()}
        return replace(self, shared=self.shared | added)

    @cached_property
    def members(self) -> list[Ints]:
        return pooling.memberships(self.source, self.design.groups)


@dataclass(frozen=True)
class PooledPanel:
    """Some series of a PooledSource, in memory. `known` is its `worked_out` from an earlier pass."""

    panel: Panel
    design: FeatureSpec
    horizon: int
    settled: int
    shared: dict[str, list[Shared]]
    known: Floats | None = None

    @property
    def constants(self) -> Constants:
        return self.design.constants

    @property
    def columns(self) -> int:
        """Seasons are smoothed, so they run past the horizon: a period's forecast is then the same at any horizon."""
        return self.panel.periods + self.horizon + seasons.MAX_RADIUS

    @cached_property
    def members(self) -> list[Ints]:
        return pooling.memberships(self.panel, self.design.groups)

    @cached_property
    def counts(self) -> smoothing.Counts:
        return smoothing.count(self.panel, self.constants, self.settled)

    @cached_property
    def plain(self) -> smoothing.Demand:
        """Demand as estimated with no seasons or offers, from which those are learned."""
        return smoothing.smooth(self.counts, np.ones_like(self.counts.sold), NO_ORIGINS, self.constants)

    @cached_property
    def against_usual(self) -> Floats:
        def pair(demand: Floats) -> Floats:
            usual = seasons.usual_demand(demand, self.panel.calendar, self.design.horizon, self.settled)
            return pooling.against(demand, usual)

        whole = pair(self.plain.mean)
        early = whole if self.settled >= self.panel.periods else pair(self.plain.mean[:, : self.settled])
        return whole * pooling.precision(early)

    @cached_property
    def offers(self) -> Floats:
        panel = self.panel if self.design.prices else replace(self.panel, price=None)
        return promotions.offers(panel, self.columns, self.constants.price_smoothing)

    @cached_property
    def reactions(self) -> Floats:
        return promotions.reactions(self.offers, self.plain.mean, self.plain.expected)

    @cached_property
    def own_seasons(self) -> Floats:
        if self.known is not None:
            coming = self.known[:, self.columns :].reshape(len(self.known), seasons.VIEWS, -1)
            return np.pad(coming, ((0, 0), (0, 0), (self.panel.periods, 0)))
        chain = self.shared["seasons"][0].table
        return seasons.group_pattern(
            self.against_usual, chain, self.panel.calendar, self.design.horizon, self.constants
        )

    def drivers(self) -> Iterator[Floats]:
        """What is known of a period in advance, as (n, some, columns) logs. The seasons come first."""
        yield from (shared.per_series() for shared in self.shared["seasons"])
        yield self.own_seasons
        if self.design.offers:
            yield self.offers
            yield np.pad(self.offers[..., :-1], ((0, 0), (0, 0), (1, 0)))  # the dip after a promotion
            yield from (shared.per_series() for shared in self.shared["offers"][1:])  # sales won by neighbours
            chain, *groups = self.shared["response"]
            yield from (self.offers * shared.per_series() for shared in groups)
            yield self.offers * promotions.response(
                self.reactions, self.design.horizon, self.constants.response_priors, chain.table[:1]
            )

    @cached_property
    def factor(self) -> Floats:
        """(n, columns) each period's demand relative to an ordinary one."""
        if self.known is not None:
            return self.known[:, : self.columns]
        effects, total = iter(self.design.effects), np.zeros((len(self.panel), self.columns), np.float32)
        for drivers in self.drivers():
            for driver, effect in zip(drivers.swapaxes(0, 1), effects, strict=False):
                if effect:
                    total += effect * driver
        return np.asarray(np.exp(total.clip(-4, 4)))

    @property
    def worked_out(self) -> Floats:
        """(n, some): what a prediction needs of the drivers, which is the factor and the coming own seasons."""
        coming = self.own_seasons[..., self.panel.periods :][..., : self.design.horizon]
        return np.hstack([self.factor, coming.reshape(len(coming), -1)], dtype=np.float32)

    def smooth(self, origins: Ints) -> smoothing.Demand:
        return smoothing.smooth(self.counts, self.factor, origins, self.constants)


def with_seasons(
    panel: PanelSource, design: FeatureSpec, horizon: int, run: Runner, settled: int | None = None
) -> PooledSource:
    """The whole panel with its groups' seasons and offers, to `horizon` periods past its end."""
    block = PooledSource(panel, design, horizon, panel.periods if settled is None else settled)
    calendar, constants = panel.calendar, design.constants
    totals = pooling.merge(run(_totals, block.pieces()), block.members)
    sales = [table[:, :2, : panel.periods] for table in totals]
    chain = seasons.chain_pattern(sales[0], calendar, design.horizon, totals[0].shape[2], constants)
    groups = [seasons.group_pattern(table, chain, calendar, design.horizon, constants) for table in sales[1:]]
    block = block.sharing(seasons=[chain, *groups])
    if not design.offers:
        return block
    response = partial(promotions.response, horizon=design.horizon, priors=constants.response_priors)
    chain = response(totals[0][:, 5:])
    return block.sharing(
        offers=[table[:, 2:4] / np.maximum(table[:, 4:5], 1) for table in totals],
        response=[chain, *(response(table[:, 5:], chain=chain[:1]) for table in totals[1:])],
    )


def with_momentum(block: PooledSource, run: Runner, keep: Keep | None = None) -> PooledSource:
    """Adds how far each group has lately run above or below its series' own levels."""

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
        channels += [block.offers, np.ones_like(block.offers[:, :1]), block.reactions]
    return pooling.add_up(np.concatenate(channels, axis=1), block.members)


def _surprise_totals(block: PooledPanel) -> tuple[pooling.Totals, Floats]:
    smoothed = block.smooth(NO_ORIGINS)
    pair = pooling.against(smoothed.mean, smoothed.expected)
    return pooling.add_up(pair * pooling.precision(pair[..., : block.settled]), block.members), block.worked_out
