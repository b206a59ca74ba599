"""Which periods are known at each location, from the dates that uploads covered and the rows that they held."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from app.core.arrays import Bools, Floats, Ints
from app.core.calendar import Calendar

RECENT = 8
"""A location's usual number of rows is the lower quartile over this many periods, or days of one weekday."""
FEWEST_MISSING = 3
"""Fewer missing rows than this are chance, however small the location."""
CLOSED_SHARE = 0.1
"""A location is closed on a weekday on which it sells this much less often than on its busiest."""
WORKING_WEEK = 5
_DAILY_CHANCE = 3
"""A day's rows are few, so unless it has none they must also fall short by this many standard deviations."""


@dataclass(frozen=True)
class Coverage:
    """Each array is (locations, periods).

    complete      uploads covered the period: as a total, or on every trading day
    ended         complete, or uploads have moved past it
    thin          most of the usual rows are missing, so a missing row does not mean no sale
    known         complete, and not thin to the point of having no rows at all
    zero_totals   a series with no row sold nothing, by an upload of totals
    by_days       the days add up to the period's sales, for a series with `needed_days` rows on its loose days
    """

    complete: Bools
    ended: Bools
    thin: Bools
    known: Bools
    zero_totals: Bools
    by_days: Bools
    needed_days: Ints


class Survey:
    """Hand it each date's rows with `count`, then ask for the `coverage`.

    `spans` has `place` (a location's number), `grain`, `whole`, `since` and `through`. In a whole span, no row means
    no sale. A covered day that is in none is loose: only a row tells what was sold on it.
    A span whose grain is `holiday` or `event` explains a quiet day, everywhere if its place is -1.
    """

    def __init__(self, calendar: Calendar, periods: range, locations: int, spans: pl.DataFrame) -> None:
        self.periods, self._calendar, self._spans = periods, calendar, spans
        starts = calendar.start(np.arange(periods.start, periods.stop + 1)).astype(np.int64)
        self._origin, self._starts, self._stops = starts[0], starts[:-1] - starts[0], starts[1:] - starts[0]
        self._weekdays = np.arange(starts[0], starts[-1]) % 7
        self._shape = locations, len(self._weekdays)
        days, totals = spans.filter(grain="day"), spans.filter(grain="period")
        self._days, self._whole_days = self._paint(days), self._paint(days.filter("whole"))
        self._totals = self._paint(totals)[:, self._stops - 1]
        self._whole_totals = self._paint(totals.filter("whole"))[:, self._stops - 1]
        # By rows of days or of totals, and by all rows or those that sold.
        self._rows = np.zeros((2, 2, locations, len(periods)), np.float32)
        self._selling_days = np.zeros((locations, 7), np.int32)

    def over(self, periods: range) -> "Survey":
        """One of other periods, with nothing counted."""
        return Survey(self._calendar, periods, self._shape[0], self._spans)

    def add(self, other: "Survey", places: Ints) -> None:
        """Take in what another survey has counted. `places` has the number here of each of its locations, or -1."""
        start, stop = max(self.periods.start, other.periods.start), min(self.periods.stop, other.periods.stop)
        if start < stop:
            here, there = (slice(start - each.periods.start, stop - each.periods.start) for each in (self, other))
            self._rows[:, :, places[places >= 0], here] += other._rows[:, :, places >= 0, there]
            self._selling_days[places[places >= 0]] += other._selling_days[places >= 0]

    def loose(self, periods: range) -> tuple[Ints, Ints]:
        """The locations that have a loose day in these periods, and those days since 1970, numbered by location."""
        since, until = (self._calendar.start(np.array([periods.start, periods.stop])).astype(int) - self._origin).clip(
            0
        )
        loose = self._days[:, since:until] & ~self._whole_days[:, since:until]
        places = np.flatnonzero(loose.any(axis=1))
        return places, np.argwhere(loose[places]) + np.array([0, self._origin + since])

    def _paint(self, spans: pl.DataFrame) -> Bools:
        edges = np.zeros((self._shape[0] + 1, self._shape[1] + 1), np.int16)
        for name, shift, step in (("since", 0, 1), ("through", 1, -1)):
            days = np.clip(spans[name].to_physical().to_numpy() - self._origin + shift, 0, self._shape[1])
            np.add.at(edges, (spans["place"].to_numpy(), days), step)
        painted = edges.cumsum(axis=1, dtype=np.int16)[:, :-1] > 0
        return np.asarray(painted[:-1] | painted[-1])

    def _locate(self, days: Ints) -> tuple[Ints, Ints]:
        """For days since 1970, their columns among the survey's days and among its periods."""
        return days - self._origin, np.searchsorted(self._stops, days - self._origin, side="right")

    def count(self, day: date, places: Ints, quantity: Floats, is_total: Bools) -> Bools:
        """Count one date's rows of sales. Returns, for each location, whether the day is loose."""
        column, period = self._locate(np.asarray(day, "datetime64[D]").astype(np.int64))
        kinds = places * 4 + is_total * 2 + (quantity > 0)
        counts = np.bincount(kinds, minlength=self._shape[0] * 4).reshape(-1, 2, 2).T
        self._rows[:, 0, :, period] += counts.sum(axis=0)
        self._rows[:, 1, :, period] += counts[1]
        self._selling_days[:, self._weekdays[column]] += counts[1, 0] > 0
        return ~self._whole_days[:, column]

    def coverage(self) -> Coverage:
        open_weekdays = self._open_weekdays()
        trading = open_weekdays[:, self._weekdays]
        days = (self._per_period(trading & ~self._days) == 0) & (self._per_period(self._days) > 0)
        passed = self._stops <= reach(self._days)[:, None]
        # A few weekdays of sales do not show that the rest of the last week will have none.
        days &= passed | (open_weekdays.sum(axis=1) >= WORKING_WEEK)[:, None]
        needed = self._per_period(trading & ~self._whole_days)
        if self._calendar.period == "day":
            closed = self._closed(trading)
            closed &= ~np.logical_or.accumulate(~(passed | closed), axis=1)  # not once a trading day is overdue
            thin_days, thin_totals = self._thin_days(self._whole_days & trading), self._totals
            days, needed = days | closed, needed * ~closed
        else:
            # Rows on most days of a single period are already a habit. Totals show one only by repeating.
            thin_days = _missing(self._rows[0], days & (needed == 0), habit=WORKING_WEEK) & ~self._totals
            thin_totals = _missing(self._rows[1], self._whole_totals, habit=np.inf)
        complete, thin = days | self._totals, thin_days | thin_totals
        known = complete & ~(thin & (self._rows[:, 0].sum(axis=0) == 0))
        return Coverage(complete, complete | passed, thin, known, self._whole_totals & ~thin, days & ~thin, needed)

    def _closed(self, trading: Bools) -> Bools:
        """The days that need no upload: weekdays with no trade, and holidays at a location that never sold on one."""
        holidays = self._paint(self._spans.filter(grain="holiday"))
        keeps_holidays = ~(holidays & (self._rows[0, 1] > 0)).any(axis=1, keepdims=True)
        begun = np.logical_or.accumulate(self._days, axis=1)
        return np.asarray((~trading | (holidays & keeps_holidays)) & begun & ~self._days)

    def _thin_days(self, judged: Bools) -> Bools:
        """Each day is held against the same weekday before it. On a holiday or an event, few rows are no surprise."""
        thin = np.zeros_like(judged)
        for first in range(min(7, judged.shape[1])):
            thin[:, first::7] = _missing(self._rows[0, ..., first::7], judged[:, first::7], WORKING_WEEK, _DAILY_CHANCE)
        return thin & ~self._paint(self._spans.filter(pl.col("grain").is_in(["holiday", "event"])))

    def implies_zero(self, places: Ints, days: Ints) -> Bools:
        """Whether the lack of a row means no sale, for each pair of a location and a day since 1970."""
        surveyed = np.clip(days, self._origin, self._origin + self._shape[1] - 1)
        columns, periods = self._locate(surveyed)
        whole = self._whole_days[places, columns] | self._whole_totals[places, periods]
        return np.asarray((days == surveyed) & whole & ~self.coverage().thin[places, periods])

    def _per_period(self, days: Bools) -> Ints:
        return np.add.reduceat(days, self._starts, axis=1, dtype=np.int8)

    def _open_weekdays(self) -> Bools:
        """Every weekday counts as a trading day until two weeks have shown otherwise."""
        span = reach(self._days) - self._days.argmax(axis=1)
        busiest = self._selling_days.max(axis=1, keepdims=True)
        return np.asarray((self._selling_days > CLOSED_SHARE * busiest) | (busiest < 2) | (span < 12)[:, None])


def reach(held: Bools) -> Ints:
    """One past the last true column of each row, or 0."""
    return np.asarray((held * np.arange(1, held.shape[1] + 1, dtype=np.int32)).max(axis=1, initial=0))


def _missing(rows: Floats, judged: Bools, habit: float, deviations: float = 0) -> Bools:
    """The `judged` periods that lack most of their location's usual rows.

    `rows` is (2, locations, periods): all rows, and rows that sold. While a location has had one period only,
    `habit` rows in it make a silence after it suspect.
    """
    silent = judged & (rows[0] == 0)
    found = _thin(rows, judged, deviations) | _stopped(rows[0], silent)
    first = judged & (judged.cumsum(axis=1, dtype=np.int16) == 1)
    found[:, 1:] |= (first & (rows[1] >= habit))[:, :-1] & silent[:, 1:]
    for period in np.flatnonzero(silent[:, 1:].any(axis=0)) + 1:  # A long silence does not become the usual.
        found[:, period] |= found[:, period - 1] & silent[:, period]
    return found


def _stopped(rows: Floats, silent: Bools) -> Bools:
    """Where a location that never missed a period falls silent while others go on.

    One with a series or two lacks too few rows in any one period, so here they are counted over several.
    """
    stopped = np.zeros_like(silent)
    alone = silent & rows.any(axis=0)
    for period in np.flatnonzero(alone.any(axis=0)):
        if RECENT <= period <= rows.shape[1] - FEWEST_MISSING:
            steady = rows[:, period - RECENT : period].all(axis=1)
            stopped[:, period] = steady & alone[:, period : period + FEWEST_MISSING].all(axis=1)
    return stopped


def _thin(rows: Floats, judged: Bools, deviations: float) -> Bools:
    """Both kinds of rows must halve, so that a feed may stop sending its zeros, or send a week of nothing else."""
    thin = np.zeros_like(judged)
    busy = np.flatnonzero(rows[0].max(axis=1, initial=0) >= FEWEST_MISSING)
    rows, judged = rows[:, busy], judged[busy]
    earlier = np.pad(np.where(judged, rows, np.inf), ((0, 0), (0, 0), (RECENT, 0)), constant_values=np.inf)
    recent = np.sort(sliding_window_view(earlier[..., :-1], RECENT, axis=2), axis=3)
    seen = np.isfinite(recent).sum(axis=3, keepdims=True)
    usual = np.where(seen >= 2, np.take_along_axis(recent, seen // 4, axis=3), 0)[..., 0]
    fewest = np.maximum(FEWEST_MISSING, deviations * np.sqrt(usual[0]) * (rows[0] > 0))
    thin[busy] = judged & (rows < usual / 2).all(axis=0) & (usual[0] - rows[0] >= fewest)
    return thin
