"""Stockouts that the stock in order runs reveals, for an ERP that sends no `in_stock`.

Only the stock is stored. Flags are worked out from it on reading, so it does not matter whether a period's sales
or the order after it arrives first.
"""

from datetime import date, timedelta

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Ints
from app.services import ledger
from app.services.ledger import Ledger
from app.services.receipts import as_stored
from app.store import series, versions
from app.store.blocks import STOCK, was
from app.store.series import KEYS

_DAY = timedelta(days=1)


def record(db: sa.Connection, order_date: date, stock: pl.DataFrame) -> None:
    """Keep the stock of an order run: `location`, `sku`, `on_hand` and `available`.

    `available` is all that can be sold in the period that begins on `order_date`, or null if that is not yet known.
    A later run for the same date corrects an earlier one. The data's version changes only if a flag does.
    """
    stock = as_stored(stock).hstack(stock.select(pl.col(*STOCK.columns).cast(pl.Float64))).unique(KEYS, keep="first")
    with versions.writing(db):
        ids = series.register(db, stock.select(KEYS))["series"]
        cells = STOCK.beside(db, stock.drop(KEYS).with_columns(ids, date=order_date, sent=True), order_date, order_date)
        cells = cells.with_columns(pl.when("sent").then(name).otherwise(was(name)) for name in STOCK.columns)
        book = ledger.load(db)
        calendar, period = book.calendar, book.calendar.number(order_date)
        settled = order_date < calendar.first_day(book.cutoff)
        # All the runs that bear on the same periods as this one.
        since, through = calendar.first_day(period - 1), calendar.first_day(period + 1)
        through = min(through, calendar.last_day(book.cutoff - 1)) if settled else through
        before = infer(db, book, ids, since, through)
        if STOCK.save(db, cells) and len(flipped := np.setxor1d(before, infer(db, book, ids, since, through))):
            versions.note_stockouts(db, flipped.tobytes(), settled=settled)


def infer(
    db: sa.Connection, book: Ledger, ids: pl.Series | None = None, since: date = date.min, through: date = date.max
) -> Ints:
    """Flat indices into (series, periods) of the known sales with no flag sent, where stock must have run out.

    It did if nothing was on hand the morning after, or if sales came to exactly what was available. Higher sales
    show that more arrived than the run knew of, and prove nothing.
    """
    periods = book.sales.shape[1]
    found = [np.empty(0, np.int64)]
    for day, cells in STOCK.scan(db, ids, since, through):
        rows = book.row_of.take(cells["series"], mode="clip").astype(np.int64)
        ended, begun = (int(book.calendar.number(when)) - book.first for when in (day - _DAY, day))
        if 0 <= ended < periods:
            found.append(rows[(rows >= 0) & (cells["on_hand"] <= 0)] * periods + ended)
        if ended < begun and 0 <= begun < periods and len(book.sales):
            used_up = np.isclose(book.sales[rows, begun], cells["available"], rtol=1e-6)
            found.append(rows[(rows >= 0) & used_up] * periods + begun)
    places = np.concatenate(found)
    return places[(book.in_stock.ravel()[places] < 0) & ~np.isnan(book.sales.ravel()[places])]
