"""Sales so far above all others of their series that they are taken for a mistake or a one-off, and not for demand."""

import numpy as np
from numba import njit

from app.core.arrays import Floats
from app.core.history.units import demand_units
from app.core.panel import Panel


def winsorised(panel: Panel, unit: Floats | None = None) -> Floats:
    """(n, T) sales with each outlier cut to its series' largest other sale. They differ from the panel's only there."""
    sales = np.array(panel.sales, np.float32, order="C")
    promoted = np.zeros(sales.shape, bool) if panel.promo is None else panel.promo[:, : panel.periods] > 0
    _winsorise(sales, np.ascontiguousarray(promoted), demand_units(sales) if unit is None else unit)
    return sales


@njit(cache=True, nogil=True, error_model="numpy")
def _winsorise(sold: Floats, promoted: np.ndarray, unit: Floats) -> None:
    top = np.zeros(4)
    for i in range(len(sold)):
        top[:], sales = 0, 0
        for value in sold[i]:
            if value > 0:
                sales += 1
                for place in range(4):
                    top[place], value = max(top[place], value), min(top[place], value)
        ceiling = 20 * unit[i] + min(10 * top[1] if sales > 2 else np.inf, 100 * top[3] if sales > 5 else np.inf)
        usual = 0.0
        for value in top:
            usual = max(usual, value) if value <= ceiling else usual
        for t in range(sold.shape[1]):
            if sold[i, t] > ceiling and not promoted[i, t]:
                sold[i, t] = usual
