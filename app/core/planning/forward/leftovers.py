"""Short-lived goods under tabled levels: the order for an empty shelf, less a share of what is left when it comes.

Ordering up to a level would replace each day's sales in full, and so waste far more than the planner does.
"""

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.forecasting.forecast import Forecast
from app.core.planning.forward.probing import Levels, Probe

_LOGISTIC = 0.58  # the scale, in standard deviations, at which a logistic distribution is nearest to a normal one
_STEEPEST = 2.0


class Leftovers:
    """Asks the planner about the `rows` at their usual position. Demand is (n,): `before` an arrival, and after it."""

    def __init__(
        self, forecast: Forecast, probe: Probe, levels: Levels, rows: Ints, before: Floats, cycle: Floats
    ) -> None:
        self._scatter = forecast.variance.sum(axis=1) / forecast.mean.sum(axis=1).clip(1e-9)
        self._share = np.ones(len(forecast))
        if len(rows := rows[levels.most[rows] > 0]):
            most, unit = levels.most[rows], forecast.unit[rows]
            position = np.rint((levels.order_up_to[rows] - np.minimum(cycle[rows], most)) / unit).clip(1) * unit
            left = self._expected(rows, position[:, None], before[rows, None])[:, 0]
            self._share[rows] = ((most - probe.orders_at(rows, position)) / left.clip(1e-6)).clip(0, _STEEPEST)

    def counted(self, lines: Ints, position: Floats, demand: Floats) -> Floats:
        """(m, P) by how much the order falls, at these positions and with this demand before its arrival."""
        return np.asarray(self._share[lines, None] * self._expected(lines, position, demand))

    def _expected(self, lines: Ints, position: Floats, demand: Floats) -> Floats:
        scale = _LOGISTIC * np.sqrt(self._scatter[lines, None] * demand) + 1e-3
        return np.asarray(scale * np.logaddexp(0, (position - demand) / scale))
