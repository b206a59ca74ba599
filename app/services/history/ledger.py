"""What was uploaded about each series and period, and which periods are known at each location."""

import hashlib
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Bools, Floats, Ints, Rows
from app.core.calendar import Calendar
from app.core.history import censoring
from app.core.history.aggregation import SALES_TOTALS, Aggregator, known_sales
from app.core.history.coverage import RECENT, Coverage, Survey, reach
from app.services import preferences
from app.services.history import events
from app.services.history.segments import Loader, Segments
from app.services.ingest import items
from app.services.lookup import Lookup
from app.services.preferences import Preferences
from app.settings import get_settings
from app.store import series, versions
from app.store.blocks import PLANS, SALES
from app.store.series import KEYS

_LOOK_BACK = {"day": 7 * (RECENT + 1), "week": 26, "month": RECENT + 1}  # periods
_FLAG_VALUES = np.array([0, 1, np.nan], np.float32)  # for 0, 1 and -1


@dataclass(frozen=True)
class Outline:
    """Which of T periods that have ended are known at the locations of n series.

    series  (n rows) `location`, `sku`, `series`, `first_date` and `place`, the location's row in `known` and `thin`
    row_of  a row for each series id, or -1; its last element stands for all higher ids
    """

    calendar: Calendar
    today: date
    series: pl.DataFrame
    row_of: Ints
    survey: Survey
    coverage: Coverage

    @property
    def first(self) -> int:
        return self.survey.periods.start

    @cached_property
    def periods(self) -> int:
        """Under a calendar of days, today's sales may be unfinished, so they wait for tomorrow."""
        ended = int(reach(self.coverage.ended).max(initial=0))
        before_today = max(int(self.calendar.number(self.today)) - self.first, 0)
        return min(ended, before_today) if self.calendar.period == "day" else ended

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
    """What was uploaded about each series, before anything is inherited or inferred."""

    sold: Segments
    planned: Segments

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self.series)

    @cached_property
    def ids(self) -> Ints:
        """(n,) of the series, or -1 for one that only inherits."""
        return self.series["series"].fill_null(-1).to_numpy()

    @property
    def returns(self) -> Floats:
        """(n,) units, over all dates."""
        return self.sold.returns(self.ids)

    @cached_property
    def last_is_unflagged(self) -> Bools:
        """(n,) whether a stockout could be inferred in the last period."""
        last = range(max(self.periods - 1, 0), self.periods)
        return np.asarray(censoring.unflagged(*self.sales(slice(None), last)).any(axis=1))

    def sales(self, rows: Rows, columns: range) -> tuple[Floats, Ints]:
        """Sales as in a Panel, and `in_stock`, which is 1, 0, or -1 for no flag."""
        totals = self.sold.take(self.ids[rows], self._numbers(columns), SALES_TOTALS)
        places, begins = (values[rows] for values in self._places_and_beginnings)
        return known_sales(totals, self.coverage, places, begins, columns), totals["in_stock"]

    def offers(self, rows: Rows) -> dict[str, Floats]:
        """`price` and `promo` as in a Panel, if any was sent. One that came with the sales wins over the plan."""
        ids, found = self.ids[rows], {}
        for name, tables in self._offer_tables.items():
            values, *plans = (table.take(ids, self._offer_periods, [name])[name] for table in tables)
            for planned in plans:
                np.copyto(values, planned, where=~(values >= 0))
            found[name] = values if name == "price" else _FLAG_VALUES[values]
        return found

    def fingerprint(self, columns: range) -> Hashable:
        """Changes with anything that `sales` gives for these columns, by series id."""
        periods, at = self._numbers(columns), slice(columns.start, columns.stop)
        places, begins = self._places_and_beginnings
        begun, digest = (begins < columns.stop) & (self.ids >= 0), hashlib.sha256()
        by_series = self.ids[begun], places[begun], (begins[begun] - columns.start).clip(0)
        for values in (*by_series, *(each[:, at] for each in vars(self.coverage).values())):
            digest.update(values.tobytes())
        cells = self.sold.fingerprints.between(*self.calendar.start(np.array([periods.start, periods.stop])))
        return self.calendar, periods, cells, digest.digest()

    def _numbers(self, columns: range) -> range:
        return range(self.first + columns.start, self.first + columns.stop)

    @cached_property
    def _places_and_beginnings(self) -> tuple[Ints, Ints]:
        begins = self.calendar.number(self.series["first_date"].fill_null(date.max).to_numpy()) - self.first
        return self.series["place"].to_numpy(), begins

    @cached_property
    def _offer_tables(self) -> dict[str, list[Segments]]:
        tables = {
            name: [each for each in (self.sold, self.planned) if each.until(name) > self.first]
            for name in PLANS.columns
        }
        return {name: found for name, found in tables.items() if found}

    @cached_property
    def _offer_periods(self) -> range:
        until = max(table.until(name) for name, tables in self._offer_tables.items() for table in tables)
        return range(self.first, int(np.clip(until, self.cutoff, self.cutoff + longest_horizon(self.calendar))))


def longest_horizon(calendar: Calendar) -> int:
    """In periods. Days reach as far ahead as weeks do."""
    return get_settings().max_horizon * (7 if calendar.period == "day" else 1)


def version(db: sa.Connection) -> str:
    """Changes with the uploads, and when a day that they cover comes to its end."""
    settings, last = _settings_and_last_date(db)
    running = settings.period == "day" and last >= (today := settings.today())
    return versions.uploads_version(db) + (f" {today}" if running else "")


@versions.cached_by(versions.uploads_version)
def _settings_and_last_date(db: sa.Connection) -> tuple[Preferences, date]:
    _, last = series.extent(series.spans(db)) or (None, date.min)
    return preferences.load(db), last


@versions.cached_by(version)
def load(db: sa.Connection) -> Ledger:
    """Every series that has sales, or inherits some."""
    settings, selling = preferences.load(db), series.selling(db)
    successors = _unsold_successors(db, selling.select(KEYS))
    successors = successors.join(series.find(db, skus=successors["sku"].unique().to_list()), on=KEYS, how="left")
    chosen = pl.concat([selling, successors.select(selling.columns)])
    chosen, row_of, survey = _survey(db, settings.calendar, chosen, series.count(db))
    places, locations = np.append(chosen["place"], 0)[row_of[:-1]], chosen["location"].unique(maintain_order=True)
    loader = Loader(db, settings.calendar, locations, places, survey)
    sold, planned = loader.sales(), loader.plans()
    return Ledger(settings.calendar, settings.today(), chosen, row_of, survey, survey.coverage(), sold, planned)


def recent(db: sa.Connection, locations: list[str], since: date) -> Outline:
    """Some locations, from far enough before `since` to know their trading days and usual rows."""
    settings = preferences.load(db)
    calendar, selling = settings.calendar, series.find(db, locations).drop_nulls("first_date")
    start = calendar.first_day(calendar.number(since) - _LOOK_BACK[calendar.period])
    chosen, row_of, survey = _survey(db, calendar, selling, since=start)
    aggregator = Aggregator(calendar, survey, chosen["place"].to_numpy(), row_of)
    days = max(start, calendar.first_day(survey.periods.start)), calendar.last_day(survey.periods.stop - 1)
    for day, cells in SALES.only("quantity", "is_total").scan(db, chosen["series"], *days):
        aggregator.count(day, cells)
    return Outline(calendar, settings.today(), chosen, row_of, survey, survey.coverage())


def _unsold_successors(db: sa.Connection, selling: pl.DataFrame) -> pl.DataFrame:
    """The series with no sales that replace one with sales, directly or through others."""
    known = latest = selling
    while not latest.is_empty():
        latest = items.successors(db, latest).select("location", sku="successor").join(known, on=KEYS, how="anti")
        known = pl.concat([known, latest])
    return known[len(selling) :]


def _survey(
    db: sa.Connection, calendar: Calendar, chosen: pl.DataFrame, ids: int = 0, since: date = date.min
) -> tuple[pl.DataFrame, Ints, Survey]:
    """An Outline's `series`, its `row_of` for `ids` or more, and its survey from `since` or the first covered date."""
    chosen = chosen.sort(KEYS).with_columns(place=pl.col("location").rle_id().cast(pl.Int64))
    locations = chosen.select("location", "place").unique()
    spans = series.spans(db).join(locations, on="location")
    first = last = 0
    if extent := series.extent(spans):
        begins, ends = extent
        first, last = int(calendar.number(min(max(begins, since), ends))), int(calendar.number(ends))
    if calendar.period == "day":
        spans = pl.concat([spans, _quiet_days(events.occurrences(db), locations)], how="diagonal")
    known = chosen["series"].fill_null(-1).to_numpy()
    row_of = np.full(max(known.max(initial=-1) + 1, ids) + 1, -1, np.int32)
    row_of[known[known >= 0]] = np.flatnonzero(known >= 0)
    return chosen, row_of, Survey(calendar, range(first, last + 1), len(locations), spans)


def _quiet_days(occurrences: pl.DataFrame, locations: pl.DataFrame) -> pl.DataFrame:
    """As a Survey's spans, the holidays and the events that are for whole locations."""
    everywhere = pl.DataFrame({"location": [None], "place": [-1]}, locations.schema)
    found = occurrences.filter(pl.col("category").is_null())
    found = found.join(pl.concat([locations, everywhere]), on="location", nulls_equal=True)
    grain = pl.when("is_holiday").then(pl.lit("holiday")).otherwise(pl.lit("event"))
    return found.select("place", grain=grain, since="date", through="end")
