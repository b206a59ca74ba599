"""The stored sales as the Panel that models learn from, loaded once for each state of the data."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel

from app.core.arrays import Bools, Dates, Ints
from app.core.history.coverage import RECENT, reach
from app.core.panel import Panel
from app.services.history import ledger, stockouts
from app.services.history.ledger import Ledger
from app.services.ingest import items
from app.store import series
from app.store.blocks import STOCK
from app.store.paging import Page, Window, fetch_page
from app.store.series import KEYS
from app.store.tables.data import series as stored_series
from app.store.versions import cached_by, settled_version, uploads_version, version

__all__ = ["History", "load", "search", "summary", "uploads_version", "version"]


class Link(NamedTuple):
    """The rows of a successor and its predecessor, and the column of the successor's first sale."""

    successor: int
    predecessor: int
    launch: int


class SeriesKey(BaseModel):
    location: str
    sku: str


@dataclass(frozen=True)
class History:
    """A Panel with the names of its rows. Its arrays are shared between requests: never write to them.

    version    names this state of the data, and this cut of it
    inferred   (n, T), the stockouts that came from order runs and not from a flag
    inherited  (n,), true where the sales include a predecessor's
    """

    version: str
    panel: Panel
    ledger: Ledger
    inferred: Bools
    inherited: Bools
    earlier: "History | None" = None

    @property
    def settled(self) -> "History":
        """This history without the stockouts that rest only on the stock of the morning after it.

        Today's order calls do not change it, so what is pooled across series can be worked out from it once.
        """
        return self.earlier or self

    @cached_property
    def keys(self) -> pl.DataFrame:
        """`location` and `sku`, sorted, in the order of the panel's rows."""
        return self.ledger.series.select(KEYS)

    def rows(self, keys: pl.DataFrame) -> Ints:
        """The panel's row for each of `keys`, or -1 for a series with no history."""
        return self.ledger.lookup.rows(keys)

    def before(self, day: date) -> "History":
        """Only the periods that ended before `day`."""
        periods = max(int(self.panel.calendar.number(day)) - self.panel.first, 0)
        if periods >= self.panel.periods:
            return self
        whole = self.settled
        cut, inferred = whole.panel.cut(periods), whole.inferred[:, :periods]
        return replace(whole, version=f"{whole.version}@{periods}", panel=cut, inferred=inferred)

    @cached_property
    def ends(self) -> Dates:
        """(n,), the day after the last known period of each row's location, or NaT if it has none."""
        known = reach(self.ledger.known[:, : self.panel.periods])
        days = np.where(known > 0, self.panel.calendar.start(self.panel.first + known), np.datetime64("NaT", "D"))
        return days[self.panel.groups["location"]]

    @cached_property
    def location_ends(self) -> dict[str, int]:
        """For each location that has a known period, the number of the period after its last."""
        firsts = self.keys["location"].is_first_distinct().to_numpy() & ~np.isnat(self.ends)
        numbers = self.panel.calendar.number(self.ends[firsts]).tolist()
        return dict(zip(self.keys["location"].filter(firsts), numbers, strict=True))

    @cached_property
    def gaps(self) -> pl.DataFrame:
        """`location`, `period` and `reason` of each period that is unknown, though an earlier one is known."""
        return self.ledger.gaps().filter(pl.col("period") < self.panel.calendar.first_day(self.panel.cutoff))

    @cached_property
    def flags(self) -> dict[str, Bools]:
        """What a planner should know about each row's data."""
        lately = self.gaps.filter(pl.col("period") >= self.panel.calendar.first_day(self.panel.cutoff - RECENT))
        missing = self.keys["location"].is_in(lately["location"].implode()).to_numpy()
        return {"missing_periods": missing, "inherited_history": self.inherited}


@dataclass(frozen=True)
class Summary:
    """How many series have sales, and the first and last dates that uploads covered."""

    series: int
    first: date | None
    last: date | None


@cached_by(uploads_version)
def summary(db: sa.Connection) -> Summary:
    """Reads no sales, so it is quick at any size."""
    selling = db.execute(sa.select(sa.func.count(stored_series.c.first_date))).scalar_one()
    return Summary(selling, *series.extent(series.spans(db)) or (None, None))


def search(db: sa.Connection, text: str, window: Window) -> Page[SeriesKey]:
    """The series with sales whose location or SKU holds `text`, in any letter case."""
    keys = [stored_series.c[name] for name in KEYS]
    matches = sa.or_(*(key.collate("default").icontains(text, autoescape=True) for key in keys))
    query = sa.select(*keys).where(stored_series.c.first_date.is_not(None), matches).order_by(*keys)
    return fetch_page(db, query, window, SeriesKey)


@cached_by(version, keep=2)
def load(db: sa.Connection) -> History:
    """All complete periods, up to the last one of any location."""
    settled = _settled(db)
    morning = settled.panel.calendar.first_day(settled.panel.cutoff)
    latest = stockouts.infer(settled.ledger, STOCK.scan(db, since=morning, through=morning))
    if settled.inferred.ravel()[latest].all():
        return replace(settled, version=version(db), earlier=settled)
    return replace(_with_stockouts(db, version(db), settled.inferred.copy(), latest), earlier=settled)


@cached_by(settled_version, keep=2)
def _settled(db: sa.Connection) -> History:
    book = ledger.load(db)
    places = stockouts.infer(book, STOCK.scan(db, through=book.calendar.last_day(book.cutoff - 1)))
    return _with_stockouts(db, settled_version(db), np.zeros(book.sales.shape, bool), places)


def _with_stockouts(db: sa.Connection, token: str, inferred: Bools, places: Ints) -> History:
    """The history in which stock ran out where a flag says so, where `inferred` does, and at these flat places."""
    panel, links = _uploaded(db)
    inferred.ravel()[places] = True
    stockout, inherited = panel.stockout | inferred, np.zeros(len(panel), bool)
    for successor, predecessor, launch in links:
        stockout[successor, :launch], inherited[successor] = stockout[predecessor, :launch], True
    return History(token, replace(panel, stockout=stockout), ledger.load(db), inferred, inherited)


@cached_by(uploads_version)
def _uploaded(db: sa.Connection) -> tuple[Panel, list[Link]]:
    """The panel by uploads alone. A successor has its predecessor's sales: while both sell they share a demand."""
    book = ledger.load(db)
    keys = book.series.select(KEYS)
    codes = items.categories(db, keys).select(pl.all().rank("dense").cast(pl.Int32).fill_null(0) - 1)
    pairs = _successions(db, keys)
    sales = book.sales.copy() if pairs else book.sales
    price, promo = (values.copy() if pairs and values is not None else values for values in (book.price, book.promo))
    links = []
    for successor, predecessor in pairs:
        # Until the successor's first sale, its own zeros and flags mean only that it was not yet on offer.
        launch = int(np.append(sales[successor] > 0, True).argmax())
        sales[successor, launch:] += np.nan_to_num(sales[predecessor, launch:])
        for values in (sales, price, promo):
            if values is not None:
                values[successor, :launch] = values[predecessor, :launch]
        links.append(Link(successor, predecessor, launch))
    groups = {column.name: column.to_numpy() for column in codes}
    return Panel(book.calendar, book.first, sales, book.in_stock == 0, groups, price, promo), links


def _successions(db: sa.Connection, keys: pl.DataFrame) -> list[tuple[int, int]]:
    """The rows of each successor and its predecessor, the oldest link of a chain first."""
    rows = keys.with_row_index()
    links = items.successors(db, keys).join(rows, on=KEYS)
    links = links.select("location", before="index", sku="successor", replaces="sku").join(rows, on=KEYS)
    return links.sort(pl.col("sku").cast(pl.Enum(items.succession(links)))).select("index", "before").rows()
