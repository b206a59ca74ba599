"""Closures: the spans of days on which a supplier takes no order."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.core.planning.supplier_calendar import SupplierCalendar
from app.files.errors import refuse_rows
from app.files.spec import Column, TableSpec, Upload
from app.services.ingest import suppliers
from app.services.ingest.records import Condition, Records, refuse_spans
from app.services.ingest.selection import EARLIEST, LATEST
from app.services.ingest.upload_log import logged
from app.services.ingest.upload_reports import Deleted, UploadReport
from app.services.ingest.weekdays import WEEKDAYS
from app.store import versions
from app.store.paging import Page, Window
from app.store.tables.suppliers import closures

LONGEST = 366  # days; more comes from a mistyped year, or stands for no end

SPEC = TableSpec(
    "closures",
    (
        suppliers.NAME,
        Column("start", "date", ("start date", "from", "from date", "closed from", "first day"), required=True),
        Column("end", "date", ("end date", "to", "to date", "until", "through", "closed until", "last day")),
    ),
    categories=True,
)
_RECORDS = Records(closures, SPEC)


class Closure(BaseModel):
    """Days on which a supplier takes no order."""

    supplier: str
    start: date
    end: date = Field(description="The last such day.")


@dataclass(frozen=True)
class ClosureSelection:
    """None means any. A closure is chosen if any of its days is from `since` through `through`."""

    supplier: str | None = None
    start: date | None = None
    since: date = EARLIEST
    through: date = LATEST

    def conditions(self) -> list[Condition]:
        named = _RECORDS.matching({"supplier": self.supplier, "start": self.start})
        return [*named, closures.c.end >= self.since, closures.c.start <= self.through]


@versions.cached_by(versions.uploads_version)
def stored(db: sa.Connection) -> pl.DataFrame:
    return _RECORDS.stored(db)


def calendar_of(db: sa.Connection, supplier: pl.Series) -> SupplierCalendar:
    """The order days of lines with these suppliers. One that is null, or has no days and no closure, is always open."""
    days, closed = suppliers.stored(db).select("supplier", "order_days").drop_nulls(), stored(db)
    names = pl.concat([days["supplier"], closed["supplier"]]).unique(maintain_order=True)
    weekdays = np.ones((len(names) + 1, 7), bool)
    weekdays[: len(days)] = days.select(pl.col("order_days").str.contains(day).alias(day) for day in WEEKDAYS)

    def positions(of: pl.Series) -> pl.Series:
        return of.cast(pl.String).cast(pl.Enum(names), strict=False).to_physical().cast(pl.Int64).fill_null(len(names))

    spans = (positions(closed["supplier"]), closed["start"], closed["end"])
    return SupplierCalendar(positions(supplier).to_numpy(), weekdays, *(column.to_numpy() for column in spans))


@logged("closures")
def upload(db: sa.Connection, table: Upload, *, dry_run: bool = False) -> UploadReport:
    """A row with the supplier and start of a stored closure gives it a new end."""
    sent, reading = _RECORDS.read(db, table)
    detail = "the closure of {supplier!r} from {start} has no end."
    remedy = "Give its last day as `end`, even if that is a guess. Sending the row again with another end corrects it."
    refuse_rows(sent, pl.col("end").is_null(), detail, remedy, field="end")
    refuse_spans(sent, "start", LONGEST, "Correct the end. If it closes for good, give its items another supplier.")
    with versions.writing(db, dry_run=dry_run):
        notes = suppliers.without_items(db, sent["supplier"])
        return _RECORDS.save(db, _RECORDS.merged(db, sent), reading, notes, dry_run)


def page(db: sa.Connection, chosen: ClosureSelection, window: Window) -> Page[Closure]:
    return _RECORDS.page(db, chosen.conditions(), window, Closure)


def delete(db: sa.Connection, chosen: ClosureSelection) -> Deleted:
    return _RECORDS.delete(db, chosen.conditions())
