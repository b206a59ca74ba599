"""How much more a line has, on hand and on order, than it should hold."""

import numpy as np

from app.core.arrays import Floats
from app.core.calendar import Calendar
from app.core.forecasting import totals
from app.core.inventory.projection import Projection
from app.core.planning.constraints import Decision

GRACE_DAYS = 91  # past the next order's arrival
_LEVEL = np.array([0.98])
_LONGEST_DAYS = 5 * 365  # of mean demand, however heavy its tail


def excess_stock(decision: Decision, calendar: Calendar) -> Floats:
    """(n,) the free stock and open orders that even high demand would not use until a quarter after the cycle.

    The minimum stock and one lot are allowed on top, as neither is a mistake. A line that needs more has no excess.
    """
    projection, limits = decision.projection, decision.problem.limits
    unit, position = projection.forecast.unit, projection.stock.position
    bought = limits.stocked & np.greater(limits.ends_in, 0)
    allowed = _high_demand(projection, limits.ends_in, calendar) + (limits.min_stock + projection.lot) * bought
    excess = np.floor((position - allowed) / unit + 1e-6).clip(0) * unit
    return np.where(bought & (decision.wanted >= unit / 2), 0, excess)


def _high_demand(projection: Projection, ends_in: Floats | float, calendar: Calendar) -> Floats:
    """After the cycle, demand goes on at the higher of its rate just then and in an ordinary period."""
    forecast, terms, steps = projection.forecast, projection.terms, projection.timeline
    unit, until = forecast.unit, terms.lead + terms.cycle
    mean, variance = steps.mean.sum(axis=1), steps.variance.sum(axis=1)
    rate = np.fmax(steps.afterwards, forecast.ordinary[:, 0])
    scatter = np.fmax(np.maximum(variance / until, rate * unit), forecast.ordinary[:, 1])
    later = np.clip(ends_in - until, 0, terms.delays[:, -1] + GRACE_DAYS / calendar.days)
    spans = [
        until + later,
        (mean + rate * later) / unit,
        (variance + scatter * later) / unit**2,
        (np.sqrt(variance * until) + np.sqrt(scatter) * later) / unit,
    ]
    shape = forecast.correlation, forecast.zero_inflation, forecast.longest_span, forecast.corrections
    high = np.rint(totals.quantiles(np.column_stack(spans), *shape, _LEVEL)[0][:, 0]).clip(0) * unit
    return np.asarray(np.minimum(high, mean + rate * _LONGEST_DAYS / calendar.days))
