"""Stockouts that the stock in order calls reveals, for an ERP that sends no `in_stock`.

Only the stock is stored. Flags are worked out from it on reading, so it does not matter whether a period's sales
or the order after it arrives first. `sent` is a call's own `reports`, which count before they are stored.
"""

from collections.abc import Callable, Hashable
from datetime import date
from functools import partial

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Ints
from app.core.calendar import Calendar
from app.core.chunks import chunks
from app.core.history import censoring
from app.core.inventory.state import Stock, Terms
from app.services.history.ledger import Ledger
from app.store import stock
from app.store.blocks import STOCK, Fingerprints
from app.store.cache import LatestRound
from app.store.series import KEYS
from app.store.tables.data import stock_reports

NO_REPORTS = pl.DataFrame(schema=stock.REPORT)
_KEEPS_DAYS, _KEEPS_PERIODS = 32, 3  # with a shelf life of both, expiry is seldom what empties a shelf
_WINDOW = 8  # periods
_CELLS = 1_000_000  # that are held at once

Cells = Ints
"""(2, some): a series and a period in each column."""
_SETTLED: LatestRound[Cells] = LatestRound()


def reports(order_date: date, seen: pl.DataFrame) -> pl.DataFrame:
    """For `stock.append`, from a checked call's `location` and `sku`, with `on_hand` and `available`."""
    days = pl.Series("date", np.full(len(seen), order_date, "datetime64[D]"))
    return seen[KEYS].hstack([days, *(seen[name].cast(pl.Float64) for name in STOCK.columns)])


def of_lines(order_date: date, series: pl.DataFrame, terms: Terms, held: Stock, calendar: Calendar) -> pl.DataFrame:
    """The `reports` of a call's lines. Hand them to `with_orders` before they are stored.

    Goods that soon expire leave a shelf empty without any demand, so only their selling out counts. Where customers
    wait, no stock limits the sales. An order that arrives within its own period is counted only where the next
    morning's shelf cannot tell, and no later order could arrive too.
    """
    perishes = terms.shelf_life < max(_KEEPS_PERIODS, _KEEPS_DAYS / calendar.days)
    available = held.on_hand + (held.due * (held.due_in < 1)).sum(axis=1)
    at_once = terms.lead < 1
    is_unknown = terms.backorders | (at_once & ~(perishes & (terms.lead + terms.cycle >= 1)))
    seen = {
        "on_hand": np.where(perishes | terms.backorders, np.inf, held.on_hand),
        "available": np.where(is_unknown, np.nan, available),
    }
    found = reports(order_date, series[KEYS].hstack(pl.DataFrame(seen, nan_to_null=True)))
    return found.hstack([pl.Series("arrives_at_once", at_once)])


def with_orders(sent: pl.DataFrame, quantity: pl.Series) -> pl.DataFrame:
    """Reports `of_lines`, in which an order that arrives within the period is available too."""
    available = sent["available"] + pl.Series(quantity.to_numpy() * sent["arrives_at_once"].to_numpy())
    return pl.DataFrame([available if name == "available" else sent[name] for name in stock.REPORT])


def settled(db: sa.Connection, book: Ledger) -> Ints:
    """Sorted flat indices into (series, periods): where stock ran out, by the reports from within the history.

    They are worked out for a few periods' reports at a time, and again only where those or the sales have changed.
    """
    calendar, tables = book.calendar, [Fingerprints.of(db, table) for table in (STOCK.table, stock_reports)]
    dated = np.unique(calendar.number(np.concatenate([table.dates for table in tables])))
    work: dict[Hashable, Callable[[], Cells]] = {}
    for start in (np.unique(dated[(dated >= book.first) & (dated < book.cutoff)] // _WINDOW) * _WINDOW).tolist():
        columns = _reaching_back(book, start - book.first, min(start + _WINDOW, book.cutoff) - book.first)
        since, until = calendar.start(book.first + np.array([columns.start, columns.stop]))
        key = book.fingerprint(columns), *(table.between(since, until) for table in tables)
        work[key] = partial(_by_id, db, book, columns)
    ids, periods = np.hstack([np.empty((2, 0), np.int32), *_SETTLED.results(work)])
    return _distinct(book.row_of[ids].astype(np.int64) * book.periods + (periods - book.first))


def among(db: sa.Connection, book: Ledger, rows: Ints, sent: pl.DataFrame) -> Ints:
    """`settled` for some rows, with a call's reports."""
    found, columns = _infer(db, book, rows, range(book.periods), sent)
    return np.sort(found * book.periods + columns)


def this_morning(db: sa.Connection, book: Ledger, rows: Ints, sent: pl.DataFrame = NO_REPORTS) -> Ints:
    """Flat indices of where these sorted rows ran out, as their shelf was empty the morning after the history."""
    rows, morning = rows[book.last_is_unflagged[rows]], book.calendar.first_day(book.cutoff)
    if not len(rows):
        return np.empty(0, np.int64)
    told, empty = book.lookup.rows(sent), sent["on_hand"].to_numpy() <= 0
    for_morning = (sent["date"] == morning).to_numpy()
    emptied, untold = np.intersect1d(rows, told[for_morning & empty]), np.setdiff1d(rows, told[for_morning])
    if len(untold):
        dates = morning, morning
        seen = _standing(db, book, untold, dates, _later(db, book, untold, dates, NO_REPORTS))
        emptied = np.union1d(emptied, seen["row"].to_numpy()[seen["on_hand"].to_numpy() <= 0])
    found, columns = emptied.astype(np.int64), np.full(len(emptied), book.periods - 1)
    if book.calendar.period == "day":
        # Only a shelf that sold nothing yesterday may have been empty for longer.
        sales, _ = book.sales(emptied, range(book.periods - 1, book.periods))
        span = _reaching_back(book, book.periods, book.periods)
        longer = _infer(db, book, emptied[sales[:, 0] == 0], span, sent, morning)
        found, columns = np.hstack([[found, columns], longer])
    return _distinct(found * book.periods + columns)


def _reaching_back(book: Ledger, start: int, stop: int) -> range:
    """The columns that reports from within these can speak of."""
    return range(max(start - 1 - censoring.DAYS_BACK * (book.calendar.period == "day"), 0), stop)


def _distinct(places: Ints) -> Ints:
    return pl.Series(places).sort().unique(maintain_order=True).to_numpy()


def _by_id(db: sa.Connection, book: Ledger, columns: range) -> Cells:
    """In series ids and the calendar's numbers, which outlast a ledger."""
    rows, found = _infer(db, book, np.flatnonzero(book.ids >= 0), columns, NO_REPORTS)
    return np.array([book.ids[rows], book.first + found], np.int32)


def _infer(
    db: sa.Connection, book: Ledger, rows: Ints, columns: range, sent: pl.DataFrame, through: date | None = None
) -> Cells:
    """The rows and columns of the stockouts that reports from within these columns show, or up to `through`."""
    calendar, first, found = book.calendar, book.first + columns.start, [np.empty((2, 0), np.int64)]
    dates, later = (calendar.first_day(first), through or calendar.last_day(book.first + columns.stop - 1)), None
    rows = rows[np.argsort(book.ids[rows])]  # so that a part reads few blocks
    for part in chunks(len(rows), max(_CELLS // max(len(columns), 1), 1)):
        own = np.sort(rows[part])
        sales, in_stock = book.sales(own, columns)
        if not censoring.unflagged(sales, in_stock).any():
            continue
        later = _later(db, book, rows, dates, sent) if later is None else later
        seen = _standing(db, book, own, dates, later)
        told = censoring.StockReports(
            np.searchsorted(own, seen["row"].to_numpy()), *(seen[name].to_numpy() for name in ("date", *STOCK.columns))
        )
        at, periods = np.nonzero(censoring.infer_stockouts(calendar, first, sales, in_stock, told))
        found.append(np.array([own[at], columns.start + periods]))
    return np.hstack(found)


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
