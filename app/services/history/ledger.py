"""Stored cells added up into arrays of series by period."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Bools, Floats, Ints
from app.core.calendar import Calendar
from app.core.history.coverage import RECENT, Coverage, Survey, reach
from app.services import preferences
from app.services.ingest import items
from app.services.lookup import Lookup
from app.settings import get_settings
from app.store import series, versions
from app.store.blocks import PLANS, SALES, Arrays
from app.store.series import KEYS

_SMALLEST_WEIGHT = 1e-6


@dataclass(frozen=True)
class Ledger:
    """What was uploaded about n series over T periods that have ended, before anything is inherited or inferred.

    series    (n rows) `location`, `sku`, `series`, `first_date` and `place`, the location's row in `known` and `thin`
    row_of    a row for each series id, or -1; its last element stands for all higher ids
    in_stock  int8 (n, T): 1, 0, or -1 where no flag was sent
    returns   units for each series, over all its dates

    `sales`, `price` and `promo` are as in a Panel, and `known` and `thin` as in a Coverage.
    """

    calendar: Calendar
    first: int
    series: pl.DataFrame
    row_of: Ints
    sales: Floats
    in_stock: Ints
    price: Floats | None
    promo: Floats | None
    returns: Floats
    known: Bools
    thin: Bools

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self.series)

    @property
    def cutoff(self) -> int:
        return self.first + int(self.sales.shape[1])

    @property
    def through(self) -> date | None:
        """The last day of the last period."""
        return self.calendar.last_day(self.cutoff - 1) if self.sales.shape[1] else None

    def gaps(self) -> pl.DataFrame:
        """`location`, `period` and `reason` of each unknown period after a location's first known one."""
        begun = np.logical_or.accumulate(self.known, axis=1)
        places, periods = np.nonzero(self.thin | (begun & ~self.known))
        reasons = np.where(self.thin[places, periods], "rows_missing", "not_covered")
        return pl.DataFrame(
            {
                "location": self.series["location"].unique(maintain_order=True).gather(places),
                "period": self.calendar.start(periods + self.first),
                "reason": pl.Series(reasons, dtype=pl.String),
            }
        )


@versions.cached_by(versions.uploads_version)
def load(db: sa.Connection) -> Ledger:
    """Every series that has sales, or inherits some."""
    selling = series.selling(db)
    successors = _unsold_successors(db, selling.select(KEYS))
    successors = successors.join(series.find(db, skus=successors["sku"].unique().to_list()), on=KEYS, how="left")
    aggregator = Aggregator(
        preferences.load(db).calendar, pl.concat([selling, successors.select(selling.columns)]), series.spans(db)
    )
    for day, cells in SALES.scan(db):
        aggregator.add(day, cells)
    for day, cells in PLANS.scan(db):
        aggregator.plan(day, cells)
    return aggregator.ledger()


def _unsold_successors(db: sa.Connection, selling: pl.DataFrame) -> pl.DataFrame:
    """The series with no sales that replace one with sales, directly or through others."""
    known = latest = selling
    while not latest.is_empty():
        latest = items.successors(db, latest).select("location", sku="successor").join(known, on=KEYS, how="anti")
        known = pl.concat([known, latest])
    return known[len(selling) :]


class Aggregator:
    """Adds up one date at a time, so that memory follows the periods and not the rows.

    Its arrays are (periods, series), which keeps the cells of a date together. They start at the period that holds
    `since`, or else the first covered date.
    """

    def __init__(self, calendar: Calendar, chosen: pl.DataFrame, spans: pl.DataFrame, since: date = date.min) -> None:
        self.calendar = calendar
        self.series = chosen.sort(KEYS).with_columns(place=pl.col("location").rle_id().cast(pl.Int64))
        self.places = self.series["place"].to_numpy()
        locations = self.series.select("location", "place").unique()
        spans = spans.join(locations, on="location")
        first = last = 0
        if extent := series.extent(spans):
            begins, ends = extent
            first, last = int(calendar.number(min(max(begins, since), ends))), int(calendar.number(ends))
        self.survey = Survey(calendar, range(first, last + 1), len(locations), spans)
        ids = self.series["series"].fill_null(-1).to_numpy()
        self.row_of = np.full(ids.max(initial=-1) + 2, -1, np.int32)
        self.row_of[ids[ids >= 0]] = np.flatnonzero(ids >= 0)
        shape = last + 1 - first, len(ids)
        self.sold, self.returns = np.zeros(shape, np.float32), np.zeros(len(ids))
        self.has_total, self.has_days = np.zeros(shape, bool), np.zeros(shape, bool)
        self.loose_days, self.in_stock = np.zeros(shape, np.int8), np.full(shape, -1, np.int8)
        # By period, and only for periods that have any.
        self.takings: dict[int, Floats] = defaultdict(partial(np.zeros, (2, len(ids)), np.float32))
        unknown = partial(np.full, len(ids), np.nan, np.float32)
        self.promo: dict[int, Floats] = defaultdict(unknown)
        self.plans: dict[str, dict[int, Floats]] = {name: defaultdict(unknown) for name in PLANS.columns}

    def _place(self, day: date, cells: Arrays) -> tuple[int, Ints, Arrays]:
        """The date's period, and the rows and cells of the chosen series."""
        rows = self.row_of.take(cells["series"], mode="clip")
        if (rows < 0).any():
            rows, cells = rows[rows >= 0], {name: values[rows >= 0] for name, values in cells.items()}
        return int(self.calendar.number(day)) - self.survey.periods.start, rows, cells

    def add(self, day: date, cells: Arrays) -> None:
        period, rows, cells = self._place(day, cells)
        sold = np.maximum(cells["quantity"], 0)
        if (priced := ~np.isnan(cells["price"])).any():
            weights = np.fmax(sold[priced], _SMALLEST_WEIGHT)
            takings, units = self.takings[period]
            takings[rows[priced]] += cells["price"][priced] * weights
            units[rows[priced]] += weights
        if (flagged := cells["promo"] >= 0).any():
            promo = self.promo[period]
            promo[rows[flagged]] = np.fmax(promo[rows[flagged]], cells["promo"][flagged])
        if not 0 <= period < len(self.sold):
            return
        # As unsigned bytes, false < true < not sent, so the lowest is the one that counts.
        in_stock = self.in_stock[period].view(np.uint8)
        in_stock[rows] = np.minimum(in_stock[rows], cells["in_stock"].view(np.uint8))
        counted = cells["is_total"] >= 0
        rows, quantity, is_total = rows[counted], cells["quantity"][counted], cells["is_total"][counted] == 1
        self.sold[period][rows] += sold[counted]
        self.returns[rows[quantity < 0]] -= quantity[quantity < 0]
        loose = self.survey.count(day, self.places[rows], quantity, is_total)
        self.has_total[period][rows[is_total]] = True
        rows = rows[~is_total]
        self.has_days[period][rows] = True
        self.loose_days[period][rows] += loose[self.places[rows]]

    def plan(self, day: date, cells: Arrays) -> None:
        period, rows, cells = self._place(day, cells)
        for name, periods in self.plans.items():
            if (planned := cells[name] >= 0).any():
                periods[period][rows[planned]] = cells[name][planned]

    def ledger(self) -> Ledger:
        coverage = self.survey.coverage()
        periods = int(reach(coverage.ended).max(initial=0))
        self._blank_unknown(coverage)
        with np.errstate(invalid="ignore"):
            prices = {period: np.divide(*self.takings.pop(period)) for period in list(self.takings)}
        return Ledger(
            self.calendar,
            self.survey.periods.start,
            self.series,
            self.row_of,
            np.ascontiguousarray(self.sold[:periods].T),
            np.ascontiguousarray(self.in_stock[:periods].T),
            *self._with_plans({"price": prices, "promo": self.promo}, periods),
            self.returns,
            coverage.known[:, :periods],
            coverage.thin[:, :periods],
        )

    def _blank_unknown(self, coverage: Coverage) -> None:
        first_dates = self.series["first_date"].fill_null(date.max).to_numpy()
        begins = self.calendar.number(first_dates) - self.survey.periods.start
        for period, sold in enumerate(self.sold):
            at = self.places, period
            by_days = coverage.by_days[at] & (self.loose_days[period] >= coverage.needed_days[at])
            by_total = self.has_total[period] & coverage.complete[at]
            by_silence = coverage.zero_totals[at] & ~self.has_days[period]
            sold[~(by_days | by_total | by_silence) | (period < begins)] = np.nan

    def _with_plans(self, actual: dict[str, dict[int, Floats]], periods: int) -> tuple[Floats | None, Floats | None]:
        """Price and promo as (n, periods + ahead). What came with the sales wins over what was planned."""
        latest = max(
            (period for by_period in (*actual.values(), *self.plans.values()) for period in by_period), default=0
        )
        width = min(max(periods, latest + 1), periods + get_settings().max_horizon)
        arrays: list[Floats | None] = []
        for name, planned in self.plans.items():
            layers = [(at, values) for at, values in (*planned.items(), *actual[name].items()) if 0 <= at < width]
            array = np.full((width, len(self.series) if layers else 0), np.nan, np.float32)
            for period, values in layers:
                np.copyto(array[period], values, where=~np.isnan(values))
            arrays.append(np.ascontiguousarray(array.T) if layers else None)
        return arrays[0], arrays[1]


def recent(db: sa.Connection, calendar: Calendar, locations: list[str], since: date) -> Aggregator:
    """The aggregator of some locations from far enough before `since` to know their trading days and usual rows."""
    chosen = series.find(db, locations).drop_nulls("first_date")
    start = calendar.first_day(calendar.number(since) - max(calendar.per_year // 2, RECENT + 1))
    aggregator = Aggregator(calendar, chosen, series.spans(db), start)
    for day, cells in SALES.scan(db, chosen["series"], start):
        aggregator.add(day, cells)
    return aggregator
