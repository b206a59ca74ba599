"""Censored demand that nobody flagged: the stockouts that reports of stock reveal."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Bools, Dates, Floats, Ints
from app.core.calendar import Calendar

DAYS_BACK = 6
"""An empty shelf speaks for so many days before yesterday, if nothing has sold since."""


@dataclass(frozen=True)
class StockReports:
    """The stock of some rows of a panel on some mornings. Every array is (reports,).

    on_hand    infinite where an empty shelf would prove nothing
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
    show that more arrived than the report knew of, and prove nothing. Among days, a shelf that is empty has been so
    since its last sale, unless stock was seen on it later.
    """
    periods, ran_out = sales.shape[1], np.zeros(sales.shape, bool)
    ended, begun = (calendar.number(days) - first for days in (reports.day - np.timedelta64(1, "D"), reports.day))
    empty = (ended >= 0) & (ended < periods) & (reports.on_hand <= 0)
    ran_out[reports.row[empty], ended[empty]] = True
    if calendar.period == "day":
        quiet = sales == 0
        stocked = (begun >= 0) & (begun < periods) & (reports.on_hand > 0)
        quiet[reports.row[stocked], begun[stocked]] = False
        for _ in range(DAYS_BACK):
            ran_out[:, :-1] |= ran_out[:, 1:] & quiet[:, 1:]
    opening = (ended < begun) & (begun >= 0) & (begun < periods)
    rows, columns = reports.row[opening], begun[opening]
    ran_out[rows, columns] |= np.isclose(sales[rows, columns], reports.available[opening], rtol=1e-6)
    return ran_out & unflagged(sales, in_stock)
