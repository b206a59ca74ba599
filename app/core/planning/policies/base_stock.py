"""The textbook rule: top the inventory position up to the critical quantile of demand until the cycle ends."""

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.artifact import Saved
from app.core.inventory.projection import Projection, path_quantile
from app.core.planning.policies import Other
from app.core.planning.simulation import SimulationData


class BaseStock:
    def order(self, projection: Projection) -> tuple[Floats, dict[str, Bools]]:
        terms = projection.terms
        level = path_quantile(projection.demand, terms.ratio / (terms.ratio + terms.cycle))
        return np.maximum(level - projection.stock.on_hand - projection.timeline.arriving.sum(axis=1), 0), {}

    def save(self) -> Saved:
        return Saved()


def fit(simulation_data: SimulationData, seed: int, other: Other) -> BaseStock:
    return BaseStock()


def load(saved: Saved) -> BaseStock:
    return BaseStock()
