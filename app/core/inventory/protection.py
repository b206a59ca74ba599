"""A cycle's shortfall from the quantiles of total demand, over each protection interval that ends with the cycle.

This is Morton's vector base-stock bound for lost sales: from any day on, the order need cover no more than the demand
still to come, less the deliveries still to come. It is exact with ample stock and with an empty shelf, reaches
far into the tail, and takes uncertain lead times. Scenarios are a lattice of demand levels by lead times.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.special import ndtr

from app.core.arrays import Bools, Floats
from app.core.forecasting.forecast import Forecast
from app.core.forecasting.totals import Shape, fill_total
from app.core.inventory.shortfall import SCENARIOS, Shortfall, Unsold
from app.core.inventory.state import DELAY_CHANCES, SOON, Stock, Terms
from app.core.inventory.timeline import Timeline
from app.core.inventory.weekdays import Pattern, patterns, share_gone

_DELAYS = len(DELAY_CHANCES)
_SCORES = np.linspace(-2.9, 4.4, SCENARIOS)
_LEVELS = ndtr(_SCORES)
# Each lead time takes every eighth demand level, so together they leave no gaps.
_SPARSE_SCORES, _SPARSE_LEVELS = (np.ascontiguousarray(a.reshape(-1, _DELAYS).T) for a in (_SCORES, _LEVELS))
_HIGH = np.array([2.33])  # the score of the safety stock whose time on the shelf spreads the risk of a write-off
_HIGH_LEVEL = ndtr(_HIGH)
_CAPTURED = 0.25  # of the margin on an item's demand, what stocking it earns once further units are paid for
_STARTS = 3  # deliveries from which an interval is tried, besides today and the order's own arrival


def _cells(scores: Floats) -> Floats:
    """The normal probability nearer to each of these scores than to the others."""
    return np.asarray(np.diff(ndtr((scores[..., 1:] + scores[..., :-1]) / 2), prepend=0, append=1))


_CERTAIN_CHANCES = _cells(_SCORES)
_UNCERTAIN_CHANCES = (_cells(_SPARSE_SCORES) * DELAY_CHANCES[:, None]).ravel()
_UNSOLD_CHANCES = _cells(_SPARSE_SCORES[0])

# Running moments, ordinary ones, today, the forecast's reach, the shape of totals, and the weekdays.
Line = tuple[Floats, Floats, float, float, Shape, Pattern]
Supply = tuple[float, Floats, Floats]  # on hand, on order, and the periods until each order is due


@dataclass(frozen=True)
class Protection:
    """`worth_stocking` is (n,): for a line with no stock at all, the cost ratio from which it pays to have some."""

    shortfall: Shortfall
    unsold: Unsold
    worth_stocking: Floats

    def cheapest(self, ratio: Floats, discount: Floats, unit: Floats, least: Floats) -> Floats:
        """As `Shortfall.cheapest`, with at least a unit for a line that is worth stocking."""
        quantity = self.shortfall.cheapest(self.unsold, ratio, discount, unit, least)
        return np.where(ratio > self.worth_stocking, np.maximum(quantity, unit), quantity)


def protect(forecast: Forecast, stock: Stock, terms: Terms, steps: Timeline, today: float) -> Protection:
    """`today` is the order's morning, in periods after the start of the forecast. No line depends on another."""
    unit, moments = forecast.unit.astype(np.float64), forecast.moments()
    mean, variance = ordinary_period(forecast, terms, steps) / [unit, unit**2]
    demand, held = steps.of_cycle(steps.mean), steps.of_cycle(steps.length)
    to_come = 1 - demand.cumsum(axis=1) / demand.sum(axis=1, keepdims=True).clip(1e-300)
    short, sold_in_time, safety = _protect(
        np.pad(moments.cumsum(axis=1), ((0, 0), (1, 0), (0, 0))),
        np.column_stack([mean, variance, np.sqrt(variance)]),
        (forecast.correlation, forecast.zero_inflation, forecast.longest_span, forecast.corrections),
        (stock.on_hand / unit, stock.due / unit[:, None], np.array(stock.due_in, np.float64, order="C")),
        (terms.lead, terms.cycle, effective_delays(terms), terms.write_off_after * (terms.write_off > 0)),
        float(today),
        unit,
        (to_come.clip(0, 1).round(12), held, terms.backorders),
        patterns(forecast),
    )
    # A stay on the shelf spans many cycles. Were buying final, this one would bear the whole write-off, and were it
    # decided afresh in each, only its share. It bears the geometric mean of the two.
    stay = np.maximum(np.minimum(safety / mean.clip(1e-9), terms.write_off_after), terms.cycle)
    charge = terms.write_off / terms.holding.clip(1e-12) * np.sqrt(terms.cycle / stay)
    # How many items end is known only as far ahead as the history reaches.
    charge *= np.where(forecast.calibrated, (forecast.longest_span / terms.write_off_after.clip(1)).clip(0, 1), 1)
    chances = np.where(terms.uncertain[:, None], _UNCERTAIN_CHANCES, _CERTAIN_CHANCES)
    shortfall, unsold = Shortfall(short, held, chances, terms.backorders), Unsold(sold_in_time, _UNSOLD_CHANCES, charge)
    return Protection(shortfall, unsold, _worth_stocking(stock, terms, sold_in_time / unit[:, None]))


def ordinary_period(forecast: Forecast, terms: Terms, steps: Timeline) -> Floats:
    """(2, n) the mean and variance of a distant period. Where a forecast knows none, the cycle's rate goes on."""
    cycle = [steps.of_cycle(values).sum(axis=1) / terms.cycle for values in (steps.mean, steps.variance)]
    return np.where(np.isnan(forecast.ordinary.T), cycle, forecast.ordinary.T)


def _worth_stocking(stock: Stock, terms: Terms, sold_in_time: Floats) -> Floats:
    """An empty shelf shows no demand, so an item that is not stocked stays so. Its first unit earns more than one sale.

    It is set against a share of all that would sell before a write-off, for a unit held that long and perhaps lost.
    """
    sales, unsold = ((values * _UNSOLD_CHANCES).sum(axis=1) for values in (sold_in_time.clip(0), sold_in_time < 0.5))
    cost = terms.write_off_after + unsold * terms.write_off / terms.holding.clip(1e-12)
    hidden = (stock.position <= 0) & (sales > 0) & ~terms.backorders
    return np.where(hidden, cost / (_CAPTURED * sales.clip(1e-12)), np.inf)


def effective_delays(terms: Terms) -> Floats:
    """Delays with the same mean and less spread: where orders are frequent, a later one overtakes a late one.

    With independent lead times, the variance of the number of open orders is the integral of F(1 - F) over the cycle
    (Robinson, Bradley and Thomas, 2001).
    """
    delays, below = terms.delays, DELAY_CHANCES.cumsum()[:-1]
    mean = (delays * DELAY_CHANCES).sum(axis=1, keepdims=True)
    variance = ((delays - mean) ** 2 * DELAY_CHANCES).sum(axis=1)
    overtaking = terms.cycle * (np.diff(delays) * below * (1 - below)).sum(axis=1)
    # A service level is a promise, and must hold for a supplier whose orders never overtake each other too.
    share = np.where(np.isnan(terms.service_level), np.minimum(overtaking / variance.clip(1e-12), 1), 1)
    return np.where(terms.uncertain[:, None], mean + np.sqrt(share)[:, None] * (delays - mean), delays)


@njit(cache=True, nogil=True, error_model="numpy")
def _protect(
    running: Floats,
    ordinary: Floats,
    shapes: tuple[float, Floats, Floats, Floats],
    stock: tuple[Floats, Floats, Floats],
    terms: tuple[Floats, Floats, Floats, Floats],
    today: float,
    unit: Floats,
    cycle_steps: tuple[Floats, Floats, Bools],
    weekdays: tuple[Floats, Floats],
) -> tuple[Floats, Floats, Floats]:
    """`cycle_steps` has the (n, C) share of the cycle's demand after each step, their lengths, and who backorders."""
    to_come, held, backorders = cycle_steps
    (lead, cycle, delays, write_off_after), n, sparse = terms, len(running), SCENARIOS // _DELAYS
    short, sold_in_time, safety = np.empty((n, to_come.shape[1], SCENARIOS)), np.zeros((n, sparse)), np.zeros(n)
    need, in_cycle, scratch = np.empty(SCENARIOS), np.empty(SCENARIOS), np.empty((2, SCENARIOS))
    for i in range(n):
        reach = min(np.ceil(today + lead[i] + delays[i, -1] + cycle[i] - SOON), running.shape[1] - 1)
        shape = shapes[0], shapes[1][i], shapes[2][i], shapes[3][i]
        line = running[i], ordinary[i], today, reach, shape, (weekdays[0][i], weekdays[1])
        supply = stock[0][i], stock[1][i], stock[2][i]
        if backorders[i]:
            _backlog(line, supply, lead[i] + held[i].cumsum(), delays[i], short[i])
            short[i] *= unit[i]
        elif delays[i, -1] > delays[i, 0]:
            for j in range(_DELAYS):
                # This order may come on time and the next one late, which makes the cycle longer.
                arrival, end = lead[i] + min(delays[i, j], 0.0), lead[i] + delays[i, j] + cycle[i]
                part, grid = slice(j * sparse, (j + 1) * sparse), (_SPARSE_LEVELS[j], _SPARSE_SCORES[j])
                _need(line, supply, arrival, end, grid, need[part], in_cycle[part], scratch)
        else:
            _need(line, supply, lead[i], lead[i] + cycle[i], (_LEVELS, _SCORES), need, in_cycle, scratch)
        for c in range(0 if backorders[i] else to_come.shape[1]):
            for s in range(SCENARIOS):
                short[i, c, s] = (need[s] - np.rint(to_come[i, c] * in_cycle[s])) * unit[i]
        if write_off_after[i] > 0:
            grid, end = (_SPARSE_LEVELS[0], _SPARSE_SCORES[0]), lead[i] + write_off_after[i]
            _uncovered(line, supply, lead[i], end, 0, grid, sold_in_time[i], in_cycle[:sparse], scratch[0, :sparse])
            sold_in_time[i] *= unit[i]
            _total(line, 0.0, lead[i] + cycle[i], (_HIGH_LEVEL, _HIGH), need[:1])
            safety[i] = need[0] - _span(line, 0.0, lead[i])[1]
    return short, sold_in_time, safety


@njit(cache=True, nogil=True, error_model="numpy")
def _backlog(line: Line, supply: Supply, ends: Floats, delays: Floats, out: Floats) -> None:
    """What customers wait for at each of the `ends`: all demand until then, less all supply. This is exact."""
    certain, sparse = delays[-1] <= delays[0], SCENARIOS // _DELAYS
    for c in range(len(ends)):
        for j in range(1 if certain else _DELAYS):
            end, part = ends[c] + delays[j], out[c] if certain else out[c, j * sparse : (j + 1) * sparse]
            if certain:
                _total(line, 0.0, end, (_LEVELS, _SCORES), part)
            else:
                _total(line, 0.0, end, (_SPARSE_LEVELS[j], _SPARSE_SCORES[j]), part)
            part -= supply[0] + _arriving(supply, 0.0, end)


@njit(cache=True, nogil=True, error_model="numpy")
def _need(
    line: Line,
    supply: Supply,
    arrival: float,
    end: float,
    grid: tuple[Floats, Floats],
    out: Floats,
    in_cycle: Floats,
    scratch: Floats,
) -> None:
    """The order that loses no sale until `end`, nor just before a delivery within the cycle. `in_cycle` gets demand."""
    (_, due, due_in), total, earlier = supply, scratch[0, : len(out)], scratch[1, : len(out)]
    out[:] = -np.inf
    for d in range(len(due)):
        if due[d] > 0 and arrival + SOON < due_in[d] < end - SOON:
            _uncovered(line, supply, arrival, due_in[d], _STARTS, grid, earlier, in_cycle, total)
            np.maximum(out, earlier, out)
    _uncovered(line, supply, arrival, end, _STARTS, grid, earlier, in_cycle, total)
    np.maximum(out, earlier, out)


@njit(cache=True, nogil=True, error_model="numpy")
def _uncovered(
    line: Line,
    supply: Supply,
    arrival: float,
    end: float,
    starts: int,
    grid: tuple[Floats, Floats],
    out: Floats,
    in_cycle: Floats,
    total: Floats,
) -> None:
    """The least of demand less supply until `end`: from today, from the arrival, and from the tightest deliveries."""
    on_hand, due, due_in = supply
    _total(line, 0.0, end, grid, out)
    in_cycle[:] = out
    out -= on_hand + _arriving(supply, 0.0, end)
    if arrival <= SOON:
        return
    _total(line, arrival, end, grid, in_cycle)
    _lower(out, in_cycle, _arriving(supply, arrival, end))
    last = (-np.inf, -np.inf)
    for _ in range(starts):
        best = (np.inf, np.inf)
        for d in range(len(due)):
            if due[d] > 0 and SOON < due_in[d] < arrival - SOON:
                _, mean, variance, _ = _span(line, due_in[d], end)
                rough = (mean + 2 * np.sqrt(variance) - _arriving(supply, due_in[d], end), due_in[d])
                best = rough if last < rough < best else best
        if best[1] == np.inf:
            return
        _total(line, best[1], end, grid, total)
        _lower(out, total, _arriving(supply, best[1], end))
        last = best


@njit(inline="always")
def _lower(out: Floats, demand: Floats, supply: float) -> None:
    for s in range(len(out)):
        out[s] = min(out[s], demand[s] - supply)


@njit(inline="always")
def _arriving(supply: Supply, start: float, end: float) -> float:
    _, due, due_in = supply
    total = 0.0
    for d in range(len(due)):
        total += due[d] * (start - SOON <= due_in[d] < end - SOON)
    return total


@njit(cache=True, nogil=True, error_model="numpy")
def _total(line: Line, start: float, end: float, grid: tuple[Floats, Floats], out: Floats) -> None:
    fill_total(_span(line, start, end), line[4], grid[0], grid[1], out)
    for s in range(len(out)):
        out[s] = max(np.rint(out[s]), 0.0)


@njit(cache=True, nogil=True, error_model="numpy")
def _span(line: Line, start: float, end: float) -> tuple[float, float, float, float]:
    mean = max(_so_far(line, end, 0) - _so_far(line, start, 0), 0.0)
    variance = max(_so_far(line, end, 1) - _so_far(line, start, 1), 0.0)
    return end - start, mean, variance, _so_far(line, end, 2) - _so_far(line, start, 2)


@njit(inline="always")
def _so_far(line: Line, time: float, moment: int) -> float:
    """The running sum of a moment, prorated within a period. Past the forecast's reach, periods are ordinary."""
    running, ordinary, today, reach, _, weekdays = line
    within = min(today + time, reach)
    period = min(int(within), int(reach) - 1)
    rate = running[period + 1, moment] - running[period, moment]
    part = share_gone(weekdays, period, within - period)
    return float(running[period, moment] + part * rate + (today + time - within) * ordinary[moment])
