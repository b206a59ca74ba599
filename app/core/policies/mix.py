"""A weighted average of policies' orders. What holds for each, such as ordering less with more stock, holds for it."""

from dataclasses import dataclass

import numpy as np

from app.core import policies
from app.core.arrays import Bools, Floats
from app.core.artifact import Saved
from app.core.projection import Projection


@dataclass(frozen=True)
class Mix:
    parts: dict[str, policies.Policy]
    weights: dict[str, float]

    def order(self, projection: Projection) -> tuple[Floats, dict[str, Bools]]:
        total, flags = np.zeros(len(projection)), {}
        for name, weight in self.weights.items():
            quantity, raised = self.parts[name].order(projection)
            total += weight * quantity
            flags |= raised
        return total, flags

    def save(self) -> Saved:
        """Each part keeps its values and files under names of its own."""
        values, files = {"weights": self.weights}, {}
        for part in self.parts.values():
            saved = part.save()
            values |= saved.values
            files |= saved.files
        return Saved(values, files)

    @classmethod
    def load(cls, saved: Saved) -> "Mix":
        weights = saved.values["weights"]
        return cls({name: policies.kind(name).load(saved) for name in weights}, weights)
