"""Planned prices and promotions, by series and period."""

import datetime
from collections import Counter

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.files.errors import BadTable
from app.files.reader import read_table
from app.files.spec import TableSpec, Upload
from app.services import preferences
from app.services.ingest.sales.contract import PRICE, PROMO, SERIES_AND_DATE
from app.services.ingest.sales.dating import refuse_strays
from app.services.ingest.sales.merging import add_up
from app.services.ingest.selection import Selection, page_of_cells
from app.services.ingest.upload_reports import Deleted, UploadReport, located, tally
from app.store import series, versions
from app.store.blocks import PLANS, in_parts, was
from app.store.frames import frame_page
from app.store.paging import Page, Window
from app.store.series import KEYS

SPEC = TableSpec("promotions", (*SERIES_AND_DATE, PRICE, PROMO), wide=("price", "promo"))


class Promotion(BaseModel):
    """The plan for one period of one series."""

    location: str
    sku: str
    date: datetime.date = Field(description="The period's first day.")
    price: float | None
    promo: bool | None


def upload(db: sa.Connection, table: Upload, *, dry_run: bool = False) -> UploadReport:
    """The latest row for a date wins. Several dates in a period give their mean price, and a promotion if any has."""
    read = read_table(table.data, SPEC, table.options, preferences.load(db).timezone)
    if not set(PLANS.columns) & set(read.rows.columns):
        raise BadTable("No column holds price or promo.", "Head one so, or send map=price:HEADER.", field="price")
    notes: list[str] = []
    rows = located(read, notes).cast(dict.fromkeys(KEYS, pl.String))
    with versions.writing(db, dry_run=dry_run):
        settings, spans = preferences.load(db), series.spans(db)
        refuse_strays(rows, spans, settings.today())
        rows = rows.unique([*KEYS, "date"], keep="last")
        rows = rows.with_columns(date=settings.calendar.start(settings.calendar.number(rows["date"].to_numpy())))
        keys = series.register(db, rows.select(KEYS).unique())
        counts: Counter[str] = Counter()
        for part in in_parts(rows.join(keys.select(*KEYS, "series"), on=KEYS)):
            cells = PLANS.beside(db, add_up(part), *part.select(pl.min("date"), last=pl.max("date")).row(0))
            cells = cells.with_columns(pl.coalesce(name, was(name)) for name in PLANS.columns)
            counts += tally(cells, PLANS.is_new, PLANS.differs)
            if PLANS.save(db, cells):
                versions.note_upload(db)
    if unsold := keys["first_date"].null_count():
        notes.append(f"Series with no sales yet, so check their location and SKU: {unsold:,}.")
    reach = spans.group_by("location").agg(pl.max("through"))
    if past := len(rows.join(reach, on="location").filter(pl.col("date") <= pl.col("through"))):
        notes.append(f"Rows for periods already sold count only where the sales had no price or promo: {past:,}.")
    return UploadReport(dry_run=dry_run, read=read.reading, notes=notes, **counts)


def page(db: sa.Connection, chosen: Selection, window: Window) -> Page[Promotion]:
    cells, total = page_of_cells(db, PLANS, chosen, window)
    return frame_page(cells, window, Promotion, total)


def delete(db: sa.Connection, chosen: Selection) -> Deleted:
    with versions.writing(db):
        if count := PLANS.revise(db, chosen.series(db)["series"], chosen.since, chosen.through, list(PLANS.columns)):
            versions.note_upload(db)
    return Deleted(deleted=count)
