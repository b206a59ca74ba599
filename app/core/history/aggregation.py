"""Temporal aggregation: stored cells, which are by date, added up into periods."""

from collections.abc import Iterable, Iterator
from datetime import date
from itertools import groupby
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from app.core.arrays import Bools, Floats, Ints
from app.core.calendar import Calendar
from app.core.history.coverage import Coverage, Survey

Arrays = dict[str, NDArray[Any]]
Days = Iterable[tuple[date, Arrays]]
"""Each date in turn, with its cells: `series` ids and their values. A missing number is NaN, and a missing flag -1."""

SALES_TOTALS = "sold", "in_stock", "has_total", "has_days", "loose_days"
_SMALLEST_WEIGHT = 1e-6
_BLANKS: dict[str, np.generic] = {
    "sold": np.float32(0),
    "in_stock": np.int8(-1),
    "has_total": np.False_,
    "has_days": np.False_,
    "loose_days": np.int8(0),
    "price": np.float32(np.nan),
    "promo": np.int8(-1),
}


class Aggregator:
    """Adds up one period at a time, so that memory follows the number of series and not the length of the history.

    places   (n,) each series' location in the survey
    row_of   a row for each series id, or -1; its last element stands for all higher ids
    returns  (n,) the units returned so far

    Periods are counted from the survey's first, and every date must be in one of them.
    """

    def __init__(self, calendar: Calendar, survey: Survey, places: Ints, row_of: Ints) -> None:
        self.calendar, self.survey, self.places, self.row_of = calendar, survey, places, row_of
        self.returns = np.zeros(len(places))

    def count(self, day: date, cells: Arrays) -> Bools:
        """Tell the survey of one date's rows of sales. Returns, for each location, whether the day is loose."""
        rows = self._rows(cells)
        counted = (rows >= 0) & (cells["is_total"] >= 0)
        quantity, is_total = cells["quantity"][counted], cells["is_total"][counted] == 1
        return self.survey.count(day, self.places[rows[counted]], quantity, is_total)

    def sales(self, days: Days) -> Iterator[tuple[int, Arrays]]:
        """Each period that has cells, with (n,) totals. `price` is the mean over the units sold."""
        for period, dates in self._by_period(days):
            totals = blank(len(self.places), _BLANKS)
            takings, units = np.zeros((2, len(self.places)), np.float32)
            for day, cells in dates:
                rows, quantity = self._rows(cells), cells["quantity"]
                _add_offers(rows, quantity, cells["price"], cells["promo"], takings, units, totals["promo"])
                sums = (totals[name] for name in SALES_TOTALS)
                loose = self.count(day, cells)[self.places]
                _add_sales(rows, quantity, cells["is_total"], cells["in_stock"], loose, self.returns, *sums)
            np.divide(takings, units, out=totals["price"], where=units > 0)
            yield period, totals

    def plans(self, days: Days) -> Iterator[tuple[int, Arrays]]:
        """Each period that has cells, with (n,) plans: the mean `price` of its dates, and a `promo` if any has one."""
        for period, dates in self._by_period(days):
            totals = blank(len(self.places), ("price", "promo"))
            prices, counts = np.zeros((2, len(self.places)), np.float32)
            for _, cells in dates:
                rows = self._rows(cells)
                _add_offers(rows, np.ones(len(rows)), cells["price"], cells["promo"], prices, counts, totals["promo"])
            np.divide(prices, counts, out=totals["price"], where=counts > 0)
            yield period, totals

    def _rows(self, cells: Arrays) -> Ints:
        return self.row_of.take(cells["series"], mode="clip")

    def _by_period(self, days: Days) -> Iterator[tuple[int, Days]]:
        return groupby(days, lambda dated: int(self.calendar.number(dated[0])) - self.survey.periods.start)


def on_every_period(periods: Ints, totals: Arrays, width: int, series: int) -> Arrays:
    """(series, width) arrays, from the (periods, series) totals of the periods that had cells."""
    arrays = blank((series, width), totals)
    for name, values in totals.items():
        arrays[name][:, periods] = values[:, :series].T
    return arrays


def known_sales(totals: Arrays, coverage: Coverage, places: Ints, begins: Ints, columns: range) -> Floats:
    """The units `sold` in some columns, made NaN where uploads left them unknown and before each series `begins`."""
    at = places, slice(columns.start, columns.stop)
    known = coverage.by_days[at] & (totals["loose_days"] >= coverage.needed_days[at])
    known |= totals["has_total"] & coverage.complete[at]
    known |= coverage.zero_totals[at] & ~totals["has_days"]
    late = np.flatnonzero(begins > columns.start)
    known[late] &= np.array(columns) >= begins[late, None]
    np.copyto(totals["sold"], np.nan, where=~known)
    return totals["sold"]


def blank(shape: int | tuple[int, int], names: Iterable[str]) -> Arrays:
    return {name: np.full(shape, _BLANKS[name]) for name in names}


def is_given(name: str, values: NDArray[Any]) -> Bools:
    """Where a total differs from a blank one."""
    return np.asarray((values != _BLANKS[name]) & ~np.isnan(values))


@njit(cache=True, nogil=True)
def _add_offers(
    rows: Ints, quantity: Floats, price: Floats, promo: Ints, takings: Floats, units: Floats, promoted: Ints
) -> None:
    for cell, row in enumerate(rows):
        if row < 0:
            continue
        promoted[row] = max(promoted[row], promo[cell])
        if not np.isnan(price[cell]):
            weight = quantity[cell] if quantity[cell] > _SMALLEST_WEIGHT else _SMALLEST_WEIGHT
            takings[row] += price[cell] * weight
            units[row] += weight


@njit(cache=True, nogil=True)
def _add_sales(
    rows: Ints,
    quantity: Floats,
    is_total: Ints,
    flag: Ints,
    loose: Bools,
    returns: Floats,
    sold: Floats,
    in_stock: Ints,
    has_total: Bools,
    has_days: Bools,
    loose_days: Ints,
) -> None:
    for cell, row in enumerate(rows):
        if row < 0:
            continue
        if flag[cell] >= 0 and in_stock[row] != 0:
            in_stock[row] = flag[cell]
        if is_total[cell] < 0:
            continue
        if quantity[cell] < 0:
            returns[row] -= quantity[cell]
        else:
            sold[row] += quantity[cell]
        if is_total[cell]:
            has_total[row] = True
        else:
            has_days[row] = True
            loose_days[row] += loose[row]
