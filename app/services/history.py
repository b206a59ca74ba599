"""The stored sales as the Panel that models learn from, loaded once for each state of the data."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel

from app.core.arrays import Bools, Dates, Ints
from app.core.coverage import RECENT, reach
from app.core.panel import Panel
from app.services import items, ledger, stockouts
from app.services.ledger import Ledger
from app.store import series
from app.store.paging import Page, Window, fetch_page
from app.store.series import KEYS
from app.store.tables.data import series as stored_series
from app.store.versions import cached_by, uploads_version, version

__all__ = ["History", "load", "search", "summary", "uploads_version", "version"]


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

    @cached_property
    def keys(self) -> pl.DataFrame:
        """`location` and `sku`, sorted, in the order of the panel's rows."""
        return self.ledger.series.select(KEYS)

    def rows(self, keys: pl.DataFrame) -> Ints:
        """The panel's row for each of `keys`, or -1 for a series with no history."""
        known = self.keys.with_row_index().filter(pl.col("sku").is_in(keys["sku"].implode()))
        found = keys.select(KEYS).join(known, on=KEYS, how="left", maintain_order="left")
        return found["index"].cast(pl.Int64).fill_null(-1).to_numpy()

    def before(self, day: date) -> "History":
        """Only the periods that ended before `day`."""
        periods = max(int(self.panel.calendar.number(day)) - self.panel.first, 0)
        if periods >= self.panel.periods:
            return self
        cut = self.panel.cut(periods)
        return replace(self, version=f"{self.version}@{periods}", panel=cut, inferred=self.inferred[:, :periods])

    @cached_property
    def ends(self) -> Dates:
        """(n,), the day after the last known period of each row's location, or NaT if it has none."""
        known = reach(self.ledger.known[:, : self.panel.periods])
        days = np.where(known > 0, self.panel.calendar.start(self.panel.first + known), np.datetime64("NaT", "D"))
        return days[self.panel.groups["location"]]

    @cached_property
    def gaps(self) -> pl.DataFrame:
        """`location`, `period` and `reason` of each period that is unknown, though an earlier one is known."""
        return self.ledger.gaps().filter(pl.col("period") < self.panel.calendar.start(self.panel.cutoff).item())

    @cached_property
    def flags(self) -> dict[str, Bools]:
        """What a planner should know about each row's data."""
        lately = self.gaps.filter(pl.col("period") >= self.panel.calendar.start(self.panel.cutoff - RECENT).item())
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
    book, (groups, links) = ledger.load(db), _relations(db)
    inferred = np.zeros(book.sales.shape, bool)
    inferred.ravel()[stockouts.infer(db, book)] = True
    panel = Panel(
        book.calendar, book.first, book.sales, (book.in_stock == 0) | inferred, groups, book.price, book.promo
    )
    inherited = np.zeros(len(panel), bool)
    inherited[[heir for heir, _ in links]] = True
    return History(version(db), _splice(panel, links), book, inferred, inherited)


@cached_by(uploads_version)
def _relations(db: sa.Connection) -> tuple[dict[str, Ints], list[tuple[int, int]]]:
    """The panel's groups, and the rows of each heir and its predecessor, the oldest link of a chain first."""
    keys = ledger.load(db).series.select(KEYS)
    codes = items.categories(db, keys).select(pl.all().rank("dense").cast(pl.Int32).fill_null(0) - 1)
    rows = keys.with_row_index()
    links = (
        items.successors(db, keys).join(rows, on=KEYS).select("location", before="index", sku="heir", replaces="sku")
    )
    links = links.join(rows, on=KEYS)
    links = links.sort(pl.col("sku").cast(pl.Enum(items.succession(links))))
    return {column.name: column.to_numpy() for column in codes}, links.select("index", "before").rows()


def _splice(panel: Panel, links: list[tuple[int, int]]) -> Panel:
    """Add each predecessor's sales to its heir's. While both sell, they share one demand."""
    if not links:
        return panel
    sales, stockout = panel.sales.copy(), panel.stockout.copy()
    price, promo = (None if values is None else values.copy() for values in (panel.price, panel.promo))
    for heir, predecessor in links:
        # Until the heir's first sale its own zeros and flags mean only that it was not yet on offer.
        launched = np.logical_or.accumulate(sales[heir] > 0)
        sales[heir] = np.where(launched, sales[heir] + np.nan_to_num(sales[predecessor]), sales[predecessor])
        stockout[heir] = np.where(launched, stockout[heir], stockout[predecessor])
        for values in (price, promo):
            if values is not None:
                past = values[:, : panel.periods]
                past[heir] = np.where(launched, past[heir], past[predecessor])
    return replace(panel, sales=sales, stockout=stockout, price=price, promo=promo)
