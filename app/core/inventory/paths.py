"""Today's stock played over quasi-random demand paths, whose periods a one-factor Gaussian copula joins."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numba import njit
from scipy.special import ndtri

from app.core.arrays import Bools, Floats, Ints
from app.core.distributions import fill_quantiles
from app.core.forecasting.forecast import Forecast
from app.core.forecasting.totals import Shape, fill_total
from app.core.inventory.shortfall import SCENARIOS, Shortfall, Unsold
from app.core.inventory.state import DELAY_CHANCES, Stock, Terms, sell
from app.core.inventory.timeline import Timeline, until_expiry

PATHS = SCENARIOS
_LEVELS = (np.arange(PATHS) + 0.5) / PATHS
_SCORES = ndtri(_LEVELS)
_CHANCES = np.full(PATHS, 1 / PATHS)
_TABLE_STEPS = 128  # longer timelines use the table again from its start
_LINGER = 26.0  # the most periods that a leftover is charged for

_INHERITED = 0.35  # how fast the charge for an expiring unit falls with the orders that follow within its life

_sell = njit()(sell)
Steps = tuple[Floats, Floats, Floats, Floats, Floats]  # means, variances, deliveries, what lasts, and lengths


@dataclass(frozen=True)
class Paths:
    """What becomes of n lines' stock if nothing more is ordered, with every delivery on time.

    left            (n, K) mean stock at the end of each step of the timeline, less what customers wait for
    lost            (n, K) mean demand that stock does not meet in each step
    early_stockout  (n,) chance of losing a sale before the new order arrives
    demand          (n, PATHS) from today to the cycle's end
    expired         (n,) mean units that expire until then, or until a short-lived new order does
    unsold          of a short-lived new order, which sells after all that is older
    """

    left: Floats
    lost: Floats
    early_stockout: Floats
    demand: Floats
    expired: Floats
    shortfall: Shortfall
    unsold: Unsold

    def cheapest(self, ratio: Floats, unit: Floats, afterwards: Floats) -> Floats:
        """(n,) the quantity with the least cost, if a lost sale costs `ratio` unit-periods of holding.

        Leftovers that the next cycle can use just make the next order smaller. Any beyond that, as after a
        promotion or a season, are charged for the time that they take to sell at the rate `afterwards`.
        """
        held, unit, afterwards = self.shortfall.held, unit.astype(np.float64), afterwards + unit / 1000
        next_cycle = afterwards * held.sum(axis=1)
        usable = next_cycle + np.sqrt(next_cycle * unit)
        return _cheapest(self.shortfall.short, held, unit, np.ascontiguousarray(ratio, np.float64), afterwards, usable)


def play(forecast: Forecast, stock: Stock, terms: Terms, steps: Timeline, today: float) -> Paths:
    """The paths come from one fixed table, so no line depends on another."""
    held, short_lived = steps.of_cycle(steps.length * steps.in_date), terms.short_lived
    parts = [steps, until_expiry(forecast, stock, terms, today)] if short_lived.any() else [steps]
    mean, variance, arriving, lasting, length = (
        np.hstack([getattr(part, name) for part in parts])
        for name in ("mean", "variance", "arriving", "lasting", "length")
    )
    left, lost, early_stockout, demand, expired, short, sold_in_time = _play(
        (mean, variance, arriving, lasting, length),
        (steps.in_cycle, steps.in_date, held.shape[1]),
        np.ascontiguousarray(stock.on_hand, np.float64),
        forecast.unit.astype(np.float64),
        (forecast.correlation, forecast.zero_inflation, forecast.longest_span * short_lived, forecast.corrections),
        (terms.backorders, terms.delays * short_lived[:, None], _delay_of_path()),
        _ranks(forecast.correlation),
    )
    shortfall = Shortfall(short, held, np.full(demand.shape, 1 / PATHS), terms.backorders)
    unsold = Unsold(sold_in_time, _CHANCES, _expiry_charge(terms))
    return Paths(left, lost, early_stockout, demand, expired, shortfall, unsold)


def _expiry_charge(terms: Terms) -> Floats:
    """(n,) in unit-periods of holding. Of the units that expire, some would have expired anyway as a later order's."""
    later = np.where(terms.short_lived, terms.shelf_life / terms.cycle, 1).clip(1)
    return np.asarray(terms.short_lived * terms.waste / terms.least_holding * later**-_INHERITED)


@cache
def _delay_of_path() -> Ints:
    """(PATHS,) which of its possible delays the next order has on each path."""
    return np.asarray(np.searchsorted(DELAY_CHANCES.cumsum()[:-1], _LEVELS[_ranks(0.0)[-1]]))


@cache
def _normal_table() -> Floats:
    from scipy.stats.qmc import Sobol  # slow to import

    return np.asarray(ndtri(Sobol(_TABLE_STEPS + 1, rng=0).random(PATHS).T))


@lru_cache(32)
def _ranks(correlation: float) -> Ints:
    """(steps, PATHS): which quantile each path takes in each step. Every step takes each quantile once."""
    table = _normal_table()
    mixed = np.sqrt(correlation) * table[0] + np.sqrt(1 - correlation) * table[1:]
    return np.ascontiguousarray(mixed.argsort(axis=1).argsort(axis=1), np.uint16)


@njit(cache=True, nogil=True, error_model="numpy")
def _play(
    steps: Steps,
    cycle: tuple[Bools, Bools, int],
    on_hand: Floats,
    unit: Floats,
    shapes: tuple[float, Floats, Floats, Floats],
    terms: tuple[Bools, Floats, Ints],
    ranks: Ints,
) -> tuple[Floats, Floats, Floats, Floats, Floats, Floats, Floats]:
    """Any `steps` past those of the `cycle` run on until the new order expires."""
    (mean, variance, arriving, lasting, length), (in_cycle, in_date, width) = steps, cycle
    (backorders, delays, delay_of_path), (n, timeline) = terms, in_cycle.shape
    left, lost, early_stockout, expired = np.zeros((n, timeline)), np.zeros((n, timeline)), np.zeros(n), np.zeros(n)
    short, demand, missed = np.zeros((n, width, PATHS)), np.zeros((n, PATHS)), np.zeros((n, PATHS))
    values, wanted, shelf = np.empty(PATHS), np.empty(PATHS), np.empty(PATHS)
    for i in range(n):
        shelf[:], played, c, overrun = on_hand[i], 0, 0, 0.0
        shape = shapes[0], shapes[1][i], shapes[2][i], shapes[3][i]
        for k in np.flatnonzero(length[i]):
            if k < timeline and in_cycle[i, k] and c == 0:
                early_stockout[i], missed[i] = (missed[i] > 1e-9).sum() / PATHS, 0.0
            _fill_demand(length[i, k], mean[i, k] / unit[i], variance[i, k] / unit[i] ** 2, shape, values)
            rank, size, played = ranks[played % len(ranks)], unit[i], played + 1
            for path in range(PATHS):
                wanted[path] = values[rank[path]] * size
            kept, unmet, gone = _step(shelf, arriving[i, k], lasting[i, k], backorders[i], wanted, missed[i])
            expired[i] += gone
            if k >= timeline:
                # Where the next order is late, the cycle goes on.
                for path in range(PATHS if delays[i, -1] > overrun else 0):
                    if delays[i, delay_of_path[path]] > overrun + length[i, k] / 2:
                        short[i, c - 1 :, path] = missed[i, path]
                overrun += length[i, k]
                continue
            left[i, k], lost[i, k] = kept, unmet
            demand[i] += wanted
            if in_date[i, k]:
                for later in range(c, width):
                    for path in range(PATHS):
                        short[i, later, path] = missed[i, path]
                c += 1
            elif in_cycle[i, k]:
                missed[i] = short[i, -1]
    return left, lost, early_stockout, demand, expired, short, missed


@njit(inline="always")
def _fill_demand(length: float, mean: float, variance: float, shape: Shape, out: Floats) -> None:
    """One step's quantiles, with the learned correction if the shape has one."""
    if shape[2] > 1:
        fill_total((length, mean, variance, np.sqrt(variance)), shape, _LEVELS, _SCORES, out)
        for path in range(PATHS):
            out[path] = max(np.rint(out[path]), 0.0)
    else:
        fill_quantiles(mean, variance, shape[1], _LEVELS, out)


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz"})
def _step(
    shelf: Floats, arriving: float, lasting: float, backorders: bool, wanted: Floats, missed: Floats
) -> tuple[float, float, float]:
    """Move each path on in place, and give the means of the stock left, the demand not met and what expired."""
    left, lost, expired, waits = 0.0, 0.0, 0.0, 1.0 * backorders
    for path in range(PATHS):
        kept, unmet = _sell(shelf[path] + arriving, wanted[path])
        shelf[path] = min(kept, lasting) - waits * unmet
        missed[path] = (1 - waits) * missed[path] + unmet
        left += shelf[path]
        lost += min(unmet, wanted[path])
        expired += kept - min(kept, lasting)
    return left / PATHS, lost / PATHS, expired / PATHS


@njit(cache=True, nogil=True, fastmath=True)
def _cheapest(short: Floats, held: Floats, unit: Floats, ratio: Floats, afterwards: Floats, usable: Floats) -> Floats:
    """Bisect for the first unit whose holding outweighs the sale that it may save."""
    quantity = np.zeros(len(short))
    for i in range(len(short)):
        last, pace, kept, saving = short[i, -1], 1 / afterwards[i], usable[i], ratio[i]
        low, high = 0, int(last.max() / unit[i]) + 1
        while low < high:
            middle, cost = (low + high) // 2, 0.0
            level = (middle + 0.5) * unit[i]
            for c in range(held.shape[1]):
                step, unsold = short[i, c], 0
                for path in range(PATHS):
                    unsold += level > step[path]
                cost += held[i, c] * unsold
            for path in range(PATHS):
                left = level - last[path]
                cost += min(max(left - kept, 0.0) * pace, _LINGER) - saving * (left <= 0)
            low, high = (middle + 1, high) if cost < 0 else (low, middle)
        quantity[i] = low * unit[i]
    return quantity
