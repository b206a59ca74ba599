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
from app.core.events import Events
from app.core.history import supersession
from app.core.history.coverage import RECENT, reach
from app.core.panel import Panel
from app.services import preferences
from app.services.history import events, ledger, stockouts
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
    backorders    (n,) true where customers wait, so that no stockout hides demand
    stockouts     sorted flat indices into the ledger's (n, T): those that came from order calls and not from a flag
    """

    uploads: str
    ledger: Ledger
    periods: int
    categories: pl.DataFrame
    groups: dict[str, Ints]
    predecessors: Ints
    backorders: Bools
    events: Events | None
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
        periods, (starts, stops) = self.ledger.periods, self._stockouts_of(rows)
        counts, found = stops - starts, np.zeros((len(rows), periods), bool)
        places = self.stockouts[np.arange(counts.sum()) + (stops - counts.cumsum()).repeat(counts)]
        found[np.arange(len(rows)).repeat(counts), places % max(periods, 1)] = True
        return found

    def stockout_counts(self, rows: Ints) -> Ints:
        starts, stops = self._stockouts_of(rows)
        return stops - starts

    def _stockouts_of(self, rows: Ints) -> list[Ints]:
        """Where each row's start and stop."""
        return [np.searchsorted(self.stockouts, (rows + step) * np.int64(self.ledger.periods)) for step in (0, 1)]

    @cached_property
    def _numbers(self) -> Ints:
        return np.arange(len(self))

    def _own(self, rows: Ints) -> Panel:
        sales, in_stock = self.ledger.sales(rows, range(self.ledger.periods))
        stockout, unflagged, waiting = (in_stock == 0) | self.inferred(rows), in_stock < 0, self.backorders[rows]
        stockout[waiting] = unflagged[waiting] = False
        groups, offers = {name: codes[rows] for name, codes in self.groups.items()}, self.ledger.offers(rows)
        panel = Panel(self.calendar, self.first, sales, stockout, groups, offers.get("price"), offers.get("promo"))
        return replace(panel, unflagged=unflagged, events=self.events and self.events.take(rows))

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
    return f"{ledger.version(db)} {stock.version(db, book.calendar.first_day(book.cutoff))}"


@cached_by(_settled_version)
def settled(db: sa.Connection) -> History:
    """`load(db).settled`, in a time that does not grow with the catalogue once it is cached."""
    past = _uploaded(db)
    return replace(past, stockouts=_of_lost_sales(past, stockouts.settled(db, past.ledger)))


def with_this_morning(
    db: sa.Connection, past: History, rows: Ints, sent: pl.DataFrame = stockouts.NO_REPORTS
) -> History:
    """A settled history, with what the stock of the morning after it says of these rows and their predecessors."""
    book = past.ledger
    if past.periods < book.periods:
        return past
    places = _of_lost_sales(past, stockouts.this_morning(db, book, supersession.lineage(past.predecessors, rows), sent))
    at = np.searchsorted(past.stockouts, places)
    if not (new := at == np.searchsorted(past.stockouts, places, "right")).any():
        return past
    return replace(past, stockouts=np.insert(past.stockouts, at[new], places[new]), earlier=past)


def with_reports(db: sa.Connection, past: History, day: date, sent: pl.DataFrame) -> History:
    """A settled history, as it will be once a call's `stockouts.reports` for `day` are stored."""
    if past.calendar.number(day) >= past.cutoff or not past.periods:
        return past
    rows = np.setdiff1d(past.rows(sent), -1)
    others = past.stockouts[~np.isin(past.stockouts // past.periods, rows)]
    return replace(
        past, stockouts=np.union1d(others, _of_lost_sales(past, stockouts.among(db, past.ledger, rows, sent)))
    )


def _of_lost_sales(past: History, places: Ints) -> Ints:
    return places[~past.backorders[places // max(past.ledger.periods, 1)]]


@cached_by(ledger.version)
def _uploaded(db: sa.Connection) -> History:
    book = ledger.load(db)
    keys = book.series.select(KEYS)
    categories, links = items.categories(db, keys), items.successors(db, keys)
    codes = categories.select(pl.all().rank("dense").cast(pl.Int32).fill_null(0) - 1)
    predecessors = np.full(len(keys), -1)
    predecessors[book.lookup.rows(links.select("location", sku="successor"))] = book.lookup.rows(links)
    groups = {column.name: column.to_numpy() for column in codes}
    unmet = items.resolve(items.stored(db).select(*KEYS, "unmet_demand"), keys)["unmet_demand"]
    backorders = (unmet.fill_null(preferences.load(db).unmet_demand) == "backorder").to_numpy()
    return History(
        uploads_version(db),
        book,
        book.periods,
        categories,
        groups,
        predecessors,
        backorders,
        events.of_series(db, categories),
    )
