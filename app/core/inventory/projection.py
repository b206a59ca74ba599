"""All that a policy may know about some lines, and what any quantity would cost them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.forecasting.forecast import Forecast
from app.core.inventory.paths import Paths, play
from app.core.inventory.protection import Protection, protect
from app.core.inventory.shortfall import Shortfall
from app.core.inventory.state import Stock, Terms
from app.core.inventory.timeline import Timeline, timeline

_PATHS_LEVEL = 0.98  # the highest service level that the paths resolve
PATHS_RATIO = 20.0  # the cost ratio, for each period of the cycle, above which calibrated tails matter


def by_totals(forecast: Forecast, terms: Terms) -> Bools:
    """(n,) the lines that are decided on total demand, and not on paths.

    Paths follow lost sales exactly, which counts where stockouts are frequent. Totals know the tail, write-offs and
    late deliveries.
    """
    return (terms.write_off > 0) | terms.uncertain | (~np.isnan(terms.service_level) & forecast.calibrated)


@dataclass(frozen=True)
class Projection:
    """n lines on the morning of an order. Memory grows with n * SCENARIOS: project a few thousand at a time.

    today  that morning, in periods after the start of the forecast
    owed   (n,) reservations that only the new order can meet. Policies order for the rest.
    lot    (n,) the smallest quantity that can be ordered
    """

    forecast: Forecast
    stock: Stock
    terms: Terms
    today: float
    owed: Floats
    lot: Floats

    def __len__(self) -> int:
        return len(self.forecast)

    @cached_property
    def timeline(self) -> Timeline:
        return timeline(self.forecast, self.stock, self.terms, self.today)

    @cached_property
    def paths(self) -> Paths:
        return play(self.forecast, self.stock, self.timeline)

    @cached_property
    def protection(self) -> Protection:
        return protect(self.forecast, self.stock, self.terms, self.timeline, self.today)

    @cached_property
    def by_totals(self) -> Bools:
        return by_totals(self.forecast, self.terms)

    @cached_property
    def in_tail(self) -> Bools:
        """(n,) lines on paths whose aim lies beyond them. They get the totals' order, or the paths' last if more."""
        terms = self.terms
        dear = np.isnan(terms.service_level) & self.forecast.calibrated & (terms.ratio > PATHS_RATIO * terms.cycle)
        return ~self.by_totals & (dear | (terms.service_level > _PATHS_LEVEL))

    @property
    def demand_until_arrival(self) -> Floats:
        return np.asarray((self.timeline.mean * ~self.timeline.in_cycle).sum(axis=1))

    @property
    def demand_in_cycle(self) -> Floats:
        return np.asarray((self.timeline.mean * self.timeline.in_cycle).sum(axis=1))

    @property
    def stock_at_arrival(self) -> Floats:
        """Mean stock on the morning of the arrival, with other deliveries but without the new order."""
        lines, step = np.arange(len(self)), self.timeline.in_cycle.argmax(axis=1)
        before = np.where(step > 0, self.paths.left[lines, step - 1], self.stock.on_hand)
        return np.asarray(before + self.timeline.arriving[lines, step])

    @cached_property
    def shortfall(self) -> Shortfall:
        return self._for_demand.owing(self.owed)

    def stockout_chance(self, quantity: Floats) -> Floats:
        """(n,) chance of losing a sale in the cycle, having ordered (n,) `quantity`."""
        chance = self.shortfall.chance(quantity)
        if self.in_tail.any():
            chance = np.where(self.in_tail, self.protection.shortfall.owing(self.owed).chance(quantity), chance)
        return chance

    def outcome(self, quantities: Floats) -> tuple[Floats, Floats]:
        """For (n, M) quantities: the mean unit-periods for which the order is held, and sales lost, in the cycle."""
        return self.shortfall.outcome(quantities)

    def cost(self, quantities: Floats) -> Floats:
        """(n, M) the cycle's holding, shortage and share of write-offs, for each of (n, M) quantities."""
        held, lost = self.outcome(quantities)
        if self.terms.write_off.any():
            held = held + self.protection.write_offs(quantities - self.owed[:, None])
        return self.terms.holding[:, None] * held + self.terms.shortage[:, None] * lost

    def cheapest(self, ratio: Floats) -> Floats:
        """(n,) the cheapest quantity on the paths, if a lost sale costs `ratio` unit-periods of holding."""
        return self.paths.cheapest(ratio, self.forecast.unit, self.timeline.afterwards)

    def serving(self, level: Floats) -> Floats:
        """(n,) the least quantity that gets through the cycle with no stockout, with the chance `level`."""
        quantity = self._for_demand.quantile(np.where(self.in_tail, _PATHS_LEVEL, level))
        if self.in_tail.any():
            quantity = np.maximum(quantity, self.protection.shortfall.quantile(level) * self.in_tail)
        return quantity

    @cached_property
    def _for_demand(self) -> Shortfall:
        """The shortfall without what is owed."""
        if not self.by_totals.any():
            return self.paths.shortfall
        totals = self.protection.shortfall
        return totals if self.by_totals.all() else totals.where(self.by_totals, self.paths.shortfall)


def project(forecast: Forecast, stock: Stock, terms: Terms, today: float = 0.0) -> Projection:
    """With nothing owed, and no lot larger than the unit. No line depends on another."""
    return Projection(forecast, stock, terms, today, np.zeros(len(forecast)), forecast.unit)
