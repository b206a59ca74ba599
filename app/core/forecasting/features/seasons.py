"""Seasonal indices by ratio to a moving average, shrunk towards none: logs of demand relative to an ordinary period."""

import numpy as np
from scipy.ndimage import convolve1d, uniform_filter1d

from app.core.arrays import Floats
from app.core.calendar import Calendar
from app.core.history.constants import Constants

VIEWS = 3
MAX_RADIUS = 4


def usual_demand(demand: Floats, calendar: Calendar, horizon: int, settled: int) -> Floats:
    """(n, T) mean demand in the year around each period, from the first sale on; NaN where too little is known.

    The window reaches only so far ahead that it is all history when the period is used, a year later. The first
    periods' window would reach further, so it reads only those that are `settled`.
    """
    year = calendar.per_year
    ahead = min(year - horizon - _radius(calendar, horizon), year // 2 - 1)
    known = ~np.isnan(demand) & np.logical_or.accumulate(demand > 0, axis=1)
    # At either end of the history the window stops moving, since part of a year would have a season of its own.
    centre = np.arange(demand.shape[1]).clip(year - 1 - ahead, max(demand.shape[1] - 1 - ahead, 0))
    total, share = (
        uniform_filter1d(values.astype(np.float32), year, mode="constant", origin=(year - 1) // 2 - ahead)[:, centre]
        for values in (np.where(known, demand, 0), known)
    )
    usual = np.asarray(np.where(known & (share > 0.2), total.clip(0) / share.clip(0.1), np.nan), np.float32)
    if settled < min(year, demand.shape[1]):
        first, usual[:, : year - 1 - ahead] = min(settled, year - 1 - ahead), np.nan
        usual[:, :first] = usual_demand(demand[:, :settled], calendar, horizon, settled)[:, :first]
    return usual


def patterns(pairs: list[Floats], calendar: Calendar, horizon: int, columns: int, constants: Constants) -> list[Floats]:
    """From the totals of the chain and of each grouping: the chain's pattern, and what each group adds to it."""
    chain = _chain_pattern(pairs[0], calendar, horizon, columns, constants)
    return [chain, *(group_pattern(pair, chain, calendar, horizon, constants) for pair in pairs[1:])]


def _chain_pattern(totals: Floats, calendar: Calendar, horizon: int, columns: int, constants: Constants) -> Floats:
    """(G, VIEWS, columns) from (G, 2, T) demand and usual demand: the very period, its neighbours, and its month.

    The neighbours allow for holidays that move by a week from year to year.
    """
    past, radius = _earlier_years(totals, calendar, columns, constants.season_fade), _radius(calendar, horizon)
    return np.stack([_log_ratio(past, reach, constants.season_prior) for reach in (0, min(radius, 1), radius)], axis=1)


def group_pattern(totals: Floats, chain: Floats, calendar: Calendar, horizon: int, constants: Constants) -> Floats:
    """(G, VIEWS, columns) that each group adds to the chain's pattern: in the very period, in its month, and
    by swinging more or less widely than the chain does.
    """
    swing, radius = chain[0, 0], _radius(calendar, horizon)
    past = _earlier_years(totals, calendar, len(swing), constants.season_fade)
    past[:, 1] *= np.exp(swing)
    amplitude = (swing * (past[:, 0] - past[:, 1])).cumsum(axis=1) / ((swing**2 * past[:, 1]).cumsum(axis=1) + 3)
    known_by = np.minimum(np.arange(len(swing)) + radius, len(swing) - 1)
    return np.stack(
        [
            *(_log_ratio(past, reach, constants.season_prior) for reach in (0, radius)),
            amplitude[:, known_by].clip(-1, 2) * swing,
        ],
        axis=1,
    )


def _earlier_years(totals: Floats, calendar: Calendar, columns: int, fade: float) -> Floats:
    past = np.zeros((len(totals), 2, columns), np.float32)
    for years in range(1, columns // calendar.per_year + 1):
        lag = round(years * 365.25 / calendar.days)
        span = max(min(totals.shape[2], columns - lag), 0)
        past[..., lag : lag + span] += fade ** (years - 1) * totals[..., :span]
    return past


def _log_ratio(past: Floats, reach: int, prior: float) -> Floats:
    if reach:
        past = convolve1d(past, 1 - np.abs(np.arange(-reach, reach + 1)) / (reach + 1), mode="constant")
    return np.asarray(np.log((past[:, 0] + prior) / (past[:, 1] + prior)))


def _radius(calendar: Calendar, horizon: int) -> int:
    """About a month either side, but never so far that it would reach past the cut-off."""
    return min(round(MAX_RADIUS * calendar.per_year / 52), calendar.per_year - horizon)
