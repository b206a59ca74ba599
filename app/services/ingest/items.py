"""Items: how each series is ordered, and the categories that it belongs to."""

from collections.abc import Iterable
from datetime import date
from graphlib import CycleError, TopologicalSorter

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.files.errors import refuse_above, refuse_rows
from app.files.reader import read_table
from app.files.spec import LOCATION_NAMES, SKU_NAMES, Column, TableSpec, Upload
from app.services import preferences
from app.services.ingest.upload_reports import Deleted, UploadReport, tally
from app.services.lookup import Lookup, as_stored
from app.services.preferences import LONGEST_LEAD_TIME
from app.store import receipts, series, versions
from app.store.blocks import was
from app.store.frames import Schema, copy_frame, read_frame, unnest
from app.store.paging import Page, Window, fetch_page
from app.store.series import KEYS
from app.store.tables.data import items

EVERYWHERE = ""
COSTS = ("holding_cost", "shortage_cost", "service_level")
"""One choice in three columns: a pair of costs, or a service level. They are set and inherited together."""

ORDERING = (
    Column("lead_time_days", "number", ("lead time in days", "delivery lead time"), False, 0, LONGEST_LEAD_TIME),
    Column("order_every_days", "number", minimum=1, maximum=LONGEST_LEAD_TIME),
    Column("holding_cost", "number"),
    Column("shortage_cost", "number"),
    Column("service_level", "number"),
    Column("min_order", "number", ("moq", "minimum order qty", "minimum order quantity"), minimum=0),
    Column("pack_size", "number", ("case pack", "order multiple")),
    Column("max_stock", "number", minimum=0),
    Column("supplier", "text", ("supplier name", "default supplier", "vendor", "vendor name")),
    Column("unit_cost", "number", ("cost", "cost price", "valuation rate"), minimum=0),
    Column("launch_date", "date"),
    Column("discontinue_date", "date", ("end of life",)),
    Column("replaces", "text"),
)
SPEC = TableSpec(
    "items",
    (Column("location", "text", LOCATION_NAMES), Column("sku", "text", SKU_NAMES, required=True), *ORDERING),
    categories=True,
)
_TYPES: Schema = {"text": pl.String, "number": pl.Float64, "date": pl.Date}
FIELDS: Schema = {column.name: _TYPES[column.kind] for column in SPEC.columns}


class Item(BaseModel):
    """A stored row. A null field comes from the SKU's row with no location, or else from the defaults."""

    location: str | None = Field(description="Null for a row that applies to its SKU everywhere.")
    sku: str
    lead_time_days: float | None
    order_every_days: float | None
    holding_cost: float | None
    shortage_cost: float | None
    service_level: float | None
    min_order: float | None
    pack_size: float | None
    max_stock: float | None
    supplier: str | None
    unit_cost: float | None
    launch_date: date | None
    discontinue_date: date | None
    replaces: str | None
    categories: dict[str, str]


@versions.cached_by(versions.uploads_version)
def stored(db: sa.Connection) -> pl.DataFrame:
    """Every row, with its fields and then a column for each category."""
    names = sorted(db.scalars(sa.select(sa.func.jsonb_object_keys(items.c.categories)).distinct()))
    columns = (*(items.c[name] for name in FIELDS), *(items.c.categories.op("->>")(sa.literal(name)) for name in names))
    return read_frame(db, sa.select(*columns), {**FIELDS, **dict.fromkeys(names, pl.String)})


def terms(db: sa.Connection, keys: pl.DataFrame) -> pl.DataFrame:
    """The ordering fields of each series, in the order of `keys`, with the defaults filled in.

    A `service_level` wins over the costs. A null `order_every_days` is one period. `replaced_on` is the launch of
    the item that replaces this one: its `launch_date`, else its first row of sales, else the last possible date.
    """
    lookup, known = _terms_of_selling(db)
    rows = lookup.rows(keys)
    found = known[rows] if (rows >= 0).all() else _terms(db, as_stored(keys))
    return pl.DataFrame([*(keys[name] for name in KEYS), *found.get_columns()[len(KEYS) :]])


@versions.cached_by(versions.uploads_version)
def _terms_of_selling(db: sa.Connection) -> tuple[Lookup, pl.DataFrame]:
    keys = series.selling(db).select(KEYS)
    return Lookup(keys), _terms(db, keys).rechunk()


def _terms(db: sa.Connection, keys: pl.DataFrame) -> pl.DataFrame:
    defaults = preferences.load(db).model_dump(include=set(FIELDS)) | {"min_order": 0, "pack_size": 1}
    resolved = resolve(stored(db).select(*FIELDS), keys)
    resolved = resolved.with_columns(pl.col(name).fill_null(value) for name, value in defaults.items())
    links = successors(db, keys)
    began = series.selling(db).select("location", "first_date", successor="sku")
    launch = pl.coalesce("launch_date", "first_date", pl.lit(date.max))
    replaced = links.join(began, on=["location", "successor"], how="left").group_by(KEYS).agg(replaced_on=launch.min())
    return resolved.join(replaced, on=KEYS, how="left", maintain_order="left")


def successors(db: sa.Connection, keys: pl.DataFrame) -> pl.DataFrame:
    """`location`, `sku`, `successor` and its `launch_date`, for each item that replaces one of these series."""
    rows = stored(db).select(*KEYS, "replaces", "launch_date")
    pairs = keys.select("location", replaces="sku").join(
        rows.select("sku", "replaces").drop_nulls().unique(), on="replaces"
    )
    links = resolve(rows, pairs.select(KEYS).unique()).join(pairs, on=[*KEYS, "replaces"], how="semi")
    return links.select("location", "launch_date", sku="replaces", successor="sku")


def categories(db: sa.Connection, keys: pl.DataFrame) -> pl.DataFrame:
    """`location`, `sku` and a column for each category, in the order of `keys`."""
    return resolve(stored(db).drop(column.name for column in ORDERING), as_stored(keys)).with_columns(*keys[KEYS])


def resolve(rows: pl.DataFrame, keys: pl.DataFrame) -> pl.DataFrame:
    """Each series' own row, over its SKU's row for everywhere."""
    rows = rows.filter(pl.col("sku").is_in(keys["sku"].implode()))
    names = rows.drop(KEYS).columns
    beneath = rows.filter(location=EVERYWHERE).drop("location").rename({name: f"{name} was" for name in names})
    both = keys.join(rows, on=KEYS, how="left", maintain_order="left")
    return both.join(beneath, on="sku", how="left", maintain_order="left").select(*KEYS, *_overlay(names))


def _overlay(names: Iterable[str]) -> list[pl.Expr]:
    """Each column where it has a value, and otherwise what `was` there."""
    names_costs = pl.any_horizontal(pl.col(name).is_not_null() for name in COSTS)
    return [
        pl.when(names_costs if name in COSTS else pl.col(name).is_not_null()).then(name).otherwise(was(name))
        for name in names
    ]


def upload(db: sa.Connection, table: Upload, *, dry_run: bool = False, replace: bool = False) -> UploadReport:
    """Blank cells and absent columns keep their values, unless the rows `replace` the stored ones whole."""
    read = read_table(table.data, SPEC, table.options, preferences.load(db).timezone)
    refuse_above("max_series", len(read.rows), "items")
    with versions.writing(db, dry_run=dry_run):
        old = stored(db)
        sent = pl.concat([old.clear(), read.rows], how="diagonal")
        check_terms(sent)
        sent = _one_row_each(sent.with_columns(pl.col("location").fill_null(EVERYWHERE)))
        names = sent.drop("row", *KEYS).columns
        before = pl.concat([old, sent.clear().drop("row")], how="diagonal").with_columns(
            pl.lit(True).alias("is stored")
        )
        rows = sent.join(before.rename({name: f"{name} was" for name in names}), on=KEYS, how="left")
        rows = rows if replace else rows.with_columns(_overlay(names))
        _refuse_circles(rows, old)
        is_new = pl.col("is stored").is_null()
        differs = is_new | pl.any_horizontal(pl.col(name).ne_missing(was(name)) for name in names)
        receipts.keep_quotes(db, rows.filter(pl.col("lead_time_days").ne_missing(was("lead_time_days")))[["sku"]])
        _save(db, rows.filter(differs), [name for name in names if name not in FIELDS])
    kept = [name for name in read.reading.columns if name not in FIELDS]
    notes = [f"Kept as categories: {', '.join(kept)}."] if kept else []
    return UploadReport(dry_run=dry_run, read=read.reading, notes=notes, **tally(rows, is_new, differs))


def check_terms(rows: pl.DataFrame) -> None:
    """Refuse ordering fields that make no sense, alone or together. `rows` has `row` and all of them."""
    holding, shortage, service = map(pl.col, COSTS)
    for name in ("holding_cost", "shortage_cost", "pack_size"):
        refuse_rows(rows, pl.col(name) <= 0, f"{name} is {{{name}:g}}.", "Send more than 0, or nothing.", field=name)
    outside = ~service.is_between(0, 1, closed="none")
    remedy = "Send a share between 0 and 1, such as 0.95."
    refuse_rows(rows, outside, "service_level is {service_level:g}.", remedy, field="service_level")
    for name, other in (COSTS[:2], COSTS[1::-1]):
        alone = pl.col(name).is_null() & pl.col(other).is_not_null()
        refuse_rows(rows, alone, f"{other} has no {name}.", "Send both costs, or neither.", field=name)
    both = holding.is_not_null() & shortage.is_not_null() & service.is_not_null()
    remedy = "Send either the two costs or the service level."
    refuse_rows(rows, both, "service_level comes with holding_cost and shortage_cost.", remedy, field="service_level")
    backwards = pl.col("discontinue_date") < pl.col("launch_date")
    refuse_rows(rows, backwards, "discontinue_date is before launch_date.", field="discontinue_date")


def _one_row_each(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.unique(rows.drop("row").columns, keep="first", maintain_order=True)
    again = ~pl.struct(KEYS).is_first_distinct()
    refuse_rows(rows, again, "SKU {sku!r} has an earlier row that differs.", "Send one row for each item.", field="sku")
    return rows


def succession(links: pl.DataFrame) -> list[str]:
    """The SKUs that are in `sku` or `replaces`, each after those that it replaces."""
    return list(TopologicalSorter(dict(links.group_by("sku").agg("replaces").iter_rows())).static_order())


def _refuse_circles(rows: pl.DataFrame, old: pl.DataFrame) -> None:
    links = [frame.select("sku", "replaces").drop_nulls() for frame in (rows, old.join(rows, on=KEYS, how="anti"))]
    try:
        succession(pl.concat(links))
    except CycleError as error:
        in_circle = pl.col("sku").is_in(error.args[1]) & pl.col("replaces").is_in(error.args[1])
        detail = "SKU {sku!r} would inherit its own history, through {replaces!r}."
        refuse_rows(rows, in_circle, detail, "Name the older SKU that it takes over from.", field="replaces")


def _save(db: sa.Connection, rows: pl.DataFrame, category_names: list[str]) -> None:
    if rows.is_empty():
        return
    if not (known := rows.filter("is stored")).is_empty():
        old = unnest(known.select(KEYS), items)
        db.execute(sa.delete(items).where(items.c.location == old.c.location, items.c.sku == old.c.sku))
    as_json = pl.struct(category_names).struct.json_encode() if category_names else pl.lit("{}")
    copy_frame(db, items, rows.select(*FIELDS, categories=as_json))
    versions.note_upload(db)


def _chosen(location: str | None, sku: str | None) -> list[sa.ColumnElement[bool]]:
    return [
        column == value for column, value in ((items.c.location, location), (items.c.sku, sku)) if value is not None
    ]


def page(db: sa.Connection, location: str | None, sku: str | None, window: Window) -> Page[Item]:
    query = sa.select(
        sa.func.nullif(items.c.location, EVERYWHERE).label("location"),
        *(items.c[name] for name in FIELDS if name != "location"),
        sa.func.jsonb_strip_nulls(items.c.categories).label("categories"),
    )
    return fetch_page(db, query.where(*_chosen(location, sku)).order_by(items.c.location, items.c.sku), window, Item)


def delete(db: sa.Connection, location: str | None, sku: str | None) -> Deleted:
    with versions.writing(db):
        if count := db.execute(sa.delete(items).where(*_chosen(location, sku))).rowcount:
            versions.note_upload(db)
    return Deleted(deleted=count)
