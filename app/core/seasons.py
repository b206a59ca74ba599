"""What earlier years say of each period, as the log of its demand relative to an ordinary period."""

import numpy as np
from scipy.ndimage import convolve1d, uniform_filter1d

from app.core.arrays import Floats
from app.core.periods import Calendar

_FADE = 0.5  # the weight of a year relative to the one after it
_DOUBT = 10.0  # weighted units of sales at which a group's own pattern counts for half
VIEWS = 2


def usual_demand(demand: Floats, calendar: Calendar, horizon: int) -> Floats:
    """(n, T) mean demand in the year around each period, from the first sale on; NaN where too little is known.

    The window reaches only so far ahead that it is all history when the period is used, a year later.
    """
    year = calendar.per_year
    ahead = min(year - horizon - _radius(calendar, horizon), year // 2 - 1)
    known = ~np.isnan(demand) & np.logical_or.accumulate(demand > 0, axis=1)
    total, share = (
        uniform_filter1d(values.astype(np.float32), year, mode="constant", origin=(year - 1) // 2 - ahead)
        for values in (np.where(known, demand, 0), known)
    )
    return np.asarray(np.where(known & (share > 0.2), total.clip(0) / share.clip(0.1), np.nan), np.float32)


def pattern(totals: Floats, calendar: Calendar, horizon: int, columns: int, chain: Floats | None = None) -> Floats:
    """(G, VIEWS, columns) from (G, 2, T) demand and usual demand: the very period, and the stretch around it.

    A group's pattern is what it adds to the (1, VIEWS, columns) pattern of the `chain`.
    """
    past = np.zeros((len(totals), 2, columns), np.float32)
    for years in range(1, columns // calendar.per_year + 1):
        lag = round(years * 365.25 / calendar.days)
        span = max(min(totals.shape[2], columns - lag), 0)
        past[..., lag : lag + span] += _FADE ** (years - 1) * totals[..., :span]
    demand, usual = past[:, 0], past[:, 1]
    if chain is not None:
        usual = usual * np.exp(chain[:, 0])
    radius = _radius(calendar, horizon)
    kernel = 1 - np.abs(np.arange(-radius, radius + 1)) / (radius + 1)
    wide = [convolve1d(values, kernel, mode="constant") for values in (demand, usual)]
    return np.log(np.stack([(demand + _DOUBT) / (usual + _DOUBT), (wide[0] + _DOUBT) / (wide[1] + _DOUBT)], axis=1))


def _radius(calendar: Calendar, horizon: int) -> int:
    """About a month either side, but never so far that it would reach past the cut-off."""
    return min(round(calendar.per_year / 13), calendar.per_year - horizon)
