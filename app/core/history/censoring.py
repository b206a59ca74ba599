"""Censored demand that nobody flagged: the stockouts that reports of stock reveal."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Bools, Dates, Floats, Ints
from app.core.calendar import Calendar


@dataclass(frozen=True)
class StockReports:
    """The stock of some rows of a panel on some mornings. Every array is (reports,).

    available  all that can be sold in the period that begins on that day, or NaN if that is not known
    """

    row: Ints
    day: Dates
    on_hand: Floats
    available: Floats


def unflagged(sales: Floats, in_stock: Ints) -> Bools:
    """Where a stockout may be inferred: sales are known, and no flag was sent."""
    return np.asarray((in_stock < 0) & ~np.isnan(sales))


def infer_stockouts(calendar: Calendar, first: int, sales: Floats, in_stock: Ints, reports: StockReports) -> Bools:
    """(n, T), true where `unflagged` and stock must have run out.

    It did if nothing was on hand the morning after, or if sales came to exactly what was available. Higher sales
    show that more arrived than the report knew of, and prove nothing.
    """
    periods, ran_out = sales.shape[1], np.zeros(sales.shape, bool)
    ended, begun = (calendar.number(days) - first for days in (reports.day - np.timedelta64(1, "D"), reports.day))
    empty = (ended >= 0) & (ended < periods) & (reports.on_hand <= 0)
    ran_out[reports.row[empty], ended[empty]] = True
    opening = (ended < begun) & (begun >= 0) & (begun < periods)
    rows, columns = reports.row[opening], begun[opening]
    ran_out[rows, columns] |= np.isclose(sales[rows, columns], reports.available[opening], rtol=1e-6)
    return ran_out & unflagged(sales, in_stock)
