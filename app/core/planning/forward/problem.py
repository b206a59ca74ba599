"""What a forward plan starts from. It runs by the day, whatever the period, and day 0 is today."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np

from app.core.arrays import Dates, Floats, Ints, Rows
from app.core.calendar import Calendar, weekday
from app.core.planning.problem import PlanningProblem
from app.core.planning.supplier_calendar import SupplierCalendar

_BY_LINE = ("quantity", "shown", "supplier", "next_order", "cycle_days")


@dataclass(frozen=True)
class ForwardProblem:
    """n lines from the morning of `day`, for so many `days`.

    now         today's problem, with a forecast that reaches past the cycle of the last day's order
    quantity    (n,) what is ordered today, and `shown` what was ordered today and is among the open orders already
    supplier    (n,) codes from 0. One supplier's orders of one day are equally late.
    next_order  (n,) the first order day after today
    cycle_days  (n,) between orders, or NaN for one period
    """

    now: PlanningProblem
    day: date
    days: int
    quantity: Floats
    shown: Floats
    supplier: Ints
    open_days: SupplierCalendar
    next_order: Dates
    cycle_days: Floats

    def __len__(self) -> int:
        return len(self.quantity)

    def take(self, rows: Rows) -> "ForwardProblem":
        arrays = {name: getattr(self, name)[rows] for name in _BY_LINE}
        return replace(self, now=self.now.take(rows), open_days=self.open_days.take(rows), **arrays)

    @property
    def calendar(self) -> Calendar:
        return self.now.forecast.calendar

    def limit(self, name: str) -> Floats:
        """(n,) one of the Limits."""
        return np.broadcast_to(getattr(self.now.limits, name), len(self))

    @cached_property
    def dates(self) -> Dates:
        """Each day from today until the forecast ends."""
        forecast = self.now.forecast
        return np.arange(str(self.day), str(self.calendar.start(forecast.first + forecast.horizon)), dtype="M8[D]")

    @cached_property
    def columns(self) -> Ints:
        """The forecast's column for each of the `dates`."""
        return self.calendar.number(self.dates) - self.now.forecast.first

    @cached_property
    def periods(self) -> list[range]:
        """The days of each period of the plan. The first and the last may be only a part of theirs."""
        starts = np.unique(self.columns[: self.days], return_index=True)[1].tolist()
        return list(map(range, starts, [*starts[1:], self.days]))

    @cached_property
    def shares(self) -> Floats:
        """(n, dates) each day's share of its period's demand."""
        forecast, today = self.now.forecast, np.datetime64(self.day)
        days = np.arange(
            str(self.calendar.start(self.calendar.number(self.day))), str(self.dates[-1] + 1), dtype="M8[D]"
        )
        _, starts, period = np.unique(self.calendar.number(days), return_index=True, return_inverse=True)
        weights = forecast.weekdays[:, weekday(days)].astype(np.float32) + 1e-9
        return np.asarray(weights / np.add.reduceat(weights, starts, axis=1)[:, period])[:, days >= today]

    @cached_property
    def elapsed(self) -> Floats:
        """The periods from this morning to that of each of the `dates`."""
        return self.calendar.position(self.dates) - self.calendar.position(self.day)

    def in_days(self, periods: Floats) -> Ints:
        """The first day that begins so many periods from this morning, or later."""
        return np.searchsorted(self.elapsed, periods - 1e-4)

    @cached_property
    def lead_days(self) -> Ints:
        return self.in_days(self.now.terms.lead)

    @cached_property
    def lead_quantiles(self) -> Ints:
        """(n, DELAY_LEVELS) days."""
        days = np.rint(self.lead_days[:, None] + self.now.terms.delays * self.calendar.days)
        return np.asarray(days.clip(0), np.int64)

    @cached_property
    def gaps(self) -> Ints:
        """(days, n) on each of a line's order days after today, the days until its next. Otherwise 0."""
        gaps, lines, today = np.zeros((self.days, len(self)), np.int32), np.arange(len(self)), np.datetime64(self.day)
        due = np.maximum(self.next_order, today + 1)
        while (within := due < today + self.days).any():
            lines, due = lines[within], due[within]
            cycle = np.where(np.isnan(self.cycle_days[lines]), self._period_from(due), self.cycle_days[lines])
            following = self.open_days.take(lines).next_order(due, cycle)
            gaps[(due - today).astype(np.int64), lines] = (following - due).astype(np.int64)
            due = following
        return gaps

    @cached_property
    def usual_gap(self) -> Floats:
        """(n,) the days of a cycle that no closure stretches, or the mean where order weekdays are uneven."""
        orders = (self.gaps > 0).sum(axis=0)
        ranked = np.sort(self.gaps, axis=0)
        middle = ranked[self.days - 1 - orders // 2, np.arange(len(self))]
        usual = (self.gaps > 0) & (self.gaps < middle + 7)
        mean = (self.gaps * usual).sum(axis=0) / usual.sum(axis=0).clip(1)
        return np.where(orders > 0, mean, self.calendar.days)

    def _period_from(self, days: Dates) -> Ints:
        number = self.calendar.number(days)
        return np.asarray((self.calendar.start(number + 1) - self.calendar.start(number)).astype(np.int64))
