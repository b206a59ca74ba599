"""How a week's or a month's demand is spread over its days."""

import numpy as np
from numba import njit

from app.core.arrays import Floats
from app.core.calendar import weekday
from app.core.forecasting.forecast import Forecast

Pattern = tuple[Floats, Floats]  # the running sum of a week's weights from 0, and the day on which each period starts


def patterns(forecast: Forecast) -> tuple[Floats, Floats]:
    """A Pattern, with (n, 8) running sums. Days are counted from a Monday."""
    starts = forecast.calendar.start(forecast.first + np.arange(forecast.horizon + 1))
    running = np.zeros((len(forecast), 8))
    np.cumsum(forecast.weekdays, axis=1, out=running[:, 1:])
    return running, (starts - starts[0]).astype(np.float64) + weekday(starts[0])


def in_demand(forecast: Forecast, times: Floats) -> Floats:
    """(n, K) times, in periods, with each part of a period replaced by its share of that period's demand."""
    if (forecast.weekdays == 1).all():
        return times
    return _in_demand(*patterns(forecast), times)


@njit(cache=True, nogil=True, error_model="numpy")
def _in_demand(running: Floats, starts: Floats, times: Floats) -> Floats:
    out = times.copy()
    for i in range(len(times)):
        for k in range(times.shape[1]):
            period = int(times[i, k])
            if period < len(starts) - 1:
                out[i, k] = period + share_gone((running[i], starts), period, times[i, k] - period)
    return out


@njit(cache=True, nogil=True, error_model="numpy")
def share_gone(pattern: Pattern, period: int, part: float) -> float:
    """The share of a period's demand that comes in its first `part`."""
    if part <= 0 or part >= 1:
        return part
    running, starts = pattern
    first, last = starts[period], starts[period + 1]
    before, whole = _weight(running, first), _weight(running, last)
    return (_weight(running, first + part * (last - first)) - before) / max(whole - before, 1e-12)


@njit(cache=True, nogil=True, error_model="numpy")
def _weight(running: Floats, days: float) -> float:
    weeks, day = int(days) // 7, int(days) % 7
    return float(weeks * running[7] + running[day] + (days - int(days)) * (running[day + 1] - running[day]))
