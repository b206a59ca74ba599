"""Sales so far above all others of their series that they are a mistake or a one-off, unless they come every year."""

import math

import numpy as np
import polars as pl
from numba import njit

from app.core.arrays import Bools, Floats
from app.core.history.constants import Constants
from app.core.history.units import demand_units
from app.core.panel import Panel

_PEAK_RATIO = 5  # of a yearly peak to the series' largest sale on any other period


def winsorised(panel: Panel) -> Floats:
    """(n, T) sales with each outlier cut to its series' largest other sale. They differ from the panel's only there."""
    unit = demand_units(np.ascontiguousarray(panel.sales, np.float32))
    return np.where(yearly_peaks(panel, unit), panel.sales, without_spikes(panel, unit, Constants(), panel.periods))


def without_spikes(panel: Panel, unit: Floats, constants: Constants, settled: int) -> Floats:
    """As `winsorised`, with yearly peaks cut too. No period is judged by a later one, unless both are `settled`."""
    sales = np.array(panel.sales, np.float32, order="C")
    _winsorise(sales, _explained(panel), unit, constants, settled)
    return sales


def yearly_peaks(panel: Panel, unit: Floats) -> Bools:
    """(n, T) sales that dwarf the rest of their series, and that came a year earlier or later too."""
    year, sales = panel.calendar.per_year, panel.sales
    peaks, years = np.zeros(sales.shape, bool), panel.periods // year + 1
    if panel.periods > year:
        rows = np.flatnonzero(np.fmax.reduce(sales, axis=1) > 20 * unit)
        sold = np.nan_to_num(sales[rows])
        others = np.partition(sold, -years - 1, axis=1)[:, -years - 1]
        high = sold > (20 * unit[rows] + _PEAK_RATIO * others)[:, None]
        rows, high = rows[high.sum(axis=1) > 1], high[high.sum(axis=1) > 1]
        high &= ~_explained(panel.take(rows))
        for lag in range(year - year // 52, year + year // 52 + 1):  # A date moves by a week now and then.
            pairs = high[:, lag:] & high[:, :-lag]
            peaks[rows, lag:] |= pairs
            peaks[rows, :-lag] |= pairs
    return peaks


def coming_peaks(panel: Panel, peaks: Bools, horizon: int) -> Floats:
    """(n, horizon) the mean of a series' yearly `peaks` a year after the last, and otherwise 0."""
    year = panel.calendar.per_year
    if not peaks.any():
        return np.zeros((len(panel), horizon))
    size = np.where(peaks, panel.sales, 0).sum(axis=1) / peaks.sum(axis=1).clip(1)
    last_year = panel.periods - year + np.arange(horizon) % year
    coming = peaks[:, last_year]
    if panel.calendar.period == "day":  # A peak keeps its weekday, unless it has kept its date.
        days = (panel.first + np.arange(panel.periods + year)).astype("datetime64[D]")
        earlier = pl.Series(days).dt.offset_by("-1y").cast(pl.Int64).to_numpy() - panel.first
        on_date = peaks[:, earlier.clip(0, panel.periods - 1)] & (earlier >= 0)
        keeps_date = (on_date[:, : panel.periods] & peaks).any(axis=1)
        coming[keeps_date] = on_date[keeps_date][:, last_year + year]
    return np.asarray(size[:, None] * coming)


def _explained(panel: Panel) -> Bools:
    """By a promotion, or by a short event of the user's own."""
    promoted = np.zeros(panel.sales.shape, bool) if panel.promo is None else panel.promo[:, : panel.periods] > 0
    if (events := panel.events) and (own := events.short & ~events.holiday).any():
        promoted |= events.held(own, panel.calendar, panel.first, panel.periods)
    return np.ascontiguousarray(promoted)


@njit(cache=True, nogil=True, error_model="numpy")
def _winsorise(sold: Floats, promoted: Bools, unit: Floats, constants: Constants, settled: int) -> None:
    top, (second, fourth, units) = np.zeros(4), constants.outlier_ratios
    for i in range(len(sold)):
        top[:], sales, judged = 0, 0, 0
        for t in range(sold.shape[1]):
            value = sold[i, t]
            sales += value > 0
            for place in range(4 if value > top[3] else 0):
                top[place], value = max(top[place], value), min(top[place], value)
            if t + 1 < settled:
                continue
            ceiling = units * unit[i] + min(
                second * top[1] if sales > 2 else np.inf, fourth * top[3] if sales > 5 else np.inf
            )
            if top[0] > ceiling:
                ceiling = max(ceiling, _lognormal_ceiling(sold[i, : t + 1], ceiling, constants.outlier_deviations))
                usual = 0.0
                for value in top:
                    usual = max(usual, value) if value <= ceiling else usual
                for period in range(judged, t + 1):
                    if sold[i, period] > ceiling and not promoted[i, period]:
                        sold[i, period] = usual
            judged = t + 1


@njit(cache=True, nogil=True, error_model="numpy")
def _lognormal_ceiling(sold: Floats, ceiling: float, deviations: float) -> float:
    """So many deviations above the mean log of the sales under `ceiling`.

    Lumpy demand has few sales of very uneven size, and its large ones are much of the total. So the more often a
    series is idle, the more its deviation leans on a wide one.
    """
    count, idle, total, squares = 0, 0, 0.0, 0.0
    for value in sold:
        idle += value == 0
        if 0 < value <= ceiling:
            count, total, squares = count + 1, total + math.log(value), squares + math.log(value) ** 2
    prior = 4 * idle / (idle + count)
    variance = (max(squares - total * total / count, 0.0) + prior * 1.5**2) / (count - 1 + prior + 1e-9)
    return math.exp(total / count + deviations * math.sqrt(variance * (1 + 1 / count)))
