"""Order days, against a slow and obvious twin."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from app.core.planning.supplier_calendar import SupplierCalendar
from app.services.ingest import closures

MONDAY = date(2026, 3, 2)


def days(*offsets):
    return np.datetime64(MONDAY) + np.array(offsets, "timedelta64[D]")


def test_the_first_open_day_is_the_one_found_by_trying_each_day():
    rng = np.random.default_rng(0)
    weekdays = rng.random((20, 7)) < 0.3
    weekdays[np.arange(20), rng.integers(7, size=20)] = True
    closed, start = rng.integers(15, size=60), rng.integers(100, size=60)
    end = start + rng.integers(25, size=60)
    supplier, today = rng.integers(20, size=500), rng.integers(120, size=500)
    calendar = SupplierCalendar(supplier, weekdays, closed, days(*start), days(*end))

    def is_closed(of, day):
        return ((closed == of) & (start <= day) & (day <= end)).any()

    lines = list(zip(supplier, today, strict=True))
    first = [next(d for d in range(day, 999) if weekdays[of, d % 7] and not is_closed(of, d)) for of, day in lines]
    assert (calendar.first_open(days(*today)) == days(*first)).all()
    assert calendar.is_open(days(*today)).tolist() == (today == first).tolist()
    assert calendar.is_closed(days(*today)).tolist() == [is_closed(*line) for line in lines]


def test_an_order_is_due_a_cycle_after_the_last_on_the_next_day_that_is_open(erp):
    names = pl.Series(["Weekly", "Shut", "Other", None])
    assert erp.call(closures.calendar_of, names).is_open(MONDAY).all()
    erp.post("/suppliers", [{"supplier": "Weekly", "order_days": "Thu"}])
    erp.post("/suppliers/closures", [{"supplier": "Shut", "start": "2026-03-09", "end": "2026-03-22"}])
    calendar = erp.call(closures.calendar_of, names)
    assert calendar.has_weekdays.tolist() == [True, False, False, False]
    assert (calendar.next_order(MONDAY, 7) == days(10, 21, 7, 7)).all()
    assert (calendar.first_due(MONDAY + timedelta(1), days(0, 0, 1, "NaT"), 7) == days(10, 21, 1, 1)).all()
