"""What sets one day's demand apart from another's: weekdays, closed Sundays, public holidays and an event."""

from dataclasses import dataclass

import holidays
import numpy as np
import polars as pl

from app.core.arrays import Dates, Floats, Ints
from app.core.calendar import weekday

COUNTRY = "US"
EVENT = "Street festival"
_WEEK = np.log([0.85, 0.75, 0.8, 0.95, 1.25, 1.6, 0.9])  # Monday to Sunday
_HOLIDAY, _EVE, _FESTIVAL = np.log([0.5, 1.6, 2.2])
_WEEKS_BETWEEN_FESTIVALS = 11


def public_holidays(days: Dates) -> Dates:
    """Of the years of these days, and of the next."""
    years = range(days[0].item().year, days[-1].item().year + 2)
    return np.array(list(holidays.country_holidays(COUNTRY, years=years)), "datetime64[D]")


@dataclass(frozen=True)
class Days:
    """Factors on demand over T days.

    by_category  (categories, T)
    is_open      (stores, T). Every third store is closed on Sundays.
    events       the festival's days, past and future, for POST /events
    """

    by_category: Floats
    is_open: Floats
    events: pl.DataFrame

    @classmethod
    def draw(cls, rng: np.random.Generator, days: Dates, categories: int, stores: int) -> "Days":
        """The last festival begins on the first Friday after these days."""
        days_off = public_holidays(days)
        friday = np.busday_offset(days[-1] + 1, 0, roll="forward", weekmask="Fri")
        fridays = np.arange(friday, days[0], -7 * _WEEKS_BETWEEN_FESTIVALS, dtype="datetime64[D]")[::-1]
        effects = [
            _WEEK[weekday(days)],
            _HOLIDAY * np.isin(days, days_off) + _EVE * np.isin(days + 1, days_off),
            _FESTIVAL * (np.isin(days, fridays) | np.isin(days - 1, fridays)),
        ]
        by_category = np.exp(rng.uniform(0.5, 1.3, (categories, len(effects))) @ effects)
        closed = (np.arange(stores)[:, None] % 3 == 1) & (weekday(days) == 6)
        return cls(by_category, 1.0 - closed, pl.DataFrame({"name": EVENT, "date": fridays, "end": fridays + 1}))

    def factors(self, category: Ints, store: Ints) -> Floats:
        """(n, T) for the series of these (n,) categories and stores."""
        return self.by_category[category] * self.is_open[store]
