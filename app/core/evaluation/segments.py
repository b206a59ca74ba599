"""The kinds of series and of period that are scored apart, since a good total can hide them."""

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.calendar import Calendar
from app.core.evaluation.metrics import known_mean, ratio, since_launch, week_length
from app.core.panel import Panel

# Syntetos, Boylan and Croston's cut-offs: the mean periods between sales, and the squared variation of their sizes.
_RARE, _UNEVEN = 1.32, 0.49
_PEAK = 1.3  # times the usual demand


def demand_classes(history: Floats) -> dict[str, Bools]:
    """Each class's (n,) members, by (n, T) demand that is NaN where unknown. A series that never sold has none."""
    sold, sizes = history > 0, np.where(history > 0, history, np.nan)
    rare = ratio(np.sum(~np.isnan(since_launch(history)), axis=1), sold.sum(axis=1)) >= _RARE
    uneven = known_mean(sizes**2, axis=1) / known_mean(sizes, axis=1) ** 2 - 1 >= _UNEVEN
    return {
        "smooth": sold.any(axis=1) & ~rare & ~uneven,
        "erratic": ~rare & uneven,
        "intermittent": rare & ~uneven,
        "lumpy": rare & uneven,
    }


def seasonal_peaks(demand: Floats, calendar: Calendar) -> Bools:
    """(n, T) true a year after a peak of the series, or of all series together.

    A period is picked by the year before and not by its own demand, which would make every forecast look low.
    A day is set against its own weekday, or every Saturday would be a peak.
    """
    demand, week = since_launch(demand), week_length(calendar)
    usual = np.empty_like(demand, np.float32)
    for day in range(week):
        usual[:, day::week] = known_mean(demand[:, day::week], axis=1)[:, None]
    spread = np.sqrt(known_mean((demand - usual) ** 2, axis=1))[:, None]
    own = (demand >= _PEAK * usual) & (demand > usual + 2 * spread)
    shared = ratio(np.nansum(demand, axis=0), np.nansum(usual * ~np.isnan(demand), axis=0)) >= _PEAK
    return np.pad(own | shared, ((0, 0), (calendar.per_year, 0)))[:, : demand.shape[1]]


def special_periods(panel: Panel, demand: Floats) -> dict[str, Bools]:
    """Each kind's (n, T) periods. A history is short until half a year after the first sale."""
    age = np.logical_or.accumulate(demand > 0, axis=1).cumsum(axis=1, dtype=np.int32)
    return {
        "promoted": np.zeros(demand.shape, bool) if panel.promo is None else panel.promo[:, : panel.periods] > 0,
        "event": _on_events(panel),
        "seasonal_peak": seasonal_peaks(demand, panel.calendar),
        "short_history": (age > 0) & (age <= panel.calendar.per_year // 2),
    }


def _on_events(panel: Panel) -> Bools:
    """(n, T) the periods that hold a day of one of the series' events or public holidays."""
    if (events := panel.events) is None:
        return np.zeros(panel.sales.shape, bool)
    column = panel.calendar.number(events.day.astype("datetime64[D]")) - panel.first
    within, by_scope = (
        (column >= 0) & (column < panel.periods),
        np.zeros((events.reaches.shape[1], panel.periods), bool),
    )
    by_scope[events.scope[within], column[within]] = True
    return np.asarray((events.reaches @ by_scope)[events.audience])
