"""The days on which a location is closed: those on which it sold nothing at all, and those on which it will again."""

import math

import numpy as np
from numba import njit

from app.core.arrays import Bools, Floats, Ints
from app.core.forecasting.features.exposure import HOLIDAYS, Exposure
from app.core.panel import Panel

WAS_CLOSED, EVERY_WEEK, FOR_THE_DATE = range(3)

# Evidence is minus the log of the chance that an open location sells nothing.
_FOR_A_DAY, _FOR_AN_EVENT, _FOR_A_WEEKDAY = 7.0, 3.0, 9.0
_WEEKS = 3  # in a row, at least, that make a weekly closing day
_SELDOM, _SELDOM_FOR_AN_EVENT = 0.1, 0.25  # a location that is idle on a larger share of its days is not closed on them
_LONGEST = 21  # days in a row with no sale, after which demand is taken to have stopped
_FEW = 10  # series, which may all be out of stock at once
_DECAY = 0.99
# The share of earlier days that was closed, for an event and for a date. Each year counts half of the next.
_MOSTLY, _NEARLY_ALWAYS = 0.65, 0.8


def activity(panel: Panel) -> Floats:
    """(n, 3, T) to be added up by location: evidence that it was open, whether sales are known, and stockouts."""
    values = np.empty((len(panel), 3, panel.periods), np.float32)
    np.log1p(np.fmax(panel.sales, 0), out=values[:, 0])
    values[:, 1], values[:, 2] = panel.sales >= 0, panel.stockout
    return values


def closed_days(totals: Floats, dates: Ints, exposure: Exposure | None, settled: int) -> Bools:
    """(L, 3, columns) from each location's `activity` and exposure.

    WAS_CLOSED is what happened. EVERY_WEEK is what the days before foretold of that weekday, and FOR_THE_DATE what
    earlier days of the same event, or the same (columns,) `dates` in the last two years, did.
    """
    closed = np.zeros((len(totals), 3, len(dates)), bool)
    on_event = exposure.touched[:, 0] > 0.5 if exposure else closed[:, 0]
    _observe(totals, on_event.copy(), settled, closed)
    telling = (totals[:, 1, :settled] > 0) & ~closed[:, EVERY_WEEK, :settled]
    past = np.where(telling, closed[:, WAS_CLOSED, :settled], np.nan)
    for date in np.unique(dates[:settled][(past > 0).any(axis=0)]):
        days = np.flatnonzero(dates == date)
        everywhere = np.ones((len(totals), len(days)), bool)
        closed[:, FOR_THE_DATE, days] = _closed_share(past, days, everywhere, 2) > _NEARLY_ALWAYS
    if exposure:
        for day, share in _for_events(past, exposure):
            closed[:, FOR_THE_DATE, day] |= share > _MOSTLY
    return closed


def _for_events(past: Floats, exposure: Exposure) -> list[tuple[int, Floats]]:
    """Each day of each event, with the (L,) closed share of the most particular of its terms that has a past.

    A public holiday explains its own closed days, so they say nothing of another event that fell on them.
    """
    shares: dict[tuple[int, int], Floats] = {}
    ordinary = past.copy()
    for term, start, stop in zip(exposure.terms, exposure.starts, exposure.starts[1:], strict=False):
        if term.window == 0 and not term.replaces:
            slots = start + np.argsort(exposure.period[start:stop], kind="stable")
            days, applies = exposure.period[slots], np.ascontiguousarray(exposure.share[:, slots] > 0.5)
            found = _closed_share(past if term.holiday else ordinary, days, applies, 1)
            if term.whose == HOLIDAYS:  # It comes first.
                place, slot = np.nonzero(applies & (days < past.shape[1]))
                ordinary[place, days[slot]] = np.nan
            for event, day, share in zip(exposure.event[slots], days, found.T, strict=True):
                shares[event, day] = np.where(np.isnan(share), shares.get((event, day), np.nan), share)
    return [(day, share) for (_, day), share in shares.items()]


@njit(cache=True, nogil=True, error_model="numpy")
def _closed_share(past: Floats, days: Ints, applies: Bools, least: int) -> Floats:
    """(L, days) the share of these ascending days before each that was closed. NaN unless `least` of them tell."""
    shares = np.full(applies.shape, np.nan)
    for place in range(len(past)):
        shut, weight, count, last = 0.0, 0.0, 0, 0
        for k, t in enumerate(days):
            if applies[place, k] and count >= least:
                shares[place, k] = shut / weight
            if applies[place, k] and t < past.shape[1] and not np.isnan(past[place, t]):
                fade = 0.5 ** ((t - last) / 365)
                shut, weight, count, last = fade * shut + past[place, t], fade * weight + 1, count + 1, t
    return shares


@njit(cache=True, nogil=True, error_model="numpy")
def _observe(totals: Floats, on_event: Bools, settled: int, closed: Bools) -> None:
    """Fill WAS_CLOSED and EVERY_WEEK. A new weekly closing day is dated back only within the first `settled` days."""
    for place in range(len(totals)):
        sold, known, out = totals[place, 0], totals[place, 1], totals[place, 2]
        idle, seen, evidence, weeks = np.zeros(7), np.zeros(7), np.zeros(7), np.zeros(7)
        weekly, usual, open_days, since_sale, shut_down = np.zeros(7, np.bool_), 0.0, 0.0, 0, False
        for t in range(closed.shape[2]):
            day, for_event = t % 7, False
            closed[place, EVERY_WEEK, t] = weekly[day]
            if t >= len(sold) or not known[t]:
                continue
            if sold[t] > 0:
                open_days, since_sale, shut_down = _DECAY * open_days + 1, 0, False
                usual += (sold[t] - usual) / open_days
                evidence[day], weeks[day], weekly[day] = 0, 0, False
            else:
                since_sale, chance = since_sale + 1, _idle_share(idle, seen, day)
                if since_sale < 7 and not on_event[place, t]:
                    evidence[day], weeks[day] = evidence[day] + min(usual, -math.log(chance)), weeks[day] + 1
                if not weekly[day] and weeks[day] >= _WEEKS and evidence[day] >= _FOR_A_WEEKDAY:
                    weekly[day], idle[day], seen[day], earlier = True, 0, 0, t - 7
                    while t < settled and earlier >= 0 and not sold[earlier] > 0:
                        closed[place, WAS_CLOSED, earlier] = closed[place, EVERY_WEEK, earlier] = True
                        earlier -= 7
                for_event = on_event[place, t] and usual >= _FOR_AN_EVENT and chance < _SELDOM_FOR_AN_EVENT
                had_stock = out[t] < known[t] or known[t] >= _FEW
                shut_down = shut_down or (had_stock and usual >= _FOR_A_DAY and chance < _SELDOM)
                closed[place, WAS_CLOSED, t] = weekly[day] or ((for_event or shut_down) and since_sale <= _LONGEST)
            if not weekly[day] and not for_event:
                idle[day], seen[day] = _DECAY**7 * idle[day] + (sold[t] == 0), _DECAY**7 * seen[day] + 1


@njit(inline="always")
def _idle_share(idle: Floats, seen: Floats, day: int) -> float:
    """Of the other weekdays, the share with no sale that nothing explains."""
    return float((idle.sum() - idle[day] + 0.5) / (seen.sum() - seen[day] + 1))
