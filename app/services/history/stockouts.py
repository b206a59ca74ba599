"""Stockouts that the stock in order runs reveals, for an ERP that sends no `in_stock`.

Only the stock is stored. Flags are worked out from it on reading, so it does not matter whether a period's sales
or the order after it arrives first.
"""

from collections.abc import Iterable
from datetime import date, timedelta

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Ints
from app.services.history import ledger
from app.services.history.ledger import Ledger
from app.services.lookup import as_stored
from app.store import series, versions
from app.store.blocks import STOCK, Arrays
from app.store.series import KEYS

_DAY = timedelta(days=1)


def record(db: sa.Connection, order_date: date, stock: pl.DataFrame) -> None:
    """Keep the stock of an order run: `location`, `sku`, `on_hand` and `available`.

    `available` is all that can be sold in the period that begins on `order_date`, or null if that is not yet known.
    A later run for the same date corrects an earlier one. The data's version changes only if a flag does.
    """
    with versions.writing(db):
        book = ledger.load(db)
        calendar, period = book.calendar, book.calendar.number(order_date)
        sent = {"series": _ids(db, book, stock)} | {
            name: stock[name].to_numpy().astype(float) for name in STOCK.columns
        }
        # All the runs that bear on the same periods as this one.
        settled, through = order_date < calendar.first_day(book.cutoff), calendar.first_day(period + 1)
        through = min(through, calendar.last_day(book.cutoff - 1)) if settled else through
        runs = dict(STOCK.scan(db, sent["series"], calendar.first_day(period - 1), through))
        layers = [sent, runs[order_date]] if order_date in runs else [sent]
        _, winners = np.unique(np.concatenate([layer["series"] for layer in layers]), return_index=True)
        cells = {name: np.concatenate([layer[name] for layer in layers])[winners] for name in sent}
        STOCK.put(db, np.full(len(winners), order_date, "datetime64[D]"), cells)
        flipped = np.setxor1d(infer(book, runs.items()), infer(book, (runs | {order_date: cells}).items()))
        if len(flipped):
            versions.note_stockouts(db, flipped.tobytes(), settled=settled)


def _ids(db: sa.Connection, book: Ledger, stock: pl.DataFrame) -> Ints:
    """A series that has no sales yet gets an id too, because its sales may be on their way."""
    rows = book.lookup.rows(stock)
    if (rows >= 0).all() and not (ids := book.series["series"].gather(rows)).has_nulls():
        return ids.to_numpy()
    keys = as_stored(stock)
    return keys.join(series.register(db, keys.unique()), on=KEYS, maintain_order="left")["series"].to_numpy()


def infer(book: Ledger, runs: Iterable[tuple[date, Arrays]]) -> Ints:
    """Flat indices into (series, periods) of the known sales with no flag sent, where stock must have run out.

    It did if nothing was on hand the morning after, or if sales came to exactly what was available. Higher sales
    show that more arrived than the run knew of, and prove nothing.
    """
    periods = book.sales.shape[1]
    found = [np.empty(0, np.int64)]
    for day, cells in runs:
        rows = book.row_of.take(cells["series"], mode="clip").astype(np.int64)
        ended, begun = (int(book.calendar.number(when)) - book.first for when in (day - _DAY, day))
        if 0 <= ended < periods:
            found.append(rows[(rows >= 0) & (cells["on_hand"] <= 0)] * periods + ended)
        if ended < begun and 0 <= begun < periods and len(book.sales):
            used_up = np.isclose(book.sales[rows, begun], cells["available"], rtol=1e-6)
            found.append(rows[(rows >= 0) & used_up] * periods + begun)
    places = np.concatenate(found)
    return places[(book.in_stock.ravel()[places] < 0) & ~np.isnan(book.sales.ravel()[places])]
