"""A stretch of the past with the forecast that each of its mornings had, on which policies learn and compete."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.forecasting.forecast import Forecast
from app.core.inventory.projection import Projection, project
from app.core.inventory.simulator import Replay, replay, steady_stock
from app.core.inventory.state import Stock, Terms


@dataclass(frozen=True)
class SimulationData:
    """`forecasts[t]` was made before column t of the (n, T) `demand`, which is NaN where unknown.

    `terms` are in whole periods. `rate` is (n, T): each morning's plain average, which sets the opening stock.
    """

    forecasts: list[Forecast]
    demand: Floats
    rate: Floats
    terms: Terms

    @property
    def decisions(self) -> int:
        return int((~np.isnan(self.demand)).sum())

    def between(self, start: int, stop: int | None = None) -> "SimulationData":
        span = slice(start, stop)
        return replace(self, forecasts=self.forecasts[span], demand=self.demand[:, span], rate=self.rate[:, span])

    def play(self, policy: Callable[[Projection], tuple[Floats, dict[str, Bools]]]) -> Replay:
        """Order what the policy says, rounded to the unit of demand."""

        def order(t: int, stock: Stock) -> Floats:
            forecast = self.forecasts[t]
            return np.rint(policy(project(forecast, stock, self.terms))[0] / forecast.unit) * forecast.unit

        return self.play_rule(order)

    def play_rule(self, order: Callable[[int, Stock], Floats]) -> Replay:
        return replay(self.demand, self.terms, order, steady_stock(self.rate[:, :1].sum(axis=1), self.terms))
