"""Planned prices and promotions, by series and period."""

import datetime
from collections import Counter

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.core.calendar import Calendar
from app.files.errors import BadTable
from app.files.reader import read_table
from app.files.sales import PRICE, PROMO, SERIES_AND_DATE
from app.files.spec import TableSpec, Upload
from app.services import preferences
from app.services.ingest.sales.dating import refuse_strays
from app.services.ingest.sales.merging import add_up
from app.services.ingest.selection import Selection, page_of_cells
from app.services.ingest.upload_log import logged
from app.services.ingest.upload_reports import LISTED_CHANGES, Change, Deleted, UploadReport, changes_in, located, tally
from app.store import series, versions
from app.store.blocks import PLANS, SENT_PLANS, in_parts, was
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


@logged("promotions")
def upload(db: sa.Connection, table: Upload, *, dry_run: bool = False) -> UploadReport:
    """The latest row for a date wins. Several dates in a period give their mean price, and a promotion if any has."""
    read = read_table(table, SPEC, preferences.load(db).timezone)
    if not set(PLANS.columns) & set(read.rows.columns):
        raise BadTable("No column holds price or promo.", "Head one so, or send map=price:HEADER.", field="price")
    notes: list[str] = []
    rows = located(read, notes).cast(dict.fromkeys(KEYS, pl.String))
    with versions.writing(db, dry_run=dry_run):
        settings, spans = preferences.load(db), series.spans(db)
        refuse_strays(rows, spans, settings.today())
        rows = rows.unique([*KEYS, "date"], keep="last")
        keys = series.register(db, rows.select(KEYS).unique())
        counts: Counter[str] = Counter()
        changes: list[Change] = []
        for part in in_parts(rows.join(keys.select(*KEYS, "series"), on=KEYS)):
            _keep_as_sent(db, part, settings.calendar)
            cells = _by_period(db, part, settings.calendar)
            counts += tally(cells, PLANS.is_new, PLANS.differs)
            changed = cells.filter(~PLANS.is_new, PLANS.differs).join(keys.select(*KEYS, "series"), on="series")
            changes += changes_in(changed, PLANS.columns)
            if PLANS.save(db, cells):
                versions.note_upload(db)
    if unsold := keys["first_date"].null_count():
        notes.append(f"Series with no sales yet, so check their location and SKU: {unsold:,}.")
    reach = spans.group_by("location").agg(pl.max("through"))
    periods = rows.with_columns(date=_periods(rows, settings.calendar))
    if past := len(periods.join(reach, on="location").filter(pl.col("date") <= pl.col("through"))):
        notes.append(f"Rows for periods already sold count only where the sales had no price or promo: {past:,}.")
    return UploadReport(dry_run=dry_run, read=read.reading, notes=notes, changes=changes[:LISTED_CHANGES], **counts)


def spread_over_days(db: sa.Connection, calendar: Calendar) -> None:
    """Before a change to days. A value that is alone in its period, and on the first day, was sent for all of it."""
    for part in in_parts(series.find(db), blocks=1):
        if (sent := SENT_PLANS.read(db, part["series"])).is_empty():
            continue
        numbers = calendar.number(sent["date"].to_numpy())
        sent = sent.with_columns(period=calendar.start(numbers), following=calendar.start(numbers + 1))
        is_first = (pl.col("date") == pl.col("period")) & pl.col("is_one_day").is_null()
        whole = sent.select(
            "series",
            *(pl.when(is_first, pl.count(name).over("series", "period") == 1).then(name) for name in PLANS.columns),
            date=pl.date_ranges("period", "following", closed="left"),
        )
        days = whole.filter(pl.any_horizontal(pl.col(PLANS.columns).is_not_null())).explode("date")
        cells = SENT_PLANS.beside(db, days, datetime.date.min, datetime.date.max)
        SENT_PLANS.save(
            db, cells.with_columns(*(pl.coalesce(name, was(name)) for name in PLANS.columns), is_one_day=True)
        )


def regroup(db: sa.Connection, calendar: Calendar) -> None:
    """Put the stored plans in the periods of a new calendar. Needs the writer's lock."""
    db.execute(sa.delete(PLANS.table))
    for part in in_parts(series.find(db)):
        if len(sent := SENT_PLANS.read(db, part["series"])):
            PLANS.save(db, _by_period(db, sent.with_row_index("row"), calendar))


def _periods(rows: pl.DataFrame, calendar: Calendar) -> pl.Series:
    return pl.Series(calendar.start(calendar.number(rows["date"].to_numpy())))


def _by_period(db: sa.Connection, rows: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """The rows added up, over the stored periods."""
    sent = add_up(rows.with_columns(date=_periods(rows, calendar)))
    cells = PLANS.beside(db, sent, *sent.select(pl.min("date"), last=pl.max("date")).row(0))
    return cells.with_columns(pl.coalesce(name, was(name)) for name in PLANS.columns)


def _keep_as_sent(db: sa.Connection, rows: pl.DataFrame, calendar: Calendar) -> None:
    """A price or a promotion takes the place of any on another date of its period."""
    periods = calendar.number(rows["date"].to_numpy())
    cells = SENT_PLANS.beside(db, rows, calendar.first_day(periods.min()), calendar.last_day(periods.max()))
    cells = cells.with_columns(period=_periods(cells, calendar))
    is_sent = {name: pl.col(name).is_not_null().any().over("series", "period") for name in PLANS.columns}
    has_value = pl.any_horizontal(pl.col(PLANS.columns).is_not_null())
    cells = cells.with_columns(
        *(pl.when(is_sent[name]).then(name).otherwise(was(name)) for name in is_sent),
        is_one_day=pl.when(has_value).then(calendar.period == "day" or None).otherwise(was("is_one_day")),
    )
    SENT_PLANS.save(db, cells.with_columns(pl.when(has_value).then("is_one_day")))  # An emptied cell goes whole.


def page(db: sa.Connection, chosen: Selection, window: Window) -> Page[Promotion]:
    cells, total = page_of_cells(db, PLANS, chosen, window)
    return frame_page(cells, window, Promotion, total)


def delete(db: sa.Connection, chosen: Selection) -> Deleted:
    with versions.writing(db):
        ids, calendar = chosen.series(db)["series"], preferences.load(db).calendar
        # The whole of each period that starts within the dates.
        since = calendar.first_day(calendar.number(chosen.since - datetime.timedelta(days=1)) + 1)
        SENT_PLANS.revise(db, ids, since, calendar.last_day(calendar.number(chosen.through)), list(SENT_PLANS.columns))
        if count := PLANS.revise(db, ids, chosen.since, chosen.through, list(PLANS.columns)):
            versions.note_upload(db)
    return Deleted(deleted=count)
