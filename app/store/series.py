"""The ids of series, and the dates that uploads have covered at each location."""

from datetime import date, timedelta
from typing import Any

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, insert

from app.errors import TooLarge
from app.settings import get_settings
from app.store.frames import Schema, copy_frame, read_frame, unnest
from app.store.tables.data import coverage, series
from app.store.versions import cached_by, uploads_version

KEYS = ["location", "sku"]
SERIES: Schema = {"series": pl.Int32, "location": pl.String, "sku": pl.String, "first_date": pl.Date}
SPANS: Schema = {"location": pl.String, "grain": pl.String, "whole": pl.Boolean} | dict.fromkeys(
    ("since", "through", "last_date"), pl.Date
)
_SHORT_LIST = 1000


def find(db: sa.Connection, locations: list[str] | None = None, skus: list[str] | None = None) -> pl.DataFrame:
    """The `SERIES` columns of the stored series at these locations and with these SKUs. None means any."""
    query = sa.select(series)
    for column, wanted in ((series.c.location, locations), (series.c.sku, skus)):
        if wanted is not None:
            query = query.where(column == sa.any_(sa.literal(wanted, ARRAY(sa.Text))))
    return read_frame(db, query, SERIES)


def by_id(db: sa.Connection, ids: pl.Series) -> pl.DataFrame:
    wanted = sa.literal(ids.unique().to_list(), ARRAY(sa.Integer))
    return read_frame(db, sa.select(series).where(series.c.id == sa.any_(wanted)), SERIES)


@cached_by(uploads_version)
def selling(db: sa.Connection) -> pl.DataFrame:
    """The series that have sales, by location and SKU."""
    return find(db).drop_nulls("first_date").sort(KEYS)


def display_names(db: sa.Connection) -> tuple[str, ...]:
    """The SKUs that have sales under a name such as `[CODE] Name`, and none under that code."""
    skus = sa.select(series.c.sku).where(series.c.first_date.is_not(None))
    if not (names := db.scalars(skus.where(series.c.sku.like("[%] %")).distinct()).all()):
        return ()
    plain = set(db.scalars(skus.distinct()))
    return tuple(name for name in names if name[1:].partition("]")[0] not in plain)


def count_selling(db: sa.Connection) -> int:
    return db.execute(sa.select(sa.func.count(series.c.first_date))).scalar_one()


def days_lived(db: sa.Connection, through: date) -> int:
    """From each series' first sale to that day, added up."""
    return db.scalar(sa.select(sa.func.sum(sa.literal(through) - series.c.first_date + 1, type_=sa.BigInteger))) or 0


def matching(text: str) -> sa.Select[*tuple[Any, ...]]:
    """The keys, in order, of the series with sales whose location or SKU holds `text`, in any letter case."""
    keys = [series.c[name] for name in KEYS]
    matches = sa.or_(*(key.collate("default").icontains(text, autoescape=True) for key in keys))
    return sa.select(*keys).where(series.c.first_date.is_not(None), matches).order_by(*keys)


def count(db: sa.Connection) -> int:
    """Ids run from 0, and are never given up."""
    return db.scalar(sa.select(sa.func.max(series.c.id) + 1)) or 0


def register(db: sa.Connection, keys: pl.DataFrame) -> pl.DataFrame:
    """`keys`, in its order, with each series' id, its stored `first_date` and whether it `is_new`.

    Needs the writer's lock. A new series is stored with its `starts`, if `keys` has that column.
    """
    locations, skus = (keys[name].unique() for name in KEYS)
    known = find(db, locations.to_list(), skus.to_list() if len(skus) <= _SHORT_LIST else None)
    keys = keys.join(known, on=KEYS, how="left", maintain_order="left").with_columns(is_new=pl.col("series").is_null())
    if not keys["series"].has_nulls():
        return keys
    stored = count(db)
    # In order, so that a location's series share blocks.
    new = keys.filter("is_new").sort(KEYS).with_row_index("id", stored)
    if stored + len(new) > (limit := get_settings().max_series):
        remedy = "Check that the location and SKU columns are the right ones, or raise RESTOCK_MAX_SERIES."
        raise TooLarge(f"That would make more than {limit:,} series.", remedy)
    copy_frame(db, series, new.select("id", *KEYS, first_date="starts" if "starts" in new else None))
    return keys.update(new.select(*KEYS, series=pl.col("id").cast(pl.Int32)), on=KEYS)


def set_first_dates(db: sa.Connection, dates: pl.DataFrame) -> None:
    """`dates` has `series` and `first_date`."""
    if not dates.is_empty():
        new = unnest(dates.select("first_date", id="series"), series)
        db.execute(sa.update(series).where(series.c.id == new.c.id).values(first_date=new.c.first_date))


def spans(db: sa.Connection) -> pl.DataFrame:
    """The `SPANS` columns: one row for each unbroken run of covered dates, both ends included."""
    dates = sa.func.unnest(coverage.c.dates).column_valued(joins_implicitly=True)
    ends = sa.func.lower(dates), sa.func.upper(dates) - 1
    query = sa.select(coverage.c.location, coverage.c.grain, coverage.c.whole, *ends, coverage.c.last_date)
    return read_frame(db, query, SPANS)


def extent(covered: pl.DataFrame) -> tuple[date, date] | None:
    """The first and last date of some spans, if there are any."""
    first, last = covered.select(pl.min("since"), pl.max("through")).row(0)
    return None if first is None else (first, last)


def cover(db: sa.Connection, locations: pl.DataFrame, grain: str, whole: bool, since: date, through: date) -> bool:
    """Add a span to each `location`, whose `last_date` is as sent. Says whether that covered anything new."""
    sent = unnest(locations, coverage)
    rows = sa.select(sent.c.location, sent.c.last_date, sa.literal(grain), sa.literal(whole), _range(since, through))
    new = insert(coverage).from_select(["location", "last_date", "grain", "whole", "dates"], rows)
    merged = {
        "dates": coverage.c.dates + new.excluded.dates,
        "last_date": sa.func.greatest(coverage.c.last_date, new.excluded.last_date),
    }
    adds_dates = ~coverage.c.dates.contains(new.excluded.dates)
    upsert = new.on_conflict_do_update(constraint=coverage.primary_key, set_=merged, where=adds_dates)
    return bool(db.execute(upsert.returning(coverage.c.whole)).all())


def uncover(db: sa.Connection, locations: list[str], grain: str, since: date, through: date) -> None:
    chosen = coverage.c.location == sa.any_(sa.literal(locations, ARRAY(sa.Text))), coverage.c.grain == grain
    db.execute(sa.update(coverage).where(*chosen).values(dates=coverage.c.dates - _range(since, through)))


def drop_idle_coverage(db: sa.Connection) -> None:
    """Forget the locations that have no sales left."""
    has_sales = sa.exists().where(
        series.c.location == coverage.c.location.collate("C"), series.c.first_date.is_not(None)
    )
    db.execute(sa.delete(coverage).where(sa.func.isempty(coverage.c.dates) | ~has_sales))


def _range(since: date, through: date) -> sa.Function[object]:
    return sa.func.datemultirange(sa.func.daterange(since, max(since, through + timedelta(days=1))))
