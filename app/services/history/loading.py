"""The stored sales as models learn from them, read a chunk of series at a time."""

import hashlib
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel

from app.core.arrays import Bools, Dates, Ints, Rows
from app.core.calendar import Calendar
from app.core.history import supersession
from app.core.history.coverage import RECENT, reach
from app.core.panel import Panel
from app.services.history import ledger, stockouts
from app.services.history.ledger import Ledger
from app.services.ingest import items
from app.store import series, stock
from app.store.paging import Page, Window, fetch_page
from app.store.series import KEYS
from app.store.versions import cached_by, snapshot, uploads_version

STALE_AFTER = {"day": 14, "week": 2, "month": 2}
"""Periods from the end of a location's history to the last day on which it is ordered for."""


class SeriesKey(BaseModel):
    location: str
    sku: str


@dataclass(frozen=True)
class History:
    """A PanelSource with the names of its rows. It is shared between requests, and needs no connection.

    uploads       the version of the uploads that it was made from
    categories    `items.categories` for each row, and `groups` their codes
    predecessors  (n,) the row whose sales each row inherits, or -1
    stockouts     sorted flat indices into the ledger's (n, T): those that came from order calls and not from a flag
    """

    uploads: str
    ledger: Ledger
    periods: int
    categories: pl.DataFrame
    groups: dict[str, Ints]
    predecessors: Ints
    stockouts: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    earlier: "History | None" = None

    def __len__(self) -> int:
        return len(self.predecessors)

    @property
    def calendar(self) -> Calendar:
        return self.ledger.calendar

    @property
    def first(self) -> int:
        return self.ledger.first

    @property
    def cutoff(self) -> int:
        return self.first + self.periods

    @cached_property
    def version(self) -> str:
        """Follows from the content, so a dry run and the real one after it share their forecast."""
        return f"{self.uploads}.{hashlib.sha256(self.stockouts.tobytes()).hexdigest()[:16]}@{self.periods}"

    @property
    def settled(self) -> "History":
        """This history without the stockouts that rest only on the stock of the morning after it.

        Today's order calls do not change it, so what is pooled across series can be worked out from it once.
        """
        return self if self.earlier is None else self.earlier

    def take(self, rows: Rows) -> Panel:
        wanted = self._numbers[rows]
        if (self.predecessors[wanted] < 0).all():
            return self._own(wanted).cut(self.periods)
        related = supersession.lineage(self.predecessors, wanted)
        panel, older = self._own(related), self.predecessors[related]
        supersession.inherit(panel, np.where(older < 0, -1, np.searchsorted(related, older)))
        return panel.take(np.searchsorted(related, wanted)).cut(self.periods)

    def inferred(self, rows: Ints) -> Bools:
        """(rows, T), the rows' own `stockouts`."""
        periods = self.ledger.periods
        starts, stops = (np.searchsorted(self.stockouts, (rows + step) * np.int64(periods)) for step in (0, 1))
        counts, found = stops - starts, np.zeros((len(rows), periods), bool)
        places = self.stockouts[np.arange(counts.sum()) + (stops - counts.cumsum()).repeat(counts)]
        found[np.arange(len(rows)).repeat(counts), places % max(periods, 1)] = True
        return found

    @cached_property
    def _numbers(self) -> Ints:
        return np.arange(len(self))

    def _own(self, rows: Ints) -> Panel:
        arrays, groups = self.ledger.take(rows), {name: codes[rows] for name, codes in self.groups.items()}
        stockout = (arrays["in_stock"] == 0) | self.inferred(rows)
        price, promo = arrays.get("price"), arrays.get("promo")
        return Panel(self.calendar, self.first, arrays["sales"], stockout, groups, price, promo, arrays["in_stock"] < 0)

    @cached_property
    def keys(self) -> pl.DataFrame:
        """`location` and `sku`, sorted, in the order of the rows."""
        return self.ledger.series.select(KEYS)

    def rows(self, keys: pl.DataFrame) -> Ints:
        """The row for each of `keys`, or -1 for a series with no history."""
        return self.ledger.lookup.rows(keys)

    def before(self, day: date) -> "History":
        """Only the periods that ended before `day`."""
        periods = max(int(self.calendar.number(day)) - self.first, 0)
        return self if periods >= self.periods else replace(self.settled, periods=periods)

    @cached_property
    def ends(self) -> Dates:
        """(n,), the day after the last known period of each row's location, or NaT if it has none."""
        known = reach(self.ledger.known[:, : self.periods])
        days = np.where(known > 0, self.calendar.start(self.first + known), np.datetime64("NaT", "D"))
        return days[self.groups["location"]]

    @cached_property
    def location_ends(self) -> dict[str, int]:
        """For each location that has a known period, the number of the period after its last."""
        firsts = self.keys["location"].is_first_distinct().to_numpy() & ~np.isnat(self.ends)
        numbers = self.calendar.number(self.ends[firsts]).tolist()
        return dict(zip(self.keys["location"].filter(firsts), numbers, strict=True))

    @cached_property
    def gaps(self) -> pl.DataFrame:
        """`location`, `period` and `reason` of each period that is unknown, though an earlier one is known."""
        return self.ledger.gaps().filter(pl.col("period") < self.calendar.first_day(self.cutoff))

    @cached_property
    def flags(self) -> dict[str, Bools]:
        """What a planner should know about each row's data."""
        lately = self.gaps.filter(pl.col("period") >= self.calendar.first_day(self.cutoff - RECENT))
        missing = self.keys["location"].is_in(lately["location"].implode()).to_numpy()
        return {"missing_periods": missing, "inherited_history": self.predecessors >= 0}


@dataclass(frozen=True)
class Summary:
    """How many series have sales, and the first and last dates that uploads covered."""

    series: int
    first: date | None
    last: date | None


@cached_by(uploads_version)
def summary(db: sa.Connection) -> Summary:
    """Reads no sales, so it is quick at any size."""
    return Summary(series.count_selling(db), *series.extent(series.spans(db)) or (None, None))


def search(db: sa.Connection, text: str, window: Window) -> Page[SeriesKey]:
    """The series with sales whose location or SKU holds `text`, in any letter case."""
    return fetch_page(db, series.matching(text), window, SeriesKey)


def load(db: sa.Connection) -> History:
    """All complete periods, up to the last one of any location, with every stockout that is known."""
    with snapshot(db) as frozen:
        past = settled(frozen)
        return with_this_morning(frozen, past, np.arange(len(past)))


def _settled_version(db: sa.Connection) -> str:
    book = ledger.load(db)
    return f"{uploads_version(db)} {stock.version(db, book.calendar.first_day(book.cutoff))}"


@cached_by(_settled_version)
def settled(db: sa.Connection) -> History:
    """`load(db).settled`, in a time that does not grow with the catalogue once it is cached."""
    past = _uploaded(db)
    return replace(past, stockouts=stockouts.settled(db, past.ledger, np.arange(len(past))))


def with_this_morning(
    db: sa.Connection, past: History, rows: Ints, sent: pl.DataFrame = stockouts.NO_REPORTS
) -> History:
    """A settled history, with what the stock of the morning after it says of these rows and their predecessors."""
    book = past.ledger
    if past.periods < book.periods:
        return past
    emptied = stockouts.this_morning(db, book, supersession.lineage(past.predecessors, rows), sent)
    if not len(emptied := emptied[~past.inferred(emptied)[:, -1:].any(axis=1)]):
        return past
    places = (emptied + 1) * book.periods - 1
    merged = np.insert(past.stockouts, np.searchsorted(past.stockouts, places), places)
    return replace(past, stockouts=merged, earlier=past)


def with_reports(db: sa.Connection, past: History, day: date, sent: pl.DataFrame) -> History:
    """A settled history, as it will be once a call's `stockouts.reports` for `day` are stored."""
    if past.calendar.number(day) >= past.cutoff or not past.periods:
        return past
    rows = np.setdiff1d(past.rows(sent), -1)
    others = past.stockouts[~np.isin(past.stockouts // past.periods, rows)]
    return replace(past, stockouts=np.union1d(others, stockouts.settled(db, past.ledger, rows, sent)))


@cached_by(uploads_version)
def _uploaded(db: sa.Connection) -> History:
    book = ledger.load(db)
    keys = book.series.select(KEYS)
    categories, links = items.categories(db, keys), items.successors(db, keys)
    codes = categories.select(pl.all().rank("dense").cast(pl.Int32).fill_null(0) - 1)
    predecessors = np.full(len(keys), -1)
    predecessors[book.lookup.rows(links.select("location", sku="successor"))] = book.lookup.rows(links)
    groups = {column.name: column.to_numpy() for column in codes}
    return History(uploads_version(db), book, book.periods, categories, groups, predecessors)
