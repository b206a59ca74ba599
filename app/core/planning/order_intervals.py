"""How long an order should last, where each order to a supplier has a cost: the joint replenishment problem's interval.

This is Silver and Meal's least cost a period, over all of a supplier's lines and with their safety stock. It is rough
and quick, and can be, since cost is flat around the best interval. The quantities are left to the policy.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from app.core.arrays import Bools, Floats
from app.core.chunks import chunks
from app.core.forecasting.forecast import Forecast
from app.core.planning.allocation import Budget
from app.core.planning.lot_sizing import TINY
from app.core.planning.problem import PlanningProblem

_REVIEWS = np.array(
    [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 21, 26, 30, 35, 42, 52, 63, 77, 91, 119, 154, 203, 273, 364]
)
"""The intervals that are tried, in the supplier's shortest cycle. None is longer than a year."""
_NEARLY = 0.9  # of a minimum value. To top up the rest is cheaper than the next interval.
_UNADAPTED = 0.6
"""The share of a fixed interval's cost of uncertainty that is left when high demand brings the next order forward."""


@dataclass(frozen=True)
class Intervals:
    """For n lines of S suppliers.

    interval  (S,) periods until the next order
    pays      (S,) false where any interval costs more than selling nothing of the supplier's
    cycle     (n,) what the line's order is to last: the interval, or its own cycle if that is longer
    turnover  (n,) 1 for a line that replaces what it sells, down to 0 for one that is overstocked
    """

    interval: Floats
    pays: Bools
    cycle: Floats
    turnover: Floats


def cheapest(problem: PlanningProblem, budget: Budget) -> Intervals:
    """An interval too short for the supplier's minimum value is taken only if all are."""
    own, year = problem.terms.cycle, problem.forecast.calendar.per_year
    review = np.full(len(budget.minimum), max(own.max(), year), float)
    np.minimum.at(review, budget.supplier, own)
    reviews = _REVIEWS[: max(np.searchsorted(_REVIEWS * review.min(), year + TINY), 1)]
    intervals = np.minimum(review[:, None] * reviews, np.maximum(review, year)[:, None])
    cycles = np.maximum(intervals[budget.supplier], own[:, None])

    totals, turnover = np.zeros((len(review), 3, len(reviews))), np.empty(cycles.shape)
    for rows in chunks(len(own)):
        rates, turnover[rows] = _rates(problem.take(rows), cycles[rows], budget.price[rows])
        np.add.at(totals, budget.supplier[rows], rates)
    cost, without, value = totals.transpose(1, 0, 2)
    cost = cost + budget.order_cost[:, None] / intervals
    too_small = value * intervals < _NEARLY * budget.minimum[:, None]
    cost = np.where(too_small & ~too_small[:, -1:], np.inf, cost)
    best = cost.argmin(axis=1)
    chosen = np.arange(len(own)), best[budget.supplier]
    interval = intervals[np.arange(len(best)), best]
    return Intervals(interval, np.asarray((cost < without).any(axis=1)), cycles[chosen], turnover[chosen])


def largest_order(problem: PlanningProblem) -> Floats:
    """(n,) the most that empty shelves could use: what fits under the maximum stock, and sells in time or in a year."""
    terms, limits, year = problem.terms, problem.limits, problem.forecast.calendar.per_year
    lasts = np.minimum(np.minimum(_keeps(problem), year), np.maximum(limits.ends_in - terms.lead, 0))
    mean = _totals(problem.forecast, problem.today, np.column_stack([terms.lead, terms.lead + lasts]))[0]
    lots = limits.lots(limits.max_stock + 0 * lasts)
    return np.asarray(np.minimum(lots.above(np.diff(mean)[:, 0]), lots.largest) * limits.stocked)


def _rates(problem: PlanningProblem, cycles: Floats, price: Floats) -> tuple[Floats, Floats]:
    """For (n, G) ascending cycles: (n, 3, G) a period's cost, cost with no stock and purchases, and the turnover."""
    terms, limits = problem.terms, problem.limits
    holding, backorders, promised = terms.holding[:, None], terms.backorders[:, None], ~np.isnan(terms.service_level)
    shortage = terms.shortage[:, None] * np.where(promised[:, None], cycles / terms.cycle[:, None], 1)
    ends = np.broadcast_to(limits.ends_in, len(cycles))[:, None].clip(0)
    times = np.minimum(terms.lead[:, None] + np.pad(cycles, ((0, 0), (1, 0))), ends)
    mean, sd = (
        values * np.reshape(limits.stocked, (-1, 1)) for values in _totals(problem.forecast, problem.today, times)
    )
    demand = mean[:, 1:] - mean[:, :1]

    # The newsvendor's cost of uncertainty. A unit that is left over waits for the whole cycle, and may expire.
    overage = holding * cycles + terms.waste[:, None] * (2 - terms.shelf_life[:, None] / cycles).clip(0, 1) + TINY
    underage = np.maximum(shortage - holding * (cycles - 1).clip(0), np.minimum(shortage, holding))
    level = np.where(promised[:, None], terms.service_level[:, None], underage / (underage + overage))
    z = ndtri(level.clip(0.5, 1 - 1e-6))
    safety = np.minimum((underage + overage) * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) * sd[:, 1:], underage * demand)

    # Stock that is there already is held whatever is decided, so only the demand beyond it counts.
    spare = problem.stock.position - limits.reserved - limits.min_stock - limits.lots(0 * price).smallest
    spare = (spare[:, None] - mean[:, :1] - z * sd[:, 1:]).clip(0)
    bought = (demand - spare[:, :1]).clip(0)
    turnover = (2 - spare / demand.clip(TINY)).clip(0, 1)

    units, span = np.diff(bought, prepend=0), np.diff(cycles, prepend=0)
    middle = cycles - span / 2
    fits = limits.max_stock / (demand[:, -1] / cycles[:, -1]).clip(TINY) - terms.lead
    longest = np.maximum(np.minimum(_keeps(problem), fits), terms.cycle)
    unmet = units * ((cycles - longest[:, None]) / span.clip(TINY)).clip(0, 1)
    held = holding * (middle - 0.5).clip(0)
    # A sale that costs more to hold for than to miss is lost. Customers who wait are made to for a part of the time.
    held -= (held - shortage).clip(0) * np.where(backorders, holding / (shortage + holding + TINY), 1)

    def shortage_of(missing: Floats) -> Floats:
        waited = (cycles + 0.5) * missing.cumsum(axis=1) - (missing * middle).cumsum(axis=1)
        return np.asarray(shortage * np.where(backorders, waited, missing.cumsum(axis=1)))

    cost = ((units - unmet) * held).cumsum(axis=1) + shortage_of(unmet) + _UNADAPTED * safety
    return np.stack([cost, shortage_of(units), demand * price[:, None]], axis=1) / cycles[:, None], turnover


def _keeps(problem: PlanningProblem) -> Floats:
    """(n,) the most periods that an order could last, by the line's shelf life, write-off and maximum cover."""
    terms = problem.terms
    written_off = np.where(terms.write_off > 0, terms.write_off_after, np.inf)
    return np.asarray(np.minimum(np.minimum(terms.shelf_life, written_off), problem.limits.max_cover))


def _totals(forecast: Forecast, today: float, times: Floats) -> tuple[Floats, Floats]:
    """The mean and standard deviation of demand from today until each of (n, G) times after it."""
    at = np.pad(times, ((0, 0), (1, 0))) + today
    period, lines = np.minimum(at.astype(np.int64), forecast.horizon), np.arange(len(at))[:, None]

    def until(rates: Floats) -> Floats:
        so_far = rates.cumsum(axis=1, dtype=np.float64)[lines, period] + rates[lines, period] * (at - period - 1)
        return np.asarray(so_far[:, 1:] - so_far[:, :1]).clip(0)

    longer = reaching(forecast, forecast.horizon + 1)
    independent, alike = until(longer.variance), until(np.sqrt(longer.variance)) ** 2
    return until(longer.mean), np.sqrt(independent + forecast.correlation * (alike - independent).clip(0))


def reaching(forecast: Forecast, horizon: int) -> Forecast:
    """With ordinary periods added up to the horizon, or average ones where it knows of none."""
    if (more := horizon - forecast.horizon) <= 0:
        return forecast
    average = np.column_stack([forecast.mean.mean(axis=1), forecast.variance.mean(axis=1)])
    mean, variance = np.where(np.isnan(forecast.ordinary), average, forecast.ordinary).T[..., None].repeat(more, axis=2)
    return replace(forecast, mean=np.hstack([forecast.mean, mean]), variance=np.hstack([forecast.variance, variance]))
