"""Order a quantile of what the cycle would lack, at a cost ratio corrected on the user's own history.

The textbook ratio counts one period of holding, but leftovers are held again, and for longer where an item
is slow or its demand is about to fall. The correction is learned for both.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.artifact import Saved
from app.core.projection import Projection
from app.core.rehearsal import Rehearsal

_FIRST_STEPS = (0.3, 0.15, 0.5)
_PRIOR_DECISIONS = 100  # how many decisions' worth of evidence the textbook ratio is given


@dataclass(frozen=True)
class Newsvendor:
    """The ratio is multiplied by exp(shift + by_speed * log demand + by_outlook * log of its coming change)."""

    shift: float = 0.0
    by_speed: float = 0.0
    by_outlook: float = 0.0

    def order(self, projection: Projection) -> tuple[Floats, dict[str, Bools]]:
        unit, terms = projection.forecast.unit, projection.terms
        rate = projection.demand_in_cycle / terms.cycle
        speed = np.log1p(rate / unit).clip(0, 5) - 1
        outlook = np.log((projection.timeline.afterwards + unit / 10) / (rate + unit / 10)).clip(-2, 1)
        correction = np.exp(self.shift + self.by_speed * speed + self.by_outlook * outlook)
        return projection.cheapest(terms.ratio * correction), {}

    def save(self) -> Saved:
        return Saved({"newsvendor": [self.shift, self.by_speed, self.by_outlook]})


def fit(rehearsal: Rehearsal, seed: int) -> Newsvendor:
    """Search one coefficient at a time: the cost is a step function of each, so it has no gradient."""

    @cache
    def cost(*coefficients: float) -> float:
        doubt = _PRIOR_DECISIONS * np.square(coefficients).sum() / max(rehearsal.decisions, 1)
        return float(rehearsal.play(Newsvendor(*coefficients).order).cost.sum() * (1 + doubt))

    best = np.zeros(3)
    for step in np.vstack([np.diag(_FIRST_STEPS), np.diag(_FIRST_STEPS) / 2]):
        for direction in (-step, step):
            while np.abs(best + direction).max() <= 2 and cost(*np.round(best + direction, 6)) < cost(*best):
                best = np.round(best + direction, 6)
    return Newsvendor(*best.tolist())


def load(saved: Saved) -> Newsvendor:
    return Newsvendor(*saved.values["newsvendor"])
