"""All that decides some orders, and the answer."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from app.core.arrays import Bools, Floats, Ints, Rows
from app.core.forecasting.forecast import Forecast
from app.core.inventory.projection import Projection
from app.core.inventory.state import Stock, Terms
from app.core.planning.allocation import Budget
from app.core.planning.lot_sizing import Lots
from app.core.planning.network import tree

Order = Callable[[Projection], tuple[Floats, dict[str, Bools]]]
"""A policy's (n,) quantities before any limit, and its flags."""


@dataclass(frozen=True)
class Limits:
    """What constrains each of n lines on its own. Every field is (n,), or one number for all. Times are in periods.

    max_stock  caps on hand plus all open orders plus this order
    min_stock  the least stock that is expected when the cycle ends
    max_cover  caps the stock on the order's arrival, as periods of demand
    reserved   promised to customers, and so not there for the forecast demand
    stocked    false for a line that buys only what is reserved
    starts_in  until the item is first sold, and `ends_in` until it no longer is
    fixed      a quantity that is ordered whatever else holds, or NaN
    next_order until the line's next order day, if today is not one. Its source buys for that day.
    """

    min_order: Floats | float = 0.0
    pack_size: Floats | float = 1.0
    max_stock: Floats | float = np.inf
    min_stock: Floats | float = 0.0
    max_cover: Floats | float = np.inf
    reserved: Floats | float = 0.0
    stocked: Bools | bool = True
    starts_in: Floats | float = -np.inf
    ends_in: Floats | float = np.inf
    fixed: Floats | float = np.nan
    next_order: Floats | float = 0.0

    def take(self, rows: Rows) -> "Limits":
        return Limits(**{name: value[rows] if np.ndim(value) else value for name, value in vars(self).items()})

    def room(self, position: Floats) -> Floats:
        """(n,) what the maximum stock leaves for the order, given all that is on hand and on order."""
        return self.max_stock - position

    def lots(self, ceiling: Floats) -> Lots:
        return Lots.within(self.min_order, self.pack_size, ceiling)


@dataclass(frozen=True)
class PlanningProblem:
    """n lines on the morning of their order, which is `today` periods after the start of the forecast.

    `source` is (n,): the line that supplies each line, or -1 for one that buys. A source's forecast is of its own
    customers alone, and the budget binds purchases alone.
    """

    forecast: Forecast
    stock: Stock
    terms: Terms
    limits: Limits = field(default_factory=Limits)
    today: float = 0.0
    budget: Budget | None = None
    source: Ints | None = None

    def take(self, rows: Rows) -> "PlanningProblem":
        parts = (self.forecast.take(rows), self.stock.take(rows), self.terms.take(rows), self.limits.take(rows))
        budget = self.budget.take(rows) if self.budget else None
        return PlanningProblem(*parts, self.today, budget, tree.take(self.source, rows))


@dataclass(frozen=True)
class Plan:
    """The answer for n lines. Every array is (n,).

    constraint  the limit that decided the quantity, or "" for none
    working     the figures behind it, by name
    flags       names in the FLAGS of `explanation`, `allocation` and `policies`
    demand      in a chain, the forecast with each source's row replaced by all that will be drawn from it
    """

    quantity: Floats
    constraint: NDArray[np.str_]
    working: dict[str, Floats]
    flags: dict[str, Bools]
    demand: Forecast | None = None
