"""Goods receipts: when each order was placed, and when each part of it came."""

from dataclasses import dataclass
from datetime import date

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.files.errors import refuse_rows
from app.files.reader import read_table
from app.files.spec import LOCATION_NAMES, SKU_NAMES, Column, TableSpec, Upload
from app.services import preferences
from app.services.ingest import items, suppliers
from app.services.ingest.selection import Selection
from app.services.ingest.upload_log import logged
from app.services.ingest.upload_reports import DEFAULT_LOCATION, Deleted, UploadReport, tally
from app.store import versions
from app.store.frames import Schema, copy_frame, read_frame, unnest
from app.store.paging import Page, Window, fetch_page
from app.store.series import KEYS
from app.store.tables.receipts import receipts

LONGEST_WAIT = 3 * 366  # days; more comes from a stand-in date, such as 1900-01-01
_ROWS_NAMED = 10

SPEC = TableSpec(
    "receipts",
    (
        Column("sku", "text", SKU_NAMES, required=True),
        Column("order_date", "date", ("po date", "purchase order date", "date ordered", "ordered on"), required=True),
        Column(
            "received_date",
            "date",
            ("receipt date", "date received", "received on", "goods receipt date", "posting date", "arrival date"),
            required=True,
        ),
        Column("quantity", "number", ("received qty", "qty received", "received quantity", "qty"), required=True),
        Column("supplier", "text", ("supplier name", "vendor", "vendor name")),
        Column("location", "text", LOCATION_NAMES),
        Column("reference", "text", ("purchase order", "po number", "order reference")),
        Column("due_date", "date", ("promised date", "expected arrival", "expected date", "required by")),
    ),
)
_FIELDS: Schema = {
    **dict.fromkeys(("supplier", *KEYS, "reference"), pl.String),
    "quantity": pl.Float64,
    **dict.fromkeys(("order_date", "received_date", "due_date"), pl.Date),
}
_IDENTITY = [name for name in _FIELDS if name != "due_date"]


class Receipt(BaseModel):
    """One delivery of one line of a purchase order."""

    supplier: str | None
    location: str | None
    sku: str
    reference: str | None
    quantity: float
    order_date: date
    received_date: date
    due_date: date | None
    quoted_days: float | None = Field(
        description="The item's or supplier's `lead_time_days` when the receipt was stored."
    )


@dataclass(frozen=True)
class ReceiptSelection(Selection):
    """The dates are those of receipt."""

    supplier: str | None = None
    reference: str | None = None

    def conditions(self) -> list[sa.ColumnElement[bool]]:
        named = {name: getattr(self, name) for name in ("supplier", *KEYS, "reference")}
        equal = (sa.func.coalesce(receipts.c[name], "") == value for name, value in named.items() if value is not None)
        return [receipts.c.received_date.between(self.since, self.through), *equal]


@logged("receipts")
def upload(db: sa.Connection, table: Upload, *, dry_run: bool = False, skip_impossible: bool = False) -> UploadReport:
    """A row that is stored already adds nothing, though it may bring a new `due_date`."""
    settings = preferences.load(db)
    read = read_table(table, SPEC, settings.timezone)
    sent = pl.concat([pl.DataFrame(schema=_FIELDS), read.rows], how="diagonal")
    sent, notes = _possible(sent, settings.today(), skip_impossible)
    distinct = sent.unique(_IDENTITY, keep="last", maintain_order=True)
    if repeats := len(sent) - len(distinct):
        notes.append(f"Rows that repeat another, and count once: {repeats:,}.")
    with versions.writing(db, dry_run=dry_run):
        rows = distinct.join(_stored_near(db, distinct), on=_IDENTITY, how="left", nulls_equal=True, suffix=" was")
        is_new = pl.col("id").is_null()
        redated = ~is_new & pl.col("due_date").is_not_null() & pl.col("due_date").ne_missing(pl.col("due_date was"))
        new = rows.filter(is_new).select(*_FIELDS)
        terms = _item_terms(db, new)
        copy_frame(db, receipts, new.with_columns(quoted_days=terms["lead_time_days"], item_supplier=terms["supplier"]))
        if len(dates := rows.filter(redated).select("id", "due_date")):
            given = unnest(dates, receipts)
            db.execute(sa.update(receipts).where(receipts.c.id == given.c.id).values(due_date=given.c.due_date))
        if len(new) or len(dates):
            versions.note_receipts(db)
    if unnamed := new["supplier"].fill_null(terms["supplier"]).null_count():
        notes.append(f"Rows with no supplier, here or on their item, which count only for their own SKU: {unnamed:,}.")
    return UploadReport(dry_run=dry_run, read=read.reading, notes=notes, **tally(rows, is_new, is_new | redated))


def _possible(rows: pl.DataFrame, today: date, skip: bool) -> tuple[pl.DataFrame, list[str]]:
    """The rows that could have happened. The others are refused, or skipped and named in a note."""
    days = (pl.col("received_date") - pl.col("order_date")).dt.total_days()
    faults = (
        ("received_date", days < 0, "it was received on {received_date}, before it was ordered on {order_date}."),
        ("received_date", pl.col("received_date") > today, "it is received on {received_date}, which is after today."),
        ("order_date", days > LONGEST_WAIT, "it was ordered on {order_date}, over three years before it came."),
        ("quantity", pl.col("quantity") <= 0, "the quantity is {quantity:g}, so nothing was received."),
    )
    if not skip:
        remedy = "Correct it, or choose to skip impossible rows (`skip_impossible`)."
        for field, at_fault, detail in faults:
            refuse_rows(rows, at_fault, detail, remedy, field=field)
        return rows, []
    impossible = pl.any_horizontal(at_fault for _, at_fault, _ in faults)
    skipped = rows.filter(impossible)["row"]
    named = ", ".join(map(str, skipped[:_ROWS_NAMED])) + (" and more" if len(skipped) > _ROWS_NAMED else "")
    note = f"Impossible rows, which were left out: {len(skipped):,} (row{'s' * (len(skipped) > 1)} {named})."
    return rows.filter(~impossible), [note] if len(skipped) else []


def _stored_near(db: sa.Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """The stored receipts of the days that `rows` has."""
    days = unnest(rows.select("received_date").unique(), receipts)
    query = sa.select(receipts.c.id, *receipts.c[*_FIELDS]).join(days, days.c.received_date == receipts.c.received_date)
    return read_frame(db, query, {"id": pl.Int64, **_FIELDS})


def _item_terms(db: sa.Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """The `supplier` and `lead_time_days` that each row's item has, if it is bought from the row's supplier.

    A row with no location takes what its SKU has at every location alike. Failing that, the supplier's quote counts.
    An item with a source has that for its supplier.
    """
    names = ("supplier", "lead_time_days")
    stored = items.stored(db).select(*KEYS, *names, "source")
    alike = (pl.when(pl.col(name).drop_nulls().n_unique() == 1).then(pl.col(name).max()).alias(name) for name in names)
    anywhere = rows.select("sku").join(stored.group_by("sku").agg(alike), on="sku", how="left", maintain_order="left")
    own = items.resolve(stored, rows.select(pl.col("location").fill_null(DEFAULT_LOCATION), "sku"))
    nowhere = rows["location"].is_null()
    is_transfer = ~pl.lit(nowhere) & (pl.col("source") != pl.col("location"))
    own = own.with_columns(supplier=pl.when(is_transfer).then("source").otherwise("supplier"))
    own = own.select(pl.coalesce(name, pl.when(nowhere).then(anywhere[name])) for name in names)
    elsewhere = (rows["supplier"] != own["supplier"]).fill_null(False)
    supplier = rows["supplier"].fill_null(own["supplier"]).to_frame()
    quoted = supplier.join(suppliers.stored(db), on="supplier", how="left", maintain_order="left")["lead_time_days"]
    return own.with_columns(lead_time_days=pl.when(~elsewhere).then("lead_time_days").fill_null(quoted))


def measured(db: sa.Connection, through: date) -> pl.DataFrame:
    """The receipts up to a day, each with its supplier, its item's `quote` today and the `quote_then`.

    A row that names no supplier has its item's. A due date that was sooner than the quote is the quote of its time.
    """
    schema = {name: kind for name, kind in _FIELDS.items() if name != "reference"} | {"quoted_days": pl.Float64}
    columns = {**receipts.c, "supplier": sa.func.coalesce(receipts.c.supplier, receipts.c.item_supplier)}
    query = sa.select(*(columns[name] for name in schema)).where(receipts.c.received_date <= through)
    rows = read_frame(db, query, schema)
    terms = _item_terms(db, rows)
    rows = rows.with_columns(pl.col("supplier").fill_null(terms["supplier"]), quote=terms["lead_time_days"])
    then, promised = pl.coalesce("quoted_days", "quote"), (pl.col("due_date") - pl.col("order_date")).dt.total_days()
    return rows.with_columns(
        pl.col("location").fill_null(DEFAULT_LOCATION),
        quote_then=pl.when(promised.is_between(0, then)).then(promised).otherwise(then),
    )


def last_date(db: sa.Connection) -> date | None:
    last: date | None = db.scalar(sa.select(sa.func.max(receipts.c.received_date)))
    return last


def page(db: sa.Connection, chosen: ReceiptSelection, window: Window) -> Page[Receipt]:
    query = sa.select(receipts).where(*chosen.conditions()).order_by(receipts.c.received_date.desc(), receipts.c.id)
    return fetch_page(db, query, window, Receipt)


def delete(db: sa.Connection, chosen: ReceiptSelection) -> Deleted:
    with versions.writing(db):
        if count := db.execute(sa.delete(receipts).where(*chosen.conditions())).rowcount:
            versions.note_receipts(db)
    return Deleted(deleted=count)
