"""What lines will draw from their source in the coming periods, if it has all that they ask for.

A line draws today's transfer, and then what it sells, plus or minus changes in the stock that it aims to have. That aim
is a newsvendor's, moved by as much as the policy differs from one today. Time runs in whole periods from this morning.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr

from app.core.arrays import Floats
from app.core.distributions import fill_smooth_quantiles
from app.core.inventory.state import SOON
from app.core.planning.constraints import Decision
from app.core.planning.lot_sizing import TINY
from app.core.planning.network.aims import Aim, Demand, aim, critical_score, stock_found
from app.core.planning.problem import Limits, PlanningProblem

_SCORES = np.linspace(-2.2, 3.0, 14)
_LEVELS = ndtr(_SCORES)
_CHANCES = np.diff(ndtr((_SCORES[1:] + _SCORES[:-1]) / 2), prepend=0, append=1)
# Where sales are often lost, a surprise in demand is partly absorbed by stockouts, and so is a transfer that is cut.
_DAMPING, _FORGIVING = 1.5, 4.0


@dataclass(frozen=True)
class Draws:
    """Of n lines. Column k of each (n, H) field is of the time until k + 1 periods have passed.

    mean, deviation  of all that is drawn until then
    cushion          the deviation of demand that the last draw must cover, times the chance that there is one
    score            the stock that it aims to leave over, in such deviations
    demand           in the cycle that it serves, times the same chance
    shortage         (n,) the cost of a unit of unmet demand
    pushed           (n,) what the last unit drawn would cost less if it stayed at the source
    lost             (n,) 1 where unmet demand is lost, and 0 where it waits
    """

    mean: Floats
    deviation: Floats
    cushion: Floats
    score: Floats
    demand: Floats
    shortage: Floats
    pushed: Floats
    lost: Floats


def draws(decision: Decision, horizon: int, pushed: Floats) -> Draws:
    """Of lines whose transfers for today have been decided on ample supply."""
    projection, limits, lots = decision.projection, decision.problem.limits, decision.allowed
    terms, unit = projection.terms, projection.forecast.unit.astype(float)[:, None]
    times, demand = _order_times(terms.cycle, limits, horizon), Demand(projection.forecast, projection.today)
    aimed, sums = aim(projection, np.pad(times, ((0, 0), (1, 0)))), demand.until(times)
    need, fill = _needs(decision, aimed, times)
    ordering = (times > 0) & (times + terms.lead[:, None] < _column(limits.ends_in)) & _column(limits.stocked)
    need = np.where(ordering, need - decision.quantity[:, None], -np.inf)

    exposed = (np.minimum(terms.lead / terms.ratio, 1) * ~terms.backorders)[:, None]
    deviation, idle = aimed.deviation[:, 1:].copy(), projection.forecast.zero_inflation[:, None] / times.clip(1)
    sold = sums[0] / unit, demand.variance(sums) / unit**2, idle, unit * fill / (1 + _DAMPING * exposed)
    later, spread, chance = _in_lots(need, deviation, sold, (lots.pack, lots.smallest, unit[:, 0]))
    chance[:, 0] = np.maximum(chance[:, 0], decision.quantity > 0)
    return Draws(
        mean=decision.quantity[:, None] + later,
        deviation=spread,
        cushion=deviation * chance * (1 + _FORGIVING * exposed),
        score=aimed.score[:, 1:],
        demand=aimed.demand[:, 1:] * chance,
        shortage=terms.shortage * np.where(terms.backorders, terms.cycle, 1),
        pushed=pushed,
        lost=1.0 - terms.backorders,
    )


def own_sales(sources: PlanningProblem, horizon: int, waited: Floats) -> Draws:
    """Sources' own customers, who draw what they buy. Their time starts after the (n,) periods `waited`."""
    terms, demand = sources.terms, Demand(sources.forecast, sources.today)
    sums = demand.until((np.arange(horizon + 1) - waited[:, None]).clip(0))
    mean, variance, _ = np.diff(sums)
    score = np.broadcast_to(critical_score(terms.ratio, terms.service_level)[:, None], mean.shape)
    deviations = np.sqrt(demand.variance(sums[..., :-1])), np.sqrt(variance)
    return Draws(sums[0, :, 1:], *deviations, score, mean, terms.shortage, 0 * waited, 1.0 - terms.backorders)


def _column(limit: ArrayLike) -> NDArray[Any]:
    return np.reshape(limit, (-1, 1))


def _order_times(cycle: Floats, limits: Limits, horizon: int) -> Floats:
    """(n, horizon) each line's last order day before each period ends. Today counts as one."""
    first, ends = np.where(np.greater(limits.next_order, 0), limits.next_order, cycle)[:, None], np.arange(horizon) + 1
    passed = np.ceil((ends - first) / cycle[:, None] - SOON) - 1
    return np.where(passed < 0, 0, first + passed * cycle[:, None])


def _needs(decision: Decision, aimed: Aim, times: Floats) -> tuple[Floats, Floats]:
    """(n, H) all that is needed up to each order if demand is as forecast, and the share of demand that is met.

    `aimed` is for today, and then for the `times`.
    """
    projection, limits = decision.projection, decision.problem.limits
    terms, owed, found = projection.terms, projection.owed, stock_found(projection)
    ceiling = np.minimum(limits.room(decision.problem.stock.position), np.maximum(decision.covering, decision.floor))
    wanted = (np.minimum(np.maximum(decision.wanted, decision.floor), ceiling) - owed).clip(0)
    least = (aimed.demand + _column(limits.min_stock)) * (_column(limits.min_stock) > 0)
    most = np.minimum(_column(limits.max_stock), _column(limits.max_cover / terms.cycle) * (aimed.demand + TINY))
    stock = np.minimum(np.maximum(aimed.stock, least), most)
    today = np.where(wanted > 0, found + wanted, np.minimum(found, stock[:, 0] + projection.forecast.unit / 2))
    stock = (stock + (today - stock[:, 0])[:, None] * np.minimum(aimed.deviation / aimed.deviation[:, :1], 1)).clip(0)

    lost, first = projection.shortfall.unmet(wanted + owed) * ~terms.backorders, aimed.demand[:, :1] + TINY
    # A line that is not worth stocking today may be once its season starts.
    fill = np.maximum((1 - lost[:, None] / first).clip(0), ndtr(aimed.score) * (1 - first / (aimed.demand + TINY)))
    # What a line aims to have is replaced at least once in a shelf life, sold or not.
    replaced = stock[:, :-1] * np.diff(times, prepend=0) / np.maximum(terms.shelf_life, terms.cycle)[:, None]
    used = np.maximum(fill[:, :-1] * np.diff(aimed.before), replaced)
    return stock[:, 1:] + used.cumsum(axis=1) - (found - owed)[:, None], fill[:, :-1]


@njit(cache=True, nogil=True, error_model="numpy")
def _in_lots(
    need: Floats, deviation: Floats, sold: tuple[Floats, Floats, Floats, Floats], lots: tuple[Floats, Floats, Floats]
) -> tuple[Floats, Floats, Floats]:
    """The mean and deviation of what is drawn after today, and the chance of a draw in each period.

    They are taken over quantiles of the demand until each order, since a line with stock to spare draws nothing, and
    one with a need draws a whole lot.
    """
    (demand, variance, zero_inflation, size), (pack, smallest, unit) = sold, lots
    mean, spread, chance = np.zeros(need.shape), np.zeros(need.shape), np.zeros(need.shape)
    came, drawn = np.empty(len(_SCORES)), np.empty(len(_SCORES))
    for i in range(len(need)):
        drawn[:] = 0
        for k in range(need.shape[1]):
            if need[i, k] > -np.inf and (k == 0 or need[i, k] != need[i, k - 1] or demand[i, k] > demand[i, k - 1]):
                fill_smooth_quantiles(demand[i, k], variance[i, k], zero_inflation[i, k], _LEVELS, _SCORES, came)
                centre = 0.0
                for s in range(len(_SCORES)):
                    came[s] = max(np.rint(came[s]), 0.0)
                    centre += came[s] * _CHANCES[s]
                least = max(min(smallest[i] / 2, deviation[i, k] / 3), unit[i] / 3)
                for s in range(len(_SCORES)):
                    lot = need[i, k] + size[i, k] * (came[s] - centre)
                    if smallest[i] > unit[i]:
                        lot = max(np.ceil(lot / pack[i] - 1 / 3) * pack[i], smallest[i]) * (lot >= least)
                    if lot > drawn[s]:
                        chance[i, k] += _CHANCES[s] * min((lot - drawn[s]) / unit[i], 1.0)
                        drawn[s] = lot
            square = 0.0
            for s in range(len(_SCORES)):
                mean[i, k] += drawn[s] * _CHANCES[s]
                square += drawn[s] ** 2 * _CHANCES[s]
            spread[i, k] = np.sqrt(max(square - mean[i, k] ** 2, 0.0))
    return mean, spread, chance
