"""The textbook rule: top the inventory position up to the critical quantile of demand until the cycle ends."""

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.artifact import Saved
from app.core.inventory.projection import Projection
from app.core.inventory.shortfall import weighted_quantile
from app.core.planning.policies import Other
from app.core.planning.simulation import Simulation


class BaseStock:
    def order(self, projection: Projection) -> tuple[Floats, dict[str, Bools]]:
        terms = projection.terms
        paths, critical = projection.paths, terms.ratio / (terms.ratio + terms.cycle)
        level = weighted_quantile(paths.demand, paths.shortfall.chances, critical)
        return np.maximum(level - projection.stock.on_hand - projection.timeline.arriving.sum(axis=1), 0), {}

    def save(self) -> Saved:
        return Saved()


def fit(simulation: Simulation, seed: int, other: Other) -> BaseStock:
    return BaseStock()


def load(saved: Saved) -> BaseStock:
    return BaseStock()
