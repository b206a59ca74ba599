"""Stored cells added up by series and period, once for each upload, into a temporary file that is read by row."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Bools, Floats, Ints, Rows
from app.core.calendar import Calendar
from app.core.chunks import SERIES_PER_CHUNK, chunks
from app.core.history import censoring
from app.core.history.aggregation import Aggregator, known_sales, on_every_period
from app.core.history.coverage import RECENT, Coverage, Survey, reach
from app.services import preferences
from app.services.ingest import items
from app.services.lookup import Lookup
from app.settings import get_settings
from app.store import series, versions
from app.store.blocks import PLANS, SALES
from app.store.scratch import Arrays, RowFile, as_records
from app.store.series import KEYS


@dataclass(frozen=True)
class Outline:
    """Which of T periods that have ended are known at the locations of n series.

    series  (n rows) `location`, `sku`, `series`, `first_date` and `place`, the location's row in `known` and `thin`
    row_of  a row for each series id, or -1; its last element stands for all higher ids
    """

    calendar: Calendar
    series: pl.DataFrame
    row_of: Ints
    survey: Survey
    coverage: Coverage

    @property
    def first(self) -> int:
        return self.survey.periods.start

    @cached_property
    def periods(self) -> int:
        return int(reach(self.coverage.ended).max(initial=0))

    @property
    def cutoff(self) -> int:
        return self.first + self.periods

    @property
    def through(self) -> date | None:
        """The last day of the last period."""
        return self.calendar.last_day(self.cutoff - 1) if self.periods else None

    @property
    def known(self) -> Bools:
        return self.coverage.known[:, : self.periods]

    def gaps(self) -> pl.DataFrame:
        """`location`, `period` and `reason` of each unknown period after a location's first known one."""
        begun, thin = np.logical_or.accumulate(self.known, axis=1), self.coverage.thin[:, : self.periods]
        places, periods = np.nonzero(thin | (begun & ~self.known))
        reasons = np.where(thin[places, periods], "rows_missing", "not_covered")
        return pl.DataFrame(
            {
                "location": self.series["location"].unique(maintain_order=True).gather(places),
                "period": self.calendar.start(periods + self.first),
                "reason": pl.Series(reasons, dtype=pl.String),
            }
        )


@dataclass(frozen=True)
class Ledger(Outline):
    """What was uploaded about each series, before anything is inherited or inferred.

    returns    (n,) units, over all dates
    unflagged  (n, 2): whether a stockout could be inferred in any period, and in the last
    """

    file: RowFile
    returns: Floats
    unflagged: Bools

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self.series)

    def take(self, rows: Rows) -> Arrays:
        """`sales`, and `price` and `promo` if any was sent, as in a Panel. `in_stock` is 1, 0, or -1 for no flag."""
        arrays = self.file.take(rows)
        if "promo" in arrays:
            arrays["promo"] = np.where(arrays["promo"] < 0, np.float32(np.nan), arrays["promo"])
        return arrays


def longest_horizon(calendar: Calendar) -> int:
    """In periods. Days reach as far ahead as weeks do."""
    return get_settings().max_horizon * (7 if calendar.period == "day" else 1)


@versions.cached_by(versions.uploads_version)
def load(db: sa.Connection) -> Ledger:
    """Every series that has sales, or inherits some."""
    calendar, selling = preferences.load(db).calendar, series.selling(db)
    successors = _unsold_successors(db, selling.select(KEYS))
    successors = successors.join(series.find(db, skus=successors["sku"].unique().to_list()), on=KEYS, how="left")
    chosen, aggregator = _aggregator(db, calendar, pl.concat([selling, successors.select(selling.columns)]))
    sold, planned = _ByPeriod(aggregator.sales(SALES.scan(db))), _ByPeriod(aggregator.plans(PLANS.scan(db)))
    outline = Outline(calendar, chosen, aggregator.row_of, aggregator.survey, aggregator.survey.coverage())
    unflagged = np.zeros((len(chosen), 2), bool)

    def batches() -> Iterator[np.ndarray]:
        for rows in chunks(len(chosen)):
            arrays = _by_series(outline, rows, sold, planned)
            inferable = censoring.unflagged(arrays["sales"], arrays["in_stock"])
            unflagged[rows] = np.column_stack([inferable.any(axis=1), inferable[:, -1:].any(axis=1)])
            yield as_records(arrays)

    file = RowFile(batches())
    return Ledger(
        calendar, chosen, outline.row_of, outline.survey, outline.coverage, file, aggregator.returns, unflagged
    )


def recent(db: sa.Connection, calendar: Calendar, locations: list[str], since: date) -> Outline:
    """Some locations, from far enough before `since` to know their trading days and usual rows."""
    start = calendar.first_day(calendar.number(since) - max(calendar.per_year // 2, RECENT + 1))
    chosen, aggregator = _aggregator(db, calendar, series.find(db, locations).drop_nulls("first_date"), start)
    survey = aggregator.survey
    days = max(start, calendar.first_day(survey.periods.start)), calendar.last_day(survey.periods.stop - 1)
    for day, cells in SALES.scan(db, chosen["series"], *days):
        aggregator.count(day, cells)
    return Outline(calendar, chosen, aggregator.row_of, survey, survey.coverage())


def _unsold_successors(db: sa.Connection, selling: pl.DataFrame) -> pl.DataFrame:
    """The series with no sales that replace one with sales, directly or through others."""
    known = latest = selling
    while not latest.is_empty():
        latest = items.successors(db, latest).select("location", sku="successor").join(known, on=KEYS, how="anti")
        known = pl.concat([known, latest])
    return known[len(selling) :]


def _aggregator(
    db: sa.Connection, calendar: Calendar, chosen: pl.DataFrame, since: date = date.min
) -> tuple[pl.DataFrame, Aggregator]:
    """The series in order, and their aggregator from the period of `since`, or else of the first covered date."""
    chosen = chosen.sort(KEYS).with_columns(place=pl.col("location").rle_id().cast(pl.Int64))
    locations = chosen.select("location", "place").unique()
    spans = series.spans(db).join(locations, on="location")
    first = last = 0
    if extent := series.extent(spans):
        begins, ends = extent
        first, last = int(calendar.number(min(max(begins, since), ends))), int(calendar.number(ends))
    ids = chosen["series"].fill_null(-1).to_numpy()
    row_of = np.full(ids.max(initial=-1) + 2, -1, np.int32)
    row_of[ids[ids >= 0]] = np.flatnonzero(ids >= 0)
    survey = Survey(calendar, range(first, last + 1), len(locations), spans)
    return chosen, Aggregator(calendar, survey, chosen["place"].to_numpy(), row_of)


class _ByPeriod:
    """An out-of-core transpose: totals are written a period at a time, and read a chunk of series at a time.

    offers  those of `price` and `promo` that have a value, each with the last period that has one
    """

    def __init__(self, totals: Iterator[tuple[int, Arrays]]) -> None:
        self.offers: dict[str, int] = {}
        self._periods: list[int] = []
        self._chunks = 1
        self._file = RowFile(self._tiles(period, arrays) for period, arrays in totals if len(arrays["price"]))

    def _tiles(self, period: int, arrays: Arrays) -> np.ndarray:
        self._periods.append(period)
        self.offers |= {name: period for name in PLANS.columns if (arrays[name] >= 0).any()}
        count = len(arrays["price"])
        self._chunks = len(chunks(count))
        shape = self._chunks, min(count, SERIES_PER_CHUNK)
        return as_records({name: np.resize(values, shape) for name, values in arrays.items()})

    def chunk(self, rows: slice, series: int, width: int) -> Arrays:
        tiles = self._file.take(slice(rows.start // SERIES_PER_CHUNK, None, self._chunks))
        return on_every_period(np.array(self._periods, int), tiles, width, series)


def _by_series(outline: Outline, rows: slice, sold: _ByPeriod, planned: _ByPeriod) -> Arrays:
    """One chunk of the ledger's file. A price or promo that came with the sales wins over what was planned."""
    own, periods = outline.series[rows], outline.periods
    latest = max([0, *sold.offers.values(), *planned.offers.values()])
    width = min(max(periods, latest + 1), periods + get_settings().max_horizon)
    totals, plans = sold.chunk(rows, len(own), width), planned.chunk(rows, len(own), width)
    begins = outline.calendar.number(own["first_date"].fill_null(date.max).to_numpy()) - outline.first
    return {
        "sales": known_sales(totals, outline.coverage, own["place"].to_numpy(), begins, periods),
        "in_stock": totals["in_stock"][:, :periods],
        **{name: np.where(totals[name] >= 0, totals[name], plans[name]) for name in sold.offers | planned.offers},
    }
