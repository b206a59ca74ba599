"""The step in which each series' demand comes, so that goods sold by measure can be forecast as counts."""

import math

import numpy as np
from numba import njit

from app.core.arrays import Floats


@njit(cache=True, nogil=True, error_model="numpy")
def demand_units(sales: Floats) -> Floats:
    """(n,) from (n, T): 1 where all sales are whole, else a power of ten that is 1% to 10% of the usual sale."""
    unit = np.ones(len(sales))
    for i in range(len(sales)):
        total, count, whole = 0.0, 0, True
        for value in sales[i]:
            if value > 0:
                total, count, whole = total + value, count + 1, whole and value == np.rint(value)
        if not whole:
            unit[i] = min(10.0 ** math.floor(math.log10(total / count / 10)), 1.0)
    return unit
