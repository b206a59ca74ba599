"""The stock that a line will aim for with a later order, in closed form: a newsvendor with normal demand."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from app.core.arrays import Floats
from app.core.forecasting.forecast import Forecast
from app.core.inventory.projection import Projection
from app.core.inventory.state import DELAY_CHANCES
from app.core.inventory.timeline import between, look_ahead
from app.core.inventory.weekdays import in_demand
from app.core.planning.lot_sizing import TINY

LINGER = 26.0  # the most periods that a leftover is charged for
_ABSORBED = 4.0  # the cost ratio, for each cycle of lead time, at which stockouts absorb half of its variance


@dataclass(frozen=True)
class Demand:
    """n lines' running sums of their periods' means, variances and deviations, read at any time from today on."""

    forecast: Forecast
    today: float

    def until(self, times: Floats) -> Floats:
        """(3, n, K) for (n, K) times."""
        forecast = self.forecast
        at = in_demand(forecast, self.today + np.pad(times, ((0, 0), (1, 0))))
        moments = forecast.mean, forecast.variance, np.sqrt(forecast.variance)
        return np.stack([between(values, at).cumsum(axis=1) for values in moments])

    def variance(self, sums: Floats) -> Floats:
        """Of the total over a span, from its (3, ...) sums."""
        return np.asarray(sums[1] + self.forecast.correlation * (sums[2] ** 2 - sums[1]).clip(0))


@dataclass(frozen=True)
class Aim:
    """A newsvendor's aim for the orders of n lines at K times each. Every field is (n, K).

    stock      on the order's arrival, with it
    demand     in its cycle, and `deviation` of that less the stock that it finds
    before     demand from today until its arrival
    """

    stock: Floats
    demand: Floats
    deviation: Floats
    score: Floats
    before: Floats


def aim(projection: Projection, times: Floats) -> Aim:
    """For orders placed at the (n, K) ascending times."""
    terms, demand = projection.terms, Demand(projection.forecast, projection.today)
    lead, cycle, ahead = terms.lead[:, None], terms.cycle[:, None], look_ahead(projection.forecast.calendar)
    placed, comes, ends, later = (demand.until(times + span) for span in (0, lead, lead + cycle, lead + cycle + ahead))
    mean, variance = (ends - comes)[0], demand.variance(ends - comes)
    after = (later - ends)[0] / ahead * cycle + TINY
    holding = terms.least_holding + np.where(terms.perishable, terms.waste / terms.shelf_life, 0)
    ratio = (terms.shortage / holding / np.where(terms.backorders, 1, terms.cycle))[:, None]
    # Stockouts during the lead time leave the stock that an order finds less uncertain than demand is.
    passed_on = np.where(terms.backorders[:, None], 1, ratio / (ratio + _ABSORBED * lead / cycle + TINY))
    found = np.minimum(demand.variance(ends - placed) - variance, 2 * variance * lead / cycle).clip(0)
    lateness = (terms.delays - (terms.delays @ DELAY_CHANCES)[:, None]) ** 2 @ DELAY_CHANCES
    deviation = np.sqrt(variance + passed_on * found + (mean / cycle) ** 2 * lateness[:, None]) + TINY
    lingering = (np.sqrt(variance) / after - 1).clip(0, LINGER)
    score = critical_score(ratio / (1 + lingering), terms.service_level[:, None])
    return Aim((mean + score * deviation).clip(0), mean, deviation, score, comes[0])


def critical_score(ratio: Floats, service_level: Floats) -> Floats:
    """The normal quantile of the service level, or else of the cost ratio."""
    return np.asarray(ndtri(np.where(np.isnan(service_level), ratio / (ratio + 1), service_level).clip(0.02, 0.9999)))


def surplus(projection: Projection) -> Floats:
    """(n,) the stock that today's order would find beyond a newsvendor's aim, rounded up."""
    aimed = aim(projection, np.zeros((len(projection), 1))).stock[:, 0] + projection.forecast.unit / 2
    return np.asarray((stock_found(projection) - aimed).clip(0))


def stock_found(projection: Projection) -> Floats:
    """(n,) what today's cycle has without today's order."""
    steps = projection.timeline
    return np.asarray(projection.stock_at_arrival + steps.of_cycle(steps.arriving)[:, 1:].sum(axis=1))
