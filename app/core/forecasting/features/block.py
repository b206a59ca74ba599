"""Some series in memory, with what their groups share: all that their features are made of."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from app.core.arrays import Bools, Floats, Ints, Rows
from app.core.forecasting.features import events, pooling, promotions, reference, seasons
from app.core.forecasting.features.exposure import Exposure
from app.core.forecasting.features.pooling import Shared
from app.core.forecasting.features.spec import FeatureSpec
from app.core.history import smoothing
from app.core.history.constants import Constants
from app.core.panel import Panel

NO_ORIGINS = np.zeros(0, np.int64)


def column_count(periods: int, horizon: int, design: FeatureSpec) -> int:
    """Seasons are smoothed, so they run past the horizon: a period's forecast is then the same at any horizon."""
    return periods + horizon + design.cycle - 1 + seasons.MAX_RADIUS


@dataclass(frozen=True)
class PooledPanel:
    """Some series of a PooledSource, in memory. `known` is its `worked_out` from an earlier pass.

    These are weeks or months. A DailyPanel has days.
    """

    panel: Panel
    design: FeatureSpec
    horizon: int
    settled: int
    shared: dict[str, list[Shared]]
    exposure: Exposure | None = None
    seen: Bools | None = None
    known: Floats | None = None

    def take(self, rows: Rows) -> Self:
        known = None if self.known is None else self.known[rows]
        return replace(self, panel=self.panel.take(rows), shared=pooling.take(self.shared, rows), known=known)

    @property
    def constants(self) -> Constants:
        return self.design.constants

    @property
    def columns(self) -> int:
        return column_count(self.panel.periods, self.horizon, self.design)

    @property
    def start(self) -> int:
        """The first period that has a factor of its own."""
        return 0

    @cached_property
    def members(self) -> list[Ints]:
        return pooling.memberships(self.panel, self.design.groups)

    @cached_property
    def counts(self) -> smoothing.Counts:
        return smoothing.count(self.panel, self.constants, self.settled)

    @cached_property
    def audience(self) -> Ints:
        return self.panel.events.audience if self.panel.events else np.zeros(len(self.panel), np.int64)

    def against_mean(self, sales: Floats) -> tuple[Floats, Floats]:
        """As in `reference`, allowing for the usual lift of offers."""
        lift = None
        if self.design.lifts:
            lift = np.exp(np.einsum("k,nkt->nt", np.array(self.design.lifts, np.float32), self.offers).clip(-4, 4))
        return reference.against_mean(sales, self.panel.stockout, lift, self.settled, self.design.cycle)

    @cached_property
    def event_effects(self) -> events.Effects | None:
        return self._fit_events(self.against_mean(self.counts.sold)[0], None) if self.exposure else None

    def _fit_events(self, pair: Floats, weekday: Floats | None) -> events.Effects:
        assert self.exposure
        seen = np.arange(self.panel.periods) < self.settled if self.seen is None else self.seen
        prior = np.sum([shared.per_series() for shared in self.shared["events"]], axis=0)
        regression = events.Regression(self.exposure, self.panel.calendar, self.constants, seen)
        return regression.fit(events.SERIES, pair, weekday, prior, self.audience)

    @cached_property
    def event_factor(self) -> Floats:
        """(n, columns)"""
        return self.event_effects.factor if self.event_effects else np.ones((len(self.panel), self.columns), np.float32)

    @cached_property
    def plain(self) -> smoothing.Demand:
        """Demand as estimated with no seasons or offers, from which those are learned."""
        return smoothing.smooth(self.counts, self.event_factor, NO_ORIGINS, self.constants)

    @cached_property
    def against_usual(self) -> Floats:
        """Without the effects of events, so that the seasons do not bring them back on last year's dates."""

        def pair(demand: Floats) -> Floats:
            usual = seasons.usual_demand(demand, self.panel.calendar, self.design.horizon, self.settled)
            return pooling.against(demand, usual)

        factor = self.event_factor[:, : self.panel.periods]
        demand = self.plain.mean / factor
        whole = pair(demand)
        early = whole if self.settled >= self.panel.periods else pair(demand[:, : self.settled])
        return whole * pooling.precision(early) * np.minimum(factor, 1)[:, None]  # A shutdown says little.

    @cached_property
    def offers(self) -> Floats:
        return promotions.offers(self.panel, self.columns, self.design.prices, self.constants.price_smoothing)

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
        yield from self._offer_drivers()

    def _offer_drivers(self) -> Iterator[Floats]:
        if self.design.offers:
            offers, (chain, *groups) = self.offers[..., self.start :], self.shared["response"]
            yield offers
            yield promotions.ended(offers, self.design.cycle)
            yield from (shared.per_series() for shared in self.shared["offers"][1:])  # sales won by neighbours
            yield from (offers * shared.per_series() for shared in groups)
            yield offers * promotions.response(
                self.reactions, self.design.depth, self.constants.response_priors, chain.table[:1]
            )

    @property
    def pattern_priors(self) -> list[float]:
        """For each of the first drivers, which are patterns, the weight that it has until it earns another."""
        return [0.0] * (len(self.members) + 1) * seasons.VIEWS

    @property
    def demand(self) -> Floats:
        """(n, T) that the drivers' weights are fitted to."""
        return self.plain.mean

    @cached_property
    def factor(self) -> Floats:
        """(n, columns) each period's demand relative to an ordinary one."""
        if self.known is not None:
            return self.known[:, : self.columns]
        total = weighted(self.drivers(), iter(self.design.effects), (len(self.panel), self.columns))
        return np.asarray(np.exp(total.clip(-4, 4)) * self.event_factor)

    def factor_from(self, series: Ints, origin: Ints | int, ahead: Ints) -> Floats:
        """The factor of a period as it is known at an origin. The arguments broadcast."""
        return self.factor[series, origin + ahead]

    def closed_from(self, series: Ints, origin: Ints | int, ahead: Ints) -> Bools:
        """Likewise, whether the location is expected to be closed for all of it."""
        return np.zeros(np.broadcast(series, origin, ahead).shape, bool)

    def weekday_from(self, series: Ints, origin: Ints | int, ahead: Ints) -> Floats:
        """Likewise, the log of its weekday's factor."""
        return np.zeros(np.broadcast(series, origin, ahead).shape, np.float32)

    @property
    def was_closed(self) -> Bools:
        """(n, T)"""
        return np.zeros(self.panel.sales.shape, bool)

    def features(self, smoothed: smoothing.Demand, series: Ints, origin: Ints, ahead: Ints) -> list[Floats]:
        """(m, some) columns that follow the design's SHARED and OFFERS: here the EVENTS, if it has them."""
        if not self.design.events:
            return []
        target, found = origin + ahead, np.zeros((len(series), 5), np.float32)
        if self.exposure:
            found[:, 0] = np.log(self.event_factor[series, target])
            found[:, 1:] = self.exposure.touched[self.audience[series], :, target]
        return [found]

    @property
    def worked_out(self) -> Floats:
        """(n, some): what a prediction needs of the drivers, which is the factor and the coming own seasons."""
        coming = self.own_seasons[..., self.panel.periods :][..., : self.design.horizon]
        return np.hstack([self.factor, coming.reshape(len(coming), -1)], dtype=np.float32)

    def smooth(self, origins: Ints) -> smoothing.Demand:
        return smoothing.smooth(self.counts, self.factor, origins, self.constants, self.start)


def weighted(drivers: Iterator[Floats], effects: Iterator[float], shape: tuple[int, int]) -> Floats:
    """The sum of these drivers, each of which takes the next of the effects."""
    total = np.zeros(shape, np.float32)
    for some in drivers:
        for driver, effect in zip(some.swapaxes(0, 1), effects, strict=False):
            if effect:
                total += effect * driver
    return total
