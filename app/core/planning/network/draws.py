"""What lines will draw from their source in the coming periods, if it has all that they ask for.

A line draws today's transfer, and then what it sells, plus or minus changes in the stock that it aims to have. That aim
is a newsvendor's, moved by as much as the policy differs from one today. Time runs in whole periods from this morning.
"""

from dataclasses import dataclass, fields

import numpy as np
from numba import njit
from scipy.special import ndtr, ndtri

from app.core.arrays import Floats, Rows
from app.core.distributions import fill_smooth_quantiles
from app.core.forecasting.forecast import Forecast
from app.core.inventory.projection import Projection
from app.core.inventory.state import DELAY_CHANCES, SOON
from app.core.inventory.timeline import between, look_ahead
from app.core.inventory.weekdays import in_demand
from app.core.planning.constraints import Decision
from app.core.planning.problem import Limits

SCORES = np.linspace(-2.2, 3.0, 14)
CHANCES = np.diff(ndtr((SCORES[1:] + SCORES[:-1]) / 2), prepend=0, append=1)
_LEVELS = ndtr(SCORES)
_LINGER = 26.0  # the most periods that a leftover is charged for
TINY = 1e-9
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

    def take(self, rows: Rows) -> "Draws":
        return Draws(*(values[rows] for values in vars(self).values()))

    @staticmethod
    def join(parts: list["Draws"]) -> "Draws":
        return Draws(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(Draws)))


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
    passed_on = np.where(terms.backorders[:, None], 1, ratio / (ratio + 4 * lead / cycle + TINY))
    found = np.minimum(demand.variance(ends - placed) - variance, 2 * variance * lead / cycle).clip(0)
    lateness = (terms.delays - (terms.delays @ DELAY_CHANCES)[:, None]) ** 2 @ DELAY_CHANCES
    deviation = np.sqrt(variance + passed_on * found + (mean / cycle) ** 2 * lateness[:, None]) + TINY
    lingering = (np.sqrt(variance) / after - 1).clip(0, _LINGER)
    level = np.where(
        np.isnan(terms.service_level)[:, None], ratio / (ratio + 1 + lingering), terms.service_level[:, None]
    )
    score = ndtri(level.clip(0.02, 0.9999))
    return Aim((mean + score * deviation).clip(0), mean, deviation, score, comes[0])


def surplus(projection: Projection) -> Floats:
    """(n,) the stock that today's order would find beyond a newsvendor's aim, rounded up."""
    aimed = aim(projection, np.zeros((len(projection), 1))).stock[:, 0] + projection.forecast.unit / 2
    return np.asarray((_found(projection) - aimed).clip(0))


def _found(projection: Projection) -> Floats:
    """(n,) what today's cycle has without today's order."""
    steps = projection.timeline
    return np.asarray(projection.stock_at_arrival + steps.of_cycle(steps.arriving)[:, 1:].sum(axis=1))


def draws(decision: Decision, horizon: int, pushed: Floats) -> Draws:
    """Of lines whose transfers for today have been decided on ample supply."""
    projection, limits = decision.projection, decision.problem.limits
    terms, unit, n = projection.terms, projection.forecast.unit.astype(float), len(projection)
    times = _order_times(terms.cycle, limits, horizon)
    aimed = aim(projection, np.pad(times, ((0, 0), (1, 0))))
    need, fill = _needs(decision, aimed, times)
    selling = (times > 0) & (times + terms.lead[:, None] < np.broadcast_to(limits.ends_in, n)[:, None])
    need = np.where(selling & np.broadcast_to(limits.stocked, n)[:, None], need - decision.quantity[:, None], -np.inf)

    demand = Demand(projection.forecast, projection.today)
    sums = demand.until(times)
    mean, variance = sums[0] / unit[:, None], demand.variance(sums) / unit[:, None] ** 2
    lots = decision.allowed.pack, decision.allowed.smallest, unit
    deviation = aimed.deviation[:, 1:]
    exposed = np.minimum(terms.lead / terms.ratio, 1) * ~terms.backorders
    slope = fill / (1 + _DAMPING * exposed)
    sold = mean, variance, projection.forecast.zero_inflation / times.clip(1).T, slope * unit
    later, spread, chance = _in_lots(np.ascontiguousarray(need), np.ascontiguousarray(deviation), sold, lots)
    chance[:, 0] = np.maximum(chance[:, 0], decision.quantity > 0)
    shortage, lost = terms.shortage * np.where(terms.backorders, terms.cycle, 1), 1.0 - terms.backorders
    last = deviation * chance * (1 + _FORGIVING * exposed[:, None]), aimed.score[:, 1:], aimed.demand[:, 1:] * chance
    return Draws(decision.quantity[:, None] + later, spread, *last, shortage, pushed, lost)


def own_sales(projection: Projection, horizon: int, waited: Floats) -> Draws:
    """A source's own customers, who draw what they buy. Their time starts after the (n,) periods `waited`."""
    terms, demand = projection.terms, Demand(projection.forecast, projection.today)
    sums = demand.until((np.arange(horizon + 1) - waited[:, None]).clip(0))
    last = np.diff(sums)
    level = np.where(np.isnan(terms.service_level), terms.ratio / (terms.ratio + 1), terms.service_level)
    score = ndtri(level.clip(0.02, 0.9999))[:, None] + 0 * last[0]
    deviations = np.sqrt(demand.variance(sums[..., :-1])), np.sqrt(last[1])
    return Draws(sums[0, :, 1:], *deviations, score, last[0], terms.shortage, 0 * level, 1.0 - terms.backorders)


def _order_times(cycle: Floats, limits: Limits, horizon: int) -> Floats:
    """(n, horizon) each line's last order day before each period ends. Today counts as one."""
    first, ends = np.where(np.greater(limits.next_order, 0), limits.next_order, cycle)[:, None], np.arange(horizon) + 1
    passed = np.ceil((ends - first) / cycle[:, None] - SOON) - 1
    return np.where(passed < 0, 0, first + passed * cycle[:, None])


def _needs(decision: Decision, aimed: Aim, times: Floats) -> tuple[Floats, Floats]:
    """(n, H) all that is needed up to each order if demand is as forecast, and (n,) the share of demand that is met.

    `aimed` is for today, and then for the `times`.
    """
    projection, limits = decision.projection, decision.problem.limits
    terms, owed, found = projection.terms, projection.owed, _found(projection)
    ceiling = np.minimum(limits.room(decision.problem.stock.position), np.maximum(decision.covering, decision.floor))
    wanted = (np.minimum(np.maximum(decision.wanted, decision.floor), ceiling) - owed).clip(0)
    stock = np.maximum(
        aimed.stock, (aimed.demand.T + np.where(np.greater(limits.min_stock, 0), limits.min_stock, -np.inf)).T
    )
    stock = np.minimum(
        stock, np.minimum(limits.max_stock, limits.max_cover * (aimed.demand / terms.cycle[:, None] + TINY).T).T
    )
    today = np.where(wanted > 0, found + wanted, np.minimum(found, stock[:, 0] + projection.forecast.unit / 2))
    alike = np.minimum(aimed.deviation / aimed.deviation[:, :1], 1)
    stock = (stock + (today - stock[:, 0])[:, None] * alike).clip(0)

    lost = projection.shortfall.unmet(wanted + owed) * ~terms.backorders
    fill = (1 - lost / aimed.demand[:, 0].clip(TINY)).clip(0, 1)
    used = fill[:, None] * np.diff(aimed.before)
    # What a line aims to have is replaced at least once in a shelf life, sold or not.
    used = np.maximum(
        used, stock[:, :-1] * np.diff(times, prepend=0) / np.maximum(terms.shelf_life, terms.cycle)[:, None]
    )
    return stock[:, 1:] + used.cumsum(axis=1) - (found - owed)[:, None], fill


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
    came, drawn = np.empty(len(SCORES)), np.empty(len(SCORES))
    for i in range(len(need)):
        drawn[:] = 0
        for k in range(need.shape[1]):
            if need[i, k] > -np.inf and (k == 0 or need[i, k] != need[i, k - 1] or demand[i, k] > demand[i, k - 1]):
                fill_smooth_quantiles(demand[i, k], variance[i, k], zero_inflation[k, i], _LEVELS, SCORES, came)
                centre = 0.0
                for s in range(len(SCORES)):
                    came[s] = max(np.rint(came[s]), 0.0)
                    centre += came[s] * CHANCES[s]
                least = max(min(smallest[i] / 2, deviation[i, k] / 3), unit[i] / 3)
                for s in range(len(SCORES)):
                    lot = need[i, k] + size[i] * (came[s] - centre)
                    if smallest[i] > unit[i]:
                        lot = max(np.ceil(lot / pack[i] - 1 / 3) * pack[i], smallest[i]) * (lot >= least)
                    if lot > drawn[s]:
                        chance[i, k] += CHANCES[s] * min((lot - drawn[s]) / unit[i], 1.0)
                        drawn[s] = lot
            square = 0.0
            for s in range(len(SCORES)):
                mean[i, k] += drawn[s] * CHANCES[s]
                square += drawn[s] ** 2 * CHANCES[s]
            spread[i, k] = np.sqrt(max(square - mean[i, k] ** 2, 0.0))
    return mean, spread, chance
