"""The time from an order until the next order can arrive, cut into steps at every delivery."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.forecasting.forecast import Forecast
from app.core.inventory.state import Stock, Terms

LOOK_AHEAD = 2  # periods after the cycle whose demand tells how long leftovers would linger
_TICKS = 10**6  # times are whole numbers of ticks a period, so that equal times compare equal


def periods_reached(terms: Terms, today: float = 0.0) -> Ints:
    """(n,) how many periods of the forecast have begun by the end of each line's cycle, at the latest."""
    return np.asarray(np.ceil(today + terms.lead + terms.delays[:, -1] + terms.cycle - 1e-6), np.int64)


def horizon_needed(terms: Terms, today: float = 0.0) -> int:
    """How many periods of forecast a timeline reads."""
    return int(periods_reached(terms, today).max(initial=0)) + LOOK_AHEAD


@dataclass(frozen=True)
class Timeline:
    """n lines of K steps, padded at the end with steps of no length. Deliveries come at a step's start.

    length     (n, K) in periods, at most 1
    mean       (n, K) demand in the step, prorated from the forecast
    variance   (n, K)
    arriving   (n, K) open orders; those due after the cycle are left out
    in_cycle   (n, K) true from the new order's arrival on
    afterwards (n,) mean demand a period just after the cycle
    """

    length: Floats
    mean: Floats
    variance: Floats
    arriving: Floats
    in_cycle: Bools
    afterwards: Floats

    def of_cycle(self, values: Floats) -> Floats:
        """(n, K) values as (n, C): those of the cycle's steps, padded at the end with zeros."""
        count = self.in_cycle.sum(axis=1, keepdims=True)
        steps = np.arange(count.max(initial=1))
        columns = np.minimum(self.in_cycle.argmax(axis=1)[:, None] + steps, values.shape[1] - 1)
        return np.asarray(np.take_along_axis(values, columns, axis=1) * (steps < count))


def timeline(forecast: Forecast, stock: Stock, terms: Terms, today: float = 0.0) -> Timeline:
    """`today` is the order's morning, in periods after the start of the forecast."""
    lead, due_in = np.rint(terms.lead * _TICKS)[:, None], np.rint(stock.due_in * _TICKS)
    end = lead + np.maximum(np.rint(terms.cycle * _TICKS), 1)[:, None]
    before, after = (np.arange(np.ceil(span.max(initial=1)) + 1) * _TICKS for span in (terms.lead, terms.cycle))
    cuts = np.hstack([np.minimum(before, lead), lead + after, np.where(stock.due > 0, due_in, 0)])
    cuts = np.sort(np.minimum(cuts, end))
    cuts[:, 1:] = np.where(cuts[:, 1:] == cuts[:, :-1], end, cuts[:, 1:])
    cuts = np.sort(cuts)[:, : (cuts < end).sum(axis=1).max(initial=1) + 1]
    starts, real = cuts[:, :-1], cuts[:, :-1] < end
    arriving = np.stack([(stock.due * (due_in == start[:, None])).sum(axis=1) for start in starts.T], axis=1)
    at = today + np.hstack([cuts, end + LOOK_AHEAD * _TICKS]) / _TICKS
    mean, variance = _between(forecast.mean, at), _between(forecast.variance, at)
    return Timeline(
        length=np.diff(cuts) / _TICKS,
        mean=mean[:, :-1].copy(),
        variance=variance[:, :-1].copy(),
        arriving=arriving * real,
        in_cycle=real & (starts >= lead),
        afterwards=mean[:, -1] / LOOK_AHEAD,
    )


def _between(per_period: Floats, at: Floats) -> Floats:
    """The total between neighbouring times in `at`. Past the last period, its rate goes on."""
    rates = per_period.astype(np.float64)
    period = np.minimum(at.astype(np.int64), rates.shape[1] - 1)
    lines = np.arange(len(at))[:, None]
    so_far = rates.cumsum(axis=1)[lines, period] + rates[lines, period] * (at - period - 1)
    return np.asarray(np.diff(so_far).clip(0))
