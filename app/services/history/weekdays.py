"""How each series' weeks or months are spread over the days of the week, from the daily sales that were sent."""

from datetime import date

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Bools, Dates, Floats
from app.core.calendar import weekday
from app.core.chunks import chunks
from app.core.forecasting.weekdays import weekday_patterns
from app.services.history import events
from app.services.history.loading import History
from app.store.blocks import SALES

_DAYS_READ = 182
_SHORT_EVENT = 3  # days. A longer one says as much of each weekday as ordinary days do.


def patterns(db: sa.Connection, past: History) -> Floats:
    """(n, 7) as in a Forecast. They are all ones where only totals were sent, and where the periods are days."""
    book, calendar = past.ledger, past.calendar
    columns = range(max(past.periods - round(_DAYS_READ / calendar.days), 0), past.periods)
    by_days = book.coverage.by_days[:, columns.start : columns.stop]
    if calendar.period == "day" or not by_days.any():
        return np.broadcast_to(np.float32(1), (len(past), 7))
    known = np.vstack([~np.isnan(book.sales(rows, columns)[0]) for rows in chunks(len(past))])
    known &= by_days[book.series["place"].to_numpy()]
    since, until = calendar.start(past.first + np.array([columns.start, columns.stop]))
    dates = _ordinary(db, np.arange(since, until, dtype="datetime64[D]"))
    sold, squares, days = _sums(db, past, known, past.first + columns.start, dates)
    return weekday_patterns(sold, squares, days, past.groups)


def _ordinary(db: sa.Connection, dates: Dates) -> Dates:
    """Without the holidays and short events of the whole business."""
    is_short = (pl.col("end") - pl.col("date")).dt.total_days() < _SHORT_EVENT
    found = events.occurrences(db).filter(is_short, pl.col("location").is_null(), pl.col("category").is_null())
    return np.setdiff1d(
        dates, found.select(pl.date_ranges("date", "end").explode().drop_nulls()).to_series().to_numpy()
    )


def _sums(db: sa.Connection, past: History, known: Bools, first: int, dates: Dates) -> Floats:
    """(3, n, 7) sales, their squares and their days, in the (n, some) `known` periods from `first` on.

    A day that sold nothing for want of stock is left out.
    """
    calendar, sums = past.calendar, np.zeros((3, 7, len(past)))
    known, days_in = np.ascontiguousarray(known.T), np.zeros((7, known.shape[1]), np.float32)
    np.add.at(days_in, (weekday(dates), calendar.number(dates) - first), 1)
    sums[2], wanted = days_in @ known, set(dates.tolist())
    span = min(wanted, default=date.max), max(wanted, default=date.min)
    for day, cells in SALES.only("quantity", "is_total", "in_stock").scan(db, None, *span):
        if day in wanted:
            rows = past.ledger.row_of.take(cells["series"], mode="clip")
            counted = (rows >= 0) & (cells["is_total"] != 1) & known[calendar.number(day) - first][rows]
            rows, sold = rows[counted], np.fmax(cells["quantity"][counted], 0)
            lost = (cells["in_stock"][counted] == 0) & (sold == 0)
            for total, values in zip(sums[:, day.weekday()], (sold, sold**2, -1.0 * lost), strict=True):
                total[rows] += values
    return sums.transpose(0, 2, 1)
