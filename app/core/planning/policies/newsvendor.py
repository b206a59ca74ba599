"""Order a quantile of what the cycle would lack, at a cost ratio corrected on the user's own history.

The textbook ratio orders too much: a leftover also makes the next cycle's stock less certain, and no forecast's
distribution is exactly right. The correction is learned by replaying history, apart for slow and fast movers.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.artifact import Saved
from app.core.inventory.projection import Projection
from app.core.planning.policies import Other
from app.core.planning.simulation import SimulationData

_STEPS = np.array([[0.3, 0.0], [0.15, 0.0], [0.0, 0.1], [0.075, 0.0]])
# The evidence given to the textbook ratio. Periods count as well as decisions, since all series share a season's luck.
_PRIOR_DECISIONS, _PRIOR_PERIODS = 100, 1.5
_SPEED_PENALTY = 0.5  # a few fast movers decide `by_speed`, so 0.1 of it must save half a percent


@dataclass(frozen=True)
class Newsvendor:
    """The cost ratio is multiplied by exp(shift + by_speed * the log of the line's demand, about)."""

    shift: float = 0.0
    by_speed: float = 0.0

    def order(self, projection: Projection) -> tuple[Floats, dict[str, Bools]]:
        rate = projection.demand_in_cycle / projection.terms.cycle / projection.forecast.unit
        speed = np.log1p(rate).clip(0, 5) - 1
        return projection.cheapest(projection.terms.ratio * np.exp(self.shift + self.by_speed * speed)), {}

    def save(self) -> Saved:
        return Saved({"newsvendor": [self.shift, self.by_speed]})


def fit(simulation_data: SimulationData, seed: int, other: Other) -> Newsvendor:
    """Search one coefficient at a time: the cost is a step function of each, so it has no gradient."""
    prior = _PRIOR_DECISIONS / max(simulation_data.decisions, 1) + _PRIOR_PERIODS / max(
        len(simulation_data.forecasts), 1
    )

    @cache
    def cost(shift: float, by_speed: float) -> float:
        penalty = prior * shift**2 + _SPEED_PENALTY * by_speed**2
        return float(simulation_data.play(Newsvendor(shift, by_speed).order).cost.sum() * (1 + penalty))

    best = np.zeros(2)
    for step in _STEPS:
        for direction in (-step, step):
            while np.abs(best + direction).max() <= 2 and cost(*np.round(best + direction, 6)) < cost(*best):
                best = np.round(best + direction, 6)
    return Newsvendor(*best.tolist())


def load(saved: Saved) -> Newsvendor:
    return Newsvendor(*saved.values["newsvendor"])
