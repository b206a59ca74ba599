"""Stockouts that the stock in order calls reveals, for an ERP that sends no `in_stock`.

Only the stock is stored. Flags are worked out from it on reading, so it does not matter whether a period's sales
or the order after it arrives first. `sent` is a call's own `reports`, which count before they are stored.
"""

from datetime import date

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Ints
from app.core.calendar import Calendar
from app.core.chunks import SERIES_PER_CHUNK, chunks
from app.core.history import censoring
from app.core.inventory.state import Stock, Terms
from app.services.history.ledger import Ledger
from app.store import stock
from app.store.blocks import STOCK
from app.store.series import KEYS

NO_REPORTS = pl.DataFrame(schema=stock.REPORT)
_KEEPS_DAYS, _KEEPS_PERIODS = 32, 3  # with a shelf life of both, expiry is seldom what empties a shelf


def reports(order_date: date, seen: pl.DataFrame) -> pl.DataFrame:
    """For `stock.append`, from a checked call's `location` and `sku`, with `on_hand` and `available`."""
    days = pl.Series("date", np.full(len(seen), order_date, "datetime64[D]"))
    return seen[KEYS].hstack([days, *(seen[name].cast(pl.Float64) for name in STOCK.columns)])


def of_lines(order_date: date, series: pl.DataFrame, terms: Terms, held: Stock, calendar: Calendar) -> pl.DataFrame:
    """The `reports` of a call's lines. Hand them to `with_orders` before they are stored.

    Goods that soon expire leave a shelf empty without any demand, so only their selling out counts. Where customers
    wait, no stock limits the sales.
    """
    perishes = terms.shelf_life < max(_KEEPS_PERIODS, _KEEPS_DAYS / calendar.days)
    available = held.on_hand + (held.due * (held.due_in < 1)).sum(axis=1)
    seen = {
        "on_hand": np.where(perishes | terms.backorders, np.inf, held.on_hand),
        "available": np.where(terms.backorders, np.nan, available),
    }
    found = reports(order_date, series[KEYS].hstack(pl.DataFrame(seen, nan_to_null=True)))
    return found.with_columns(arrives_at_once=terms.lead < 1)


def with_orders(sent: pl.DataFrame, quantity: pl.Series) -> pl.DataFrame:
    """Reports `of_lines`, in which an order that arrives within the period is available too."""
    return sent.with_columns(pl.col("available") + quantity * pl.col("arrives_at_once")).drop("arrives_at_once")


def settled(db: sa.Connection, book: Ledger, rows: Ints, sent: pl.DataFrame = NO_REPORTS) -> Ints:
    """Sorted flat indices into (series, periods): where these rows ran out, by reports from within the history."""
    rows, found = rows[book.unflagged[rows, 0]], [np.empty(0, np.int64)]
    if not len(rows):
        return np.empty(0, np.int64)
    dates = book.calendar.first_day(book.first), book.calendar.last_day(book.cutoff - 1)
    later = _later(db, book, rows, dates, sent)
    rows = rows[book.series["series"].gather(rows).arg_sort().to_numpy()]  # so that a part reads few blocks
    for part in chunks(len(rows), 2 * SERIES_PER_CHUNK):
        own = np.sort(rows[part])
        seen = _standing(db, book, own, dates, later)
        arrays = book.take(own)
        told = censoring.StockReports(
            np.searchsorted(own, seen["row"].to_numpy()), *(seen[name].to_numpy() for name in ("date", *STOCK.columns))
        )
        ran_out = censoring.infer_stockouts(book.calendar, book.first, arrays["sales"], arrays["in_stock"], told)
        at, periods = np.nonzero(ran_out)
        found.append(own[at] * book.periods + periods)
    return np.sort(np.concatenate(found))


def this_morning(db: sa.Connection, book: Ledger, rows: Ints, sent: pl.DataFrame = NO_REPORTS) -> Ints:
    """Those of the sorted `rows` whose last period ran out, as their shelf was empty the morning after the history."""
    rows, morning = rows[book.unflagged[rows, 1]], book.calendar.first_day(book.cutoff)
    if not len(rows):
        return np.empty(0, np.int64)
    told, empty = book.lookup.rows(sent), sent["on_hand"].to_numpy() <= 0
    for_morning = (sent["date"] == morning).to_numpy()
    emptied, untold = np.intersect1d(rows, told[for_morning & empty]), np.setdiff1d(rows, told[for_morning])
    if len(untold):
        dates = morning, morning
        seen = _standing(db, book, untold, dates, _later(db, book, untold, dates, NO_REPORTS))
        emptied = np.union1d(emptied, seen["row"].to_numpy()[seen["on_hand"].to_numpy() <= 0])
    return np.asarray(emptied)


def _later(db: sa.Connection, book: Ledger, rows: Ints, dates: tuple[date, date], sent: pl.DataFrame) -> pl.DataFrame:
    """The reports that win over those in blocks, oldest first, each with its `row`."""
    found = pl.concat([stock.unpacked(db, *dates, book.series[rows]), sent[list(stock.REPORT)]])
    return found.select("date", *STOCK.columns, row=book.lookup.rows(found))


def _standing(
    db: sa.Connection, book: Ledger, rows: Ints, dates: tuple[date, date], later: pl.DataFrame
) -> pl.DataFrame:
    """The last report for each of these rows and dates."""
    cells = STOCK.read(db, book.series["series"].gather(rows), *dates)
    packed = cells.select("date", *STOCK.columns, row=book.row_of.take(cells["series"].to_numpy(), mode="clip"))
    seen = pl.concat([packed.cast({"row": pl.Int64}), later])
    seen = seen.filter(np.isin(seen["row"].to_numpy(), rows))
    return seen.unique(["row", "date"], keep="last") if len(later) else seen
