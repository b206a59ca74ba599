"""A weighted average of policies' orders. What holds for each, such as ordering less with more stock, holds for it."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.artifact import Saved
from app.core.inventory.projection import Projection
from app.core.planning import policies


@dataclass(frozen=True)
class Mix:
    parts: dict[str, policies.Policy]
    weights: dict[str, float]

    def order(self, projection: Projection) -> tuple[Floats, dict[str, Bools]]:
        total = np.zeros(len(projection))
        flags: dict[str, Bools] = {}
        for name, weight in self.weights.items():
            quantity, raised = self.parts[name].order(projection)
            total += weight * quantity
            flags |= raised
        return total, flags

    def save(self) -> Saved:
        """Each part keeps its values and files under names of its own."""
        whole = Saved({"weights": self.weights})
        for saved in (part.save() for part in self.parts.values()):
            whole = Saved(whole.values | saved.values, whole.files | saved.files)
        return whole

    @classmethod
    def load(cls, saved: Saved) -> "Mix":
        weights = saved.values["weights"]
        return cls({name: policies.kind(name).load(saved) for name in weights}, weights)
