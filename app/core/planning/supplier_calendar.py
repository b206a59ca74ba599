"""The days on which suppliers take orders, and when each line's next order falls."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np

from app.core.arrays import Bools, Dates, Floats, Ints, Rows
from app.core.calendar import weekday

_APART = 2**24  # more days than lie between any two dates, so that one sorted array holds all suppliers' closures


@dataclass(frozen=True)
class SupplierCalendar:
    """The order days of n lines. Each method takes one day or (n,) days, and returns (n,).

    supplier  (n,) positions in `weekdays`
    weekdays  (S, 7) Monday to Sunday, true where orders are taken. Every row has one at least.
    closed    (C,) the supplier of each closure, which lasts from `start` to `end`, both included
    """

    supplier: Ints
    weekdays: Bools
    closed: Ints
    start: Dates
    end: Dates

    def take(self, rows: Rows) -> "SupplierCalendar":
        return replace(self, supplier=self.supplier[rows])

    @property
    def has_weekdays(self) -> Bools:
        """Whether the line's supplier takes orders on some weekdays only."""
        return np.asarray(~self.weekdays.all(axis=1))[self.supplier]

    def is_closed(self, day: Dates | date) -> Bools:
        return self._days_closed(self._each(day)) > 0

    def is_open(self, day: Dates | date) -> Bools:
        """Whether an order is taken: it is one of the weekdays, and in no closure."""
        return np.asarray(self.first_open(day) == self._each(day))

    def first_open(self, day: Dates | date) -> Dates:
        """The first day from `day` on which an order is taken."""
        days = self._each(day)
        while True:
            days = days + self._days_to_weekday[self.supplier, weekday(days)]
            closed = self._days_closed(days)
            if not closed.any():
                return days
            days = days + closed

    def next_order(self, day: Dates | date, cycle_days: Floats | float) -> Dates:
        """The order day that follows one on `day`: the first that is a whole cycle later."""
        return self.first_open(self._each(day) + np.maximum(np.rint(cycle_days), 1).astype(np.int64))

    def first_due(self, today: Dates | date, last_order: Dates, cycle_days: Floats | float) -> Dates:
        """The first day from `today` on which an order is due. `last_order` is NaT where there was none.

        An order of today, or of a later date, does not put off today's.
        """
        today = self._each(today)
        earlier = last_order < today
        following = self.next_order(np.where(earlier, last_order, today), cycle_days)
        return self.first_open(np.where(earlier, np.maximum(following, today), today))

    def _each(self, day: Dates | date) -> Dates:
        return np.broadcast_to(np.asarray(day, "datetime64[D]"), self.supplier.shape)

    @cached_property
    def _days_to_weekday(self) -> Ints:
        """(S, 7) from each weekday to the supplier's next, or 0 on one of them."""
        return np.asarray(self.weekdays[:, (np.arange(7)[:, None] + np.arange(7)) % 7].argmax(axis=2))

    @cached_property
    def _closures(self) -> tuple[Ints, Ints]:
        """The starts in order, and the latest end among the closures that have started by each."""
        starts, ends = (self.closed * _APART + days.astype(np.int64) for days in (self.start, self.end))
        order = starts.argsort()
        return starts[order], np.maximum.accumulate(np.append(-_APART, ends[order]))

    def _days_closed(self, days: Dates) -> Ints:
        """The days that are left of the closure that holds each day, itself included, or 0 outside any."""
        starts, ends = self._closures
        at = self.supplier * _APART + days.astype(np.int64)
        return np.asarray(np.maximum(ends[np.searchsorted(starts, at, "right")] + 1 - at, 0))
