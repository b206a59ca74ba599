"""Users' own events, past and future. The rows of one name are one event, whose effect on demand is learned."""

import datetime
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.files.errors import refuse_rows
from app.files.headers import says
from app.files.inquiry import Inquiry
from app.files.spec import LOCATION_NAMES, Column, Table, TableSpec, Upload
from app.services.ingest import items
from app.services.ingest.records import Condition, Records, refuse_spans, unknown_names
from app.services.ingest.selection import EARLIEST, LATEST
from app.services.ingest.upload_log import logged
from app.services.ingest.upload_reports import Deleted, UploadReport
from app.store import series, versions
from app.store.paging import Page, Window
from app.store.tables.events import events

LONGEST = 366  # days; more comes from a mistyped year

SPEC = TableSpec(
    "events",
    (
        Column("name", "text", ("event", "event name", "holiday", "holiday name", "title", "subject"), required=True),
        Column("date", "date", ("start", "start date", "event date", "from", "first day"), required=True),
        Column("end", "date", ("end date", "to", "until", "through", "last day")),
        Column("location", "text", LOCATION_NAMES),
        Column("category", "text"),
        Column("category_value", "text"),
    ),
    categories=True,
)
_RECORDS = Records(events, SPEC)
_DESCRIBES = r"\b(notes?|description|comments?|remarks?|details|id|day|weekday|week|month|year|time)\b"


class Event(BaseModel):
    """One occurrence of an event."""

    name: str
    date: datetime.date
    end: datetime.date = Field(description="Its last day.")
    location: str | None = Field(description="Null for everywhere.")
    category: str | None = Field(description="A category of the items. Null for every item.")
    category_value: str | None = Field(description="The items that have this in `category` are covered.")


@dataclass(frozen=True)
class EventSelection:
    """None means any, and an empty text the rows that have none. The span chooses those with any day in it."""

    name: str | None = None
    date: datetime.date | None = None
    location: str | None = None
    category: str | None = None
    category_value: str | None = None
    since: datetime.date = EARLIEST
    through: datetime.date = LATEST

    def conditions(self) -> list[Condition]:
        named = _RECORDS.matching({name: getattr(self, name) for name in _RECORDS.keys})
        return [*named, events.c.end >= self.since, events.c.date <= self.through]


@versions.cached_by(versions.uploads_version)
def stored(db: sa.Connection) -> pl.DataFrame:
    """Every row, as an `Event`."""
    return _RECORDS.stored(db)


@logged("events")
def upload(db: sa.Connection, table: Upload, *, dry_run: bool = False) -> UploadReport:
    """A row with no end lasts one day. One that differs from a stored row only in its end corrects it."""
    known = items.category_values(db)
    sent, reading = _RECORDS.read(db, table, partial(_category_columns, known))
    refuse_spans(sent, "date", LONGEST, "Correct the end, or send a row for each time that it happens.")
    sent = _with_category(sent).with_columns(pl.col("end").fill_null(pl.col("date")))
    with versions.writing(db, dry_run=dry_run):
        rows = _RECORDS.merged(db, _spelled_alike(sent, _RECORDS.stored(db)["name"]))
        return _RECORDS.save(db, rows, reading, _notes(db, rows, known), dry_run)


def _category_columns(known: Collection[str], table: Table, inquiry: Inquiry) -> list[str]:
    """The columns that are named for a category of the items. Any other that might narrow an event is asked about."""
    others = {name: header for name, header in table.reading.columns.items() if name not in _RECORDS.schema}
    for name, header in others.items():
        if name not in known and not says(header, _DESCRIBES) and table.rows[name].count():
            doubt = (
                f"No item has the category {header!r}. If it says which items an event is for, send the items first."
            )
            inquiry.ask(header, doubt, {f"ignore={header}": "it does not say which items an event is for"})
    return [name for name in others if name in known]


def _with_category(rows: pl.DataFrame) -> pl.DataFrame:
    """Each row's category as `category` and `category_value`. Alone, `category` is the items' column of that name."""
    name, value = pl.col("category"), pl.col("category_value")
    detail, remedy = "category_value is {category_value!r}, with no category.", "Name one, such as department."
    refuse_rows(rows, value.is_not_null() & name.is_null(), detail, remedy, field="category")
    columns = rows.drop("row", *_RECORDS.schema).columns
    given = pl.sum_horizontal(pl.col(column).is_not_null() for column in ("category", *columns))
    detail, remedy = "{name!r} has values in several categories.", "Give each row one category at most."
    refuse_rows(rows, given > 1, detail, remedy, field="category")
    named = (pl.when(pl.col(column).is_not_null()).then(pl.lit(column)) for column in ("category", *columns))
    return rows.with_columns(
        category=pl.coalesce(pl.when(value.is_not_null()).then(name), *named),
        category_value=pl.coalesce(value, name, *columns),
    ).drop(columns)


def _spelled_alike(rows: pl.DataFrame, stored_names: pl.Series) -> pl.DataFrame:
    """`Black Friday` and `black friday` are one event, under the spelling that came first."""
    names = pl.concat([stored_names, rows["name"]]).to_frame()
    first = names.select(pl.first("name").over(pl.col("name").str.to_lowercase()))
    return rows.with_columns(first["name"].tail(len(rows)))


def _notes(db: sa.Connection, rows: pl.DataFrame, known: dict[str, list[str]]) -> list[str]:
    groups = rows.select(pl.concat_str("category", "category_value", separator=" ")).to_series()
    of_items = pl.Series([f"{name} {value}" for name, values in known.items() for value in values], dtype=pl.String)
    selling = series.selling(db)["location"].cast(pl.String)
    return [
        *unknown_names(rows["location"], selling, "Locations with no sales yet, so check their spelling"),
        *unknown_names(groups, of_items, "Categories that no item has yet, so their rows apply to none"),
    ]


def page(db: sa.Connection, chosen: EventSelection, window: Window) -> Page[Event]:
    return _RECORDS.page(db, chosen.conditions(), window, Event)


def delete(db: sa.Connection, chosen: EventSelection) -> Deleted:
    return _RECORDS.delete(db, chosen.conditions())
