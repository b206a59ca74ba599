"""Suppliers: the terms that their items have unless they say otherwise, and what binds an order as a whole."""

from typing import Annotated

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, BeforeValidator, Field

from app.files.spec import Column, Match, TableSpec, Upload, Words
from app.services.ingest import weekdays
from app.services.ingest.item_fields import ORDERING
from app.services.ingest.records import Records, unknown_names
from app.services.ingest.upload_log import logged
from app.services.ingest.upload_reports import Deleted, UploadReport
from app.services.preferences import Weekday
from app.store import receipts, versions
from app.store.blocks import was
from app.store.frames import read_frame
from app.store.paging import Page, Window
from app.store.tables.data import items
from app.store.tables.suppliers import suppliers

_OF_ITEMS = {column.name: column for column in ORDERING}
NAME = Column("supplier", "text", (*_OF_ITEMS["supplier"].aliases, Words("name", Match.LOOSE)), required=True)
TERMS = (
    _OF_ITEMS["lead_time_days"],
    _OF_ITEMS["order_every_days"],
    Column("order_days", "text", ("order day", "ordering days", "order weekdays"), is_list=True),
    Column("minimum_value", "number", ("minimum order value", "min order value", "min value", "mov"), minimum=0),
    Column("order_cost", "number", ("ordering cost", "cost per order", "fixed order cost"), minimum=0),
)
SPEC = TableSpec("suppliers", (NAME, *TERMS), categories=True)
_RECORDS = Records(suppliers, SPEC)


class Supplier(BaseModel):
    """A supplier's terms. An item's own lead time and cycle win over these, and a null is left to the defaults."""

    supplier: str
    lead_time_days: float | None
    order_every_days: float | None
    order_days: Annotated[
        list[Weekday] | None,
        BeforeValidator(lambda days: days.split(weekdays.SEPARATOR) if isinstance(days, str) else days),
        Field(description="The weekdays on which it takes orders. Null is any."),
    ]
    minimum_value: float | None = Field(description="The least that an order to it may be worth.")
    order_cost: float | None = Field(description="What each order to it costs, whatever is in it.")


@versions.cached_by(versions.uploads_version)
def stored(db: sa.Connection) -> pl.DataFrame:
    """Every row. `order_days` is text, as `monday, thursday`."""
    return _RECORDS.stored(db)


@logged("suppliers")
def upload(db: sa.Connection, table: Upload, *, dry_run: bool = False, replace: bool = False) -> UploadReport:
    """Blank cells and absent columns keep their values, unless the rows `replace` all."""
    sent, reading = _RECORDS.read(db, table)
    sent = weekdays.normalised(sent, "order_days")
    with versions.writing(db, dry_run=dry_run):
        rows = _RECORDS.merged(db, sent, replace)
        quoted = was("lead_time_days")
        requoted = rows.filter(quoted.is_not_null(), quoted.ne_missing(pl.col("lead_time_days")))
        receipts.keep_quotes(db, receipts.skus_of(db, requoted["supplier"].to_list()))
        return _RECORDS.save(db, rows, reading, without_items(db, rows["supplier"]), dry_run)


def without_items(db: sa.Connection, names: pl.Series) -> list[str]:
    """A note on the suppliers that no item names, which may be spelled otherwise there."""
    named = read_frame(db, sa.select(items.c.supplier).distinct(), {"supplier": pl.String})["supplier"]
    return unknown_names(names, named, "Suppliers that no stored item names yet, so check their spelling")


def page(db: sa.Connection, supplier: str | None, window: Window) -> Page[Supplier]:
    return _RECORDS.page(db, _RECORDS.matching({"supplier": supplier}), window, Supplier)


def delete(db: sa.Connection, supplier: str | None) -> Deleted:
    return _RECORDS.delete(db, _RECORDS.matching({"supplier": supplier}))
