"""How far to believe that a part of a supplier's business, such as one item, differs from the rest."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.groups import Groups, pair, share


@dataclass(frozen=True)
class Credibility:
    """Bühlmann-Straub credibility, with the variances within and between parts estimated for each supplier.

    A cell is one part on one purchase order. It is one observation, however many rows it has.
    """

    cells: Groups  # of rows
    parts: Groups  # of cells
    suppliers: Groups  # of parts
    weight: Floats  # of each cell

    @classmethod
    def of(cls, suppliers: Groups, parts: Groups, day: Ints, recency: Floats) -> "Credibility":
        cells = Groups.by(pair(parts.of, day))
        by_part, by_supplier = Groups(parts.ids, cells.common(parts.of)), parts.common(suppliers.of)
        return cls(cells, by_part, Groups(suppliers.ids, by_supplier), cells.common(recency))

    def effects(self, deviation: Floats, row_weight: Floats) -> tuple[Floats, Floats]:
        """Each part's effect, and for each row its part's effect as it would be judged without that row's order.

        `deviation` is from the supplier's mean. Leaving the order out keeps residuals as wide as errors on new orders.
        """
        value = self.cells.mean(deviation, row_weight)
        total, weight = self.parts.sum(self.weight * value), self.parts.sum(self.weight)
        within, between = (each[self.suppliers.of] for each in self._variances(value, total / weight, weight))
        part = self.parts.of
        rest, rest_weight = total[part] - self.weight * value, weight[part] - self.weight
        left_out = share(between[part] * rest, between[part] * rest_weight + within[part])
        return share(between * total, between * weight + within), left_out[self.cells.of]

    def _variances(self, value: Floats, mean: Floats, weight: Floats) -> tuple[Floats, Floats]:
        suppliers, parts = self.suppliers, self.parts
        whole, spent = suppliers.sum(weight), parts.sum(self.weight**2) / weight
        inside = suppliers.sum(parts.sum(self.weight * (value - mean[parts.of]) ** 2))
        across = suppliers.sum(weight * (mean - suppliers.mean(mean, weight)[suppliers.of]) ** 2)
        # One degree of freedom of the total variance, so that parts with an order each are not taken for exact.
        within = (inside + (inside + across) / whole) / (suppliers.sum(weight - spent) + 1)
        by_chance = within * suppliers.sum(spent * (1 - weight / whole[suppliers.of]))
        return within, share(np.maximum(across - by_chance, 0), whole - suppliers.sum(weight**2) / whole)
