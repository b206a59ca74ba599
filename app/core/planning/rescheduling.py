"""Open orders against the demand that they are for: how much of each is excess, and when each is needed.

The m orders are sorted by `line`, and within a line by the days until each is `due`.
"""

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.forecasting import totals
from app.core.forecasting.forecast import Forecast
from app.core.planning.forward.demand import usual_period

_LEVEL = np.array([0.98])
LATEST = 365  # days


def sum_before(line: Ints, values: Floats) -> Floats:
    """(m,) the sum of the values of the line's earlier orders."""
    so_far = values.cumsum() - values
    return np.asarray(so_far - so_far[np.searchsorted(line, line)])


def in_excess(line: Ints, quantity: Floats, excess: Floats, pack: Floats) -> Floats:
    """(m,) the parts of the orders that make up their line's (m,) `excess`: the last ones whole, or in whole packs."""
    later = np.bincount(line, quantity)[line] - sum_before(line, quantity) - quantity
    rest = (excess - later).clip(0) + 1e-9
    return np.where(rest >= quantity, quantity, np.floor(rest / pack) * pack)


def shortages(line: Ints, quantity: Floats, due: Floats, stock: Floats, rate: Floats) -> Floats:
    """(m,) the demand that finds no stock between the previous delivery and each order, at a steady daily `rate`.

    `stock` is (m,): what the order's line has free today.
    """
    uncovered = (rate * due - stock - sum_before(line, quantity)).clip(0)
    worst = uncovered.copy()  # so far. What was lost before a delivery takes nothing from it.
    follows = np.flatnonzero(np.diff(line, prepend=-1) == 0)
    while (rises := follows[worst[follows - 1] > worst[follows]]).size:
        worst[rises] = worst[rises - 1]
    worst[follows] -= worst[follows - 1]
    return np.asarray(worst)


def days_covered(forecast: Forecast, rate: Floats, stock: Floats) -> Ints:
    """(n,) the days, up to LATEST, for which `stock` meets even high demand.

    Demand is expected at the daily `rate`, or at that of an ordinary period if that is higher.
    """
    length, (usual, variance) = forecast.calendar.days, usual_period(forecast).T
    mean = np.fmax(rate * length, forecast.ordinary[:, 0]) / forecast.unit
    variance = mean * np.maximum(variance / usual.clip(1e-9) / forecast.unit, 1)
    period = np.column_stack([np.ones(len(mean)), mean, variance, np.sqrt(variance)])
    shape = forecast.correlation, forecast.zero_inflation, forecast.longest_span, forecast.corrections
    low, high = np.zeros(len(mean), np.int64), np.full(len(mean), LATEST + 1)
    while (high - low > 1).any():
        middle = (low + high) // 2
        demand = np.rint(totals.quantiles(period * (middle / length)[:, None], *shape, _LEVEL)[0][:, 0])
        lasts = demand * forecast.unit <= stock
        low, high = np.where(lasts, middle, low), np.where(lasts, high, middle)
    return low
