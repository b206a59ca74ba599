"""Days, weeks and months as consecutive whole numbers, so that time is an array axis."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

import numpy as np

from app.core.arrays import Dates, Floats, Ints

Period = Literal["day", "week", "month"]

_EPOCH_WEEKDAY = 3  # 1970-01-01 was a Thursday
_DAYS: dict[Period, float] = {"day": 1.0, "week": 7.0, "month": 365.25 / 12}
_PER_YEAR: dict[Period, int] = {"day": 364, "week": 52, "month": 12}
_DEFAULT_HORIZON: dict[Period, int] = {"day": 28, "week": 13, "month": 12}


def weekday(dates: Dates | date) -> Ints:
    """0 for Monday to 6 for Sunday."""
    return np.asarray((np.asarray(dates, "datetime64[D]").astype(np.int64) + _EPOCH_WEEKDAY) % 7)


@dataclass(frozen=True)
class Calendar:
    """Numbers the periods from 1970. `week_start` is 0 for Monday to 6 for Sunday.

    Each method takes one value or an array, and returns an array of the same shape.
    """

    period: Period = "week"
    week_start: int = 0

    @property
    def per_year(self) -> int:
        """For days that is 52 whole weeks, so that a year earlier is the same weekday."""
        return _PER_YEAR[self.period]

    @property
    def days(self) -> float:
        """The length of an average period."""
        return _DAYS[self.period]

    @property
    def default_horizon(self) -> int:
        return _DEFAULT_HORIZON[self.period]

    def number(self, dates: Dates | date) -> Ints:
        """The period that holds each date."""
        days = np.asarray(dates, "datetime64[D]")
        if self.period == "day":
            return days.astype(np.int64)
        if self.period == "month":
            return days.astype("datetime64[M]").astype(np.int64)
        return np.asarray((days.astype(np.int64) + _EPOCH_WEEKDAY - self.week_start) // 7)

    def start(self, numbers: Ints | int) -> Dates:
        """The first day of each period."""
        if self.period == "day":
            return np.asarray(numbers, np.int64).astype("datetime64[D]")
        if self.period == "month":
            return np.asarray(numbers).astype("datetime64[M]").astype("datetime64[D]")
        return np.asarray(np.asarray(numbers, np.int64) * 7 - _EPOCH_WEEKDAY + self.week_start).astype("datetime64[D]")

    def first_day(self, number: Ints | int) -> date:
        """The start of one period, as a plain date."""
        return date.fromisoformat(str(self.start(number)))

    def last_day(self, number: Ints | int) -> date:
        return self.first_day(number + 1) - timedelta(days=1)

    def position(self, dates: Dates | date) -> Floats:
        """The morning of each date as a period number plus the share of that period's days gone by."""
        numbers = self.number(dates)
        first, following = self.start(numbers), self.start(numbers + 1)
        return np.asarray(numbers + (np.asarray(dates, "datetime64[D]") - first) / (following - first), np.float64)
