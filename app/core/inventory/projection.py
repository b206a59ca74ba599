"""All that a policy may know about some lines, and what any quantity would cost them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.forecasting.forecast import Forecast
from app.core.inventory import long_life
from app.core.inventory.paths import Paths, play
from app.core.inventory.protection import Protection, protect
from app.core.inventory.shortfall import Shortfall
from app.core.inventory.state import Stock, Terms
from app.core.inventory.timeline import Timeline, timeline

_PATHS_LEVEL = 0.98  # the highest service level that the paths resolve
PATHS_RATIO = 20.0  # the cost ratio, for each period of the cycle, above which calibrated tails matter


def by_totals(forecast: Forecast, terms: Terms) -> Bools:
    """(n,) the lines that are decided on total demand, and not on paths.

    Paths follow lost sales and expiry exactly, which counts where they are frequent. Totals know the tail, write-offs
    and late deliveries, and are exact for backorders.
    """
    in_tail = ~np.isnan(terms.service_level) & forecast.calibrated
    return ~terms.short_lived & (
        (terms.write_off > 0) | terms.uncertain | terms.backorders | terms.perishable | in_tail
    )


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
        return play(self.forecast, self.stock, self.terms, self.timeline, self.today)

    @cached_property
    def protection(self) -> Protection:
        stock, terms = self.stock, self.terms
        if terms.perishable.any():
            stock, terms = long_life.usable(self.forecast, stock, terms, self.timeline), long_life.as_write_offs(terms)
        return protect(self.forecast, stock, terms, self.timeline, self.today)

    @cached_property
    def by_totals(self) -> Bools:
        return by_totals(self.forecast, self.terms)

    @cached_property
    def in_tail(self) -> Bools:
        """(n,) lines on paths whose aim lies beyond them. They get the totals' order, or the paths' last if more."""
        terms = self.terms
        dear = np.isnan(terms.service_level) & self.forecast.calibrated & (terms.ratio > PATHS_RATIO * terms.cycle)
        return ~self.by_totals & ~terms.short_lived & (dear | (terms.service_level > _PATHS_LEVEL))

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
        """As `Shortfall.outcome`."""
        return self.shortfall.outcome(quantities)

    def cost(self, quantities: Floats) -> Floats:
        """(n, M) the cycle's holding, shortage and share of write-offs and waste, for each of (n, M) quantities."""
        terms, (held, lost) = self.terms, self.outcome(quantities)
        if (((terms.write_off > 0) | terms.perishable) & ~terms.short_lived).any():
            unsold = self.protection.unsold
            held = held + unsold.units(quantities - self.owed[:, None]) * unsold.charge[:, None]
        return terms.holding[:, None] * held + terms.shortage[:, None] * lost + self.waste_cost(quantities)

    def waste_cost(self, quantities: Floats) -> Floats:
        """(n, M) the part of `cost` that is for short-lived goods that expire."""
        if not self.terms.short_lived.any():
            return np.zeros(quantities.shape)
        unsold = self.paths.unsold
        return unsold.units(quantities - self.owed[:, None]) * (unsold.charge * self.terms.least_holding)[:, None]

    def expected_waste(self, quantity: Floats) -> Floats:
        """(n,) units of the stock, the open orders and the new (n,) `quantity` that are expected to expire."""
        terms, free = self.terms, (quantity - self.owed).clip(0)
        waste: Floats = np.zeros(len(self))
        if (terms.perishable & ~terms.short_lived).any():
            waste = long_life.expected_waste(self.forecast, self.stock, terms, self.timeline, free)
        if terms.short_lived.any():
            waste = np.where(
                terms.short_lived, self.paths.expired + self.paths.unsold.units(free[:, None])[:, 0], waste
            )
        return waste

    def paying(self, ratio: Floats, discount: Floats, least: Floats) -> Floats:
        """(n,) `Shortfall.cheapest` on totals, or for short-lived goods on paths."""
        arguments, short_lived = (ratio, discount, self.forecast.unit, least), self.terms.short_lived
        if not short_lived.any():
            return self.protection.cheapest(*arguments)
        on_paths = self.paths.shortfall.cheapest(self.paths.unsold, *arguments)
        return on_paths if short_lived.all() else np.where(short_lived, on_paths, self.protection.cheapest(*arguments))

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
