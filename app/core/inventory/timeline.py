"""The time from an order until the next order can arrive, cut into steps at every delivery and expiry."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.calendar import Calendar
from app.core.forecasting.forecast import Forecast
from app.core.inventory.state import SOON, Stock, Terms
from app.core.inventory.weekdays import in_demand

_TICKS = 10**6  # times are whole numbers of ticks a period, so that equal times compare equal


def look_ahead(calendar: Calendar) -> int:
    """The periods after the cycle whose demand tells how long leftovers would linger. Days make a whole week."""
    return 7 if calendar.period == "day" else 2


def periods_reached(terms: Terms, today: float = 0.0) -> Ints:
    """(n,) how many periods of the forecast have begun when each line's cycle, or its short shelf life, is over."""
    span = np.maximum(terms.delays[:, -1] + terms.cycle, np.where(terms.short_lived, terms.shelf_life, 0))
    return np.asarray(np.ceil(today + terms.lead + span - SOON), np.int64)


def horizon_needed(terms: Terms, calendar: Calendar) -> int:
    """How many periods of forecast a timeline reads."""
    return int(periods_reached(terms).max(initial=0)) + look_ahead(calendar)


@dataclass(frozen=True)
class Timeline:
    """n lines of K steps, padded at the end with steps of no length. Deliveries come at a step's start.

    length     (n, K) in periods, at most 1
    mean       (n, K) demand in the step, prorated from the forecast
    variance   (n, K)
    arriving   (n, K) open orders; those due after the cycle are left out
    lasting    (n, K) the most of the stock and of those orders that has not expired when the step ends
    in_cycle   (n, K) true from the new order's arrival on
    in_date    (n, K) true from then until it expires
    afterwards (n,) mean demand a period just after the cycle
    """

    length: Floats
    mean: Floats
    variance: Floats
    arriving: Floats
    lasting: Floats
    in_cycle: Bools
    in_date: Bools
    afterwards: Floats

    def of_cycle(self, values: Floats) -> Floats:
        """(n, K) values as (n, C): those of the cycle's steps, padded at the end with zeros."""
        count = self.in_cycle.sum(axis=1, keepdims=True)
        steps = np.arange(count.max(initial=1))
        columns = np.minimum(self.in_cycle.argmax(axis=1)[:, None] + steps, values.shape[1] - 1)
        return np.asarray(np.take_along_axis(values, columns, axis=1) * (steps < count))


def timeline(forecast: Forecast, stock: Stock, terms: Terms, today: float = 0.0) -> Timeline:
    """`today` is the order's morning, in periods after the start of the forecast."""
    return _steps(forecast, stock, terms, today, 0 * terms.lead, terms.cycle)


def until_expiry(forecast: Forecast, stock: Stock, terms: Terms, today: float) -> Timeline:
    """The steps from the cycle's end until the new order expires. Only short-lived lines have any."""
    lasts = np.maximum(np.where(terms.short_lived, terms.shelf_life, 0), terms.cycle)
    return _steps(forecast, stock, terms, today, _ticks(terms.lead) + _ticks(terms.cycle).clip(1), lasts)


def _steps(forecast: Forecast, stock: Stock, terms: Terms, today: float, since: Floats, span: Floats) -> Timeline:
    """From the (n,) tick `since` until `span` periods after the new order's arrival."""
    lead, life, due_in = _ticks(terms.lead)[:, None], _ticks(terms.shelf_life)[:, None], _ticks(stock.due_in)
    end = lead + np.maximum(_ticks(span), 1)[:, None]
    before, after = (np.arange(np.ceil(each.max(initial=1)) + 1) * _TICKS for each in (terms.lead, span))
    cuts = [np.minimum(before, lead), lead + after, np.where(stock.due > 0, due_in, 0)]
    if perishable := terms.perishable.any():
        dated = np.where((stock.batches > 0) & terms.perishable[:, None], _ticks(stock.expires_in), 0)
        cuts += [dated, np.where(stock.due > 0, due_in + life, 0), life, lead + life]
    edges = np.sort(np.hstack(cuts).clip(since[:, None], end))
    edges[:, 1:] = np.where(edges[:, 1:] == edges[:, :-1], end, edges[:, 1:])
    edges = np.sort(edges)[:, : (edges < end).sum(axis=1).max(initial=1) + 1]
    starts, ends, real = edges[:, :-1], edges[:, 1:], edges[:, :-1] < end
    arriving = np.stack([(stock.due * (due_in == start[:, None])).sum(axis=1) for start in starts.T], axis=1)
    lasting = np.full(starts.shape, np.inf)
    if perishable:
        lasting = stock.lasting(ends / _TICKS, terms.shelf_life)
        for due, comes in zip(stock.due.T[..., None], due_in.T[..., None], strict=True):
            lasting += due * ((comes < ends) & (ends < comes + life))
        lasting[~terms.perishable] = np.inf
    ahead = look_ahead(forecast.calendar)
    at = in_demand(forecast, today + np.hstack([edges, end + ahead * _TICKS]) / _TICKS)
    mean, variance = between(forecast.mean, at), between(forecast.variance, at)
    in_cycle = real & (starts >= lead)
    return Timeline(
        length=np.diff(edges) / _TICKS,
        mean=mean[:, :-1].copy(),
        variance=variance[:, :-1].copy(),
        arriving=arriving * real,
        lasting=lasting,
        in_cycle=in_cycle,
        in_date=in_cycle & (starts < lead + life),
        afterwards=mean[:, -1] / ahead,
    )


def _ticks(periods: Floats) -> Floats:
    return np.rint(periods * _TICKS)


def between(per_period: Floats, at: Floats) -> Floats:
    """The total between neighbouring times in `at`. Past the last period, its rate goes on."""
    rates = per_period.astype(np.float64)
    period = np.minimum(at.astype(np.int64), rates.shape[1] - 1)
    lines = np.arange(len(at))[:, None]
    so_far = rates.cumsum(axis=1)[lines, period] + rates[lines, period] * (at - period - 1)
    return np.asarray(np.diff(so_far).clip(0))
