"""The stock that order calls reported, by series and date.

A call only appends rows to `stock_reports`, so it waits for nobody. `compact` later packs them into blocks. Of two
reports for one series and date, the later one stands.
"""

from datetime import date

import polars as pl
import sqlalchemy as sa

from app.settings import get_settings
from app.store import series, versions
from app.store.blocks import STOCK, in_parts, was
from app.store.frames import Schema, copy_frame, may_be_among, read_frame
from app.store.series import KEYS
from app.store.tables.data import stock_reports

REPORT: Schema = {**dict.fromkeys(KEYS, pl.String), "date": pl.Date, **dict.fromkeys(STOCK.columns, pl.Float64)}

_REPORTS = sa.select(*stock_reports.c[tuple(REPORT)]).order_by(stock_reports.c.id)
_STATE = sa.select(sa.func.count(), sa.func.max(stock_reports.c.id)).where(stock_reports.c.date < sa.bindparam("day"))


def append(db: sa.Connection, reports: pl.DataFrame) -> None:
    """`reports` has the columns of REPORT."""
    copy_frame(db, stock_reports, reports)


def unpacked(db: sa.Connection, since: date, through: date, keys: pl.DataFrame) -> pl.DataFrame:
    """The reports that are not in blocks yet, oldest first: those of `keys`, and perhaps others."""
    wanted = stock_reports.c.date.between(since, through), may_be_among(stock_reports.c.sku, keys)
    return read_frame(db, _REPORTS.where(*wanted), REPORT)


def version(db: sa.Connection, before: date) -> str:
    """Changes with any report for an earlier date, in whatever order calls commit."""
    return f"{versions.token(db, 'stock')} {db.execute(_STATE, {'day': before}).one()}"


def forget(db: sa.Connection, ids: pl.Series, location: str | None, sku: str | None) -> None:
    """Delete all the stock of the series with these ids, which `location` and `sku` chose. Needs the writer's lock."""
    STOCK.revise(db, ids, date.min, date.max, list(STOCK.columns))
    named = {name: value for name, value in (("location", location), ("sku", sku)) if value is not None}
    db.execute(stock_reports.delete().filter_by(**named))
    versions.renew(db, "stock")


def compact(db: sa.Connection) -> None:
    """Pack the reports of the earliest date, once sales have caught up with it. Gives way to an upload."""
    day, extent = db.scalar(sa.select(sa.func.min(stock_reports.c.date))), series.extent(series.spans(db))
    if day is None or extent is None or day > extent[1] or not versions.try_writing(db):
        return
    taken = stock_reports.delete().filter_by(date=day).returning(stock_reports).cte()
    reports = read_frame(db, sa.select(*taken.c[tuple(REPORT)]).order_by(taken.c.id), REPORT).unique(KEYS, keep="last")
    # A series with no sales gets an id too, because its sales may be on their way, unless there is no room for it.
    has_room = series.count(db) + len(reports) <= get_settings().max_series
    ids = series.register(db, reports.select(KEYS)) if has_room else series.find(db)
    for part in in_parts(reports.join(ids.select(*KEYS, "series"), on=KEYS).drop(KEYS)):
        cells, sent = STOCK.beside(db, part, day, day), pl.col("on_hand").is_not_null()
        STOCK.save(db, cells.with_columns(pl.when(sent).then(name).otherwise(was(name)) for name in STOCK.columns))
    versions.renew(db, "stock")
