"""Items: how each series is ordered, and the categories that it belongs to."""

from collections.abc import Collection, Iterable
from datetime import date
from graphlib import CycleError, TopologicalSorter
from typing import Any

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field, create_model

from app.files.errors import BadTable, refuse_above, refuse_rows
from app.files.reader import read_table
from app.files.spec import LOCATION_NAMES, SKU_NAMES, Column, TableSpec, Upload
from app.services import networks, preferences
from app.services.ingest import item_fields, suppliers
from app.services.ingest.item_fields import COSTS, ORDERING, TERMS
from app.services.ingest.upload_log import logged
from app.services.ingest.upload_reports import Deleted, UploadReport, changes_in, tally
from app.services.lookup import Lookup, as_stored
from app.services.preferences import Preferences
from app.store import receipts, series, versions
from app.store.blocks import was
from app.store.frames import Schema, copy_frame, read_frame, unnest
from app.store.paging import Page, Window, fetch_page
from app.store.series import KEYS
from app.store.tables.data import items

EVERYWHERE = ""
_SOURCES_NAMED = 5
_KEYS = Column("location", "text", LOCATION_NAMES), Column("sku", "text", SKU_NAMES, required=True)
SPEC = TableSpec("items", (*_KEYS, *ORDERING, *item_fields.OF_OTHER_SYSTEMS), categories=True)
FIELDS: Schema = {**dict.fromkeys(KEYS, pl.String), **TERMS}
# A category may have been stored before a field took its name. In frames it then goes by another.
_CATEGORY_NAMED = {f"{name} as a category": name for name in TERMS}
# The source that a SKU has everywhere is not its own source.
_ELSEWHERE = pl.col("source") != pl.col("location")


class ItemKey(BaseModel):
    location: str | None = Field(description="Null for a row that applies to its SKU everywhere.")
    sku: str


_ITEM_FIELDS: dict[str, Any] = {column.name: (item_fields.stored_type(column) | None, ...) for column in ORDERING}
Item = create_model(
    "Item",
    __base__=ItemKey,
    __doc__="A stored row. A null field comes from the SKU's row with no location, or else from the defaults.",
    **_ITEM_FIELDS,
    categories=(dict[str, str], ...),
)


@versions.cached_by(versions.uploads_version)
def stored(db: sa.Connection) -> pl.DataFrame:
    """Every row, with its fields and then a column for each category."""
    names = sorted(db.scalars(sa.select(sa.func.jsonb_object_keys(items.c.categories)).distinct()))
    columns = (*(items.c[name] for name in FIELDS), *(items.c.categories.op("->>")(sa.literal(name)) for name in names))
    aliases = {name: alias for alias, name in _CATEGORY_NAMED.items()}
    return read_frame(db, sa.select(*columns), {**FIELDS, **{aliases.get(name, name): pl.String for name in names}})


def terms(db: sa.Connection, keys: pl.DataFrame) -> pl.DataFrame:
    """The ordering fields of each series, in the order of `keys`, with the defaults filled in.

    A `service_level` wins over the costs, and with neither the objective is money, by the `margin` and
    `write_off_days` that come with each row. A null `order_every_days` is one period. `replaced_on` is the launch of
    the item that replaces this one: its `launch_date`, else its first row of sales, else the last possible date.

    The supplier's terms lie under the item's own, and give `order_days`, `minimum_value`, `order_cost`, and
    `shares_cycle` where the cycle is the supplier's. A transfer has no supplier.
    """
    lookup, known = _terms_of_selling(db)
    rows = lookup.rows(keys)
    found = known[rows] if (rows >= 0).all() else terms_under(db, as_stored(keys), preferences.load(db))
    return pl.DataFrame([*(keys[name] for name in KEYS), *found.get_columns()[len(KEYS) :]])


@versions.cached_by(versions.uploads_version)
def _terms_of_selling(db: sa.Connection) -> tuple[Lookup, pl.DataFrame]:
    keys = with_centres(db, series.selling(db)).sort(KEYS)
    return Lookup(keys), terms_under(db, keys, preferences.load(db)).rechunk()


def with_centres(db: sa.Connection, keys: pl.DataFrame) -> pl.DataFrame:
    """`location` and `sku` of these series, and then of the others through which their stock comes."""
    rows, found = stored(db).select(*KEYS, "source"), keys.select(KEYS)
    new = found if networks.has_transfers(rows) else found.clear()
    while len(new := networks.sources_of(resolve(rows, new)).join(found, KEYS, "anti", maintain_order="left")):
        found = pl.concat([found, new])
    return found


@versions.cached_by(versions.uploads_version)
def transfers(db: sa.Connection) -> pl.DataFrame:
    """`location`, `sku` and `source` of each series that has a source, and sales or a row of its own."""
    rows = stored(db).select(*KEYS, "source")
    if not networks.has_transfers(rows):
        return rows.clear()
    keys = pl.concat([series.selling(db)[KEYS], rows.filter(pl.col("location") != EVERYWHERE)[KEYS]]).unique()
    return resolve(rows, with_centres(db, keys)).filter(_ELSEWHERE).sort(KEYS)


def terms_under(db: sa.Connection, keys: pl.DataFrame, settings: Preferences, **sent: pl.Series) -> pl.DataFrame:
    """`terms` as they would be with these settings, and with any `supplier` or `source` that was sent for them."""
    defaults = settings.model_dump(include={*TERMS} - {"service_level"}) | {"min_order": 0, "pack_size": 1}
    level = pl.when(pl.col("holding_cost").is_null()).then(pl.lit(settings.service_level, pl.Float64))
    own = resolve(stored(db).select(*FIELDS), keys)
    own = own.with_columns(given.fill_null(own[name]).alias(name) for name, given in sent.items())
    resolved = _with_supplier_terms(db, own).with_columns(
        pl.col("service_level").fill_null(level),
        pl.col("status").fill_null("stocked"),
        *(pl.col(name).fill_null(value) for name, value in defaults.items() if value is not None),
        margin=settings.margin,
        write_off_days=float(settings.write_off_days),
    )
    links = successors(db, keys)
    began = series.selling(db).select("location", "first_date", successor="sku")
    launch = pl.coalesce("launch_date", "first_date", pl.lit(date.max))
    replaced = links.join(began, on=["location", "successor"], how="left").group_by(KEYS).agg(replaced_on=launch.min())
    return resolved.join(replaced, on=KEYS, how="left", maintain_order="left")


def _with_supplier_terms(db: sa.Connection, rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(
        source=pl.when(_ELSEWHERE).then("source"), supplier=pl.when(~_ELSEWHERE.fill_null(False)).then("supplier")
    )
    inherited = ("lead_time_days", "order_every_days")
    theirs = suppliers.stored(db).select(
        "supplier",
        "order_days",
        "minimum_value",
        "order_cost",
        *(pl.col(name).alias(f"{name} was") for name in inherited),
    )
    rows = rows.join(theirs, "supplier", "left", maintain_order="left")
    shares_cycle = pl.col("order_every_days").is_null() & was("order_every_days").is_not_null()
    return rows.with_columns(_overlay(inherited), shares_cycle=shares_cycle).drop(f"{name} was" for name in inherited)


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
    found = resolve(stored(db).drop(*TERMS), as_stored(keys))
    return found.with_columns(*keys[KEYS]).rename(_CATEGORY_NAMED, strict=False)


def categories_of(db: sa.Connection, location: str, sku: str) -> dict[str, str]:
    """Those that one series has."""
    found = categories(db, pl.DataFrame({"location": [location], "sku": [sku]})).row(0, named=True)
    return {name: value for name, value in found.items() if value and name not in KEYS}


@versions.cached_by(versions.uploads_version)
def category_values(db: sa.Connection) -> dict[str, list[str]]:
    """Each category's values, in order."""
    found = stored(db).drop(*FIELDS).rename(_CATEGORY_NAMED, strict=False)
    return {column.name: column.drop_nulls().unique().sort().to_list() for column in found}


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


@logged("items")
def upload(
    db: sa.Connection, table: Upload, *, dry_run: bool = False, replace: bool = False, cleared: Collection[str] = ()
) -> UploadReport:
    """Blank cells and absent columns keep their values, unless they are `cleared`, or the rows `replace` all."""
    read = read_table(table, SPEC, preferences.load(db).timezone)
    refuse_above("max_series", len(read.rows), "items")
    with versions.writing(db, dry_run=dry_run):
        old = stored(db)
        sent = item_fields.checked(pl.concat([old.clear(), item_fields.from_other_systems(read.rows)], how="diagonal"))
        sent = _one_row_each(sent.with_columns(pl.col("location").fill_null(EVERYWHERE)))
        names = sent.drop("row", *KEYS).columns
        before = pl.concat([old, sent.clear().drop("row")], how="diagonal").with_columns(
            pl.lit(True).alias("is stored")
        )
        rows = sent.join(before.rename({name: f"{name} was" for name in names}), on=KEYS, how="left")
        rows = rows if replace else rows.with_columns(_overlay(name for name in names if name not in cleared))
        _refuse_circles(rows, old)
        _refuse_loops(rows, old)
        is_new = pl.col("is stored").is_null()
        differs = is_new | pl.any_horizontal(pl.col(name).ne_missing(was(name)) for name in names)
        receipts.keep_quotes(db, rows.filter(pl.col("lead_time_days").ne_missing(was("lead_time_days")))[["sku"]])
        _save(db, rows.filter(differs), [name for name in names if name not in FIELDS])
    kept = [name for name in read.reading.columns if name not in {column.name for column in SPEC.columns}]
    notes = [f"Kept as categories: {', '.join(kept)}."] if kept else []
    if len(sources := rows.filter(pl.col("source").ne_missing(was("source")))["source"].drop_nulls().unique().sort()):
        named = ", ".join(map(repr, sources[:_SOURCES_NAMED])) + (" and more" if len(sources) > _SOURCES_NAMED else "")
        notes.append(f"Items with a source are no longer bought, but transferred from that location: {named}.")
    changes = changes_in(rows.filter(~is_new, differs), names)
    return UploadReport(
        dry_run=dry_run, read=read.reading, notes=notes, changes=changes, **tally(rows, is_new, differs)
    )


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


def _refuse_loops(rows: pl.DataFrame, old: pl.DataFrame) -> None:
    if not networks.has_transfers(rows) and not networks.has_transfers(old):
        return
    remedy = "Leave the source empty where the item is bought."
    refuse_rows(rows, ~_ELSEWHERE, "{location!r} would supply itself with SKU {sku!r}.", remedy, field="source")
    links = pl.concat(frame.select(*KEYS, "source") for frame in (rows, old.join(rows, on=KEYS, how="anti")))
    # Only a source can be in a loop. One with no row of its own is there by its SKU's row for everywhere.
    centres = resolve(links, networks.sources_of(links)).filter(_ELSEWHERE)
    networks.refuse_loops(centres.join(rows.select(*KEYS, "row"), KEYS, "left"), BadTable)


def _save(db: sa.Connection, rows: pl.DataFrame, category_names: list[str]) -> None:
    if rows.is_empty():
        return
    if not (known := rows.filter("is stored")).is_empty():
        old = unnest(known.select(KEYS), items)
        db.execute(sa.delete(items).where(items.c.location == old.c.location, items.c.sku == old.c.sku))
    named = {_CATEGORY_NAMED.get(name, name): name for name in category_names}
    as_json = (
        pl.struct(pl.col(alias).alias(name) for name, alias in named.items()).struct.json_encode()
        if named
        else pl.lit("{}")
    )
    copy_frame(db, items, rows.select(*FIELDS, categories=as_json))
    versions.note_upload(db)


def _chosen(location: str | None, sku: str | None) -> list[sa.ColumnElement[bool]]:
    return [
        column == value for column, value in ((items.c.location, location), (items.c.sku, sku)) if value is not None
    ]


def page(db: sa.Connection, location: str | None, sku: str | None, window: Window) -> Page[ItemKey]:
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
