"""Events and public holidays by date, each with how often the sales have shown its effect."""

from datetime import date

import polars as pl
import sqlalchemy as sa
from pydantic import Field

from app.services import preferences
from app.services.history import events as all_events
from app.services.ingest import events
from app.services.ingest.events import Event
from app.store import series, versions
from app.store.frames import frame_page
from app.store.paging import Page, Window


class Occurrence(Event):
    is_holiday: bool = Field(description="It comes from the `country` setting.")
    times_seen: int = Field(description="The dates of this name within the stored sales, from which it is learned.")


def page(db: sa.Connection, window: Window, past: bool = False, search: str = "") -> Page[Occurrence]:
    """The coming ones, the soonest first, or the `past` ones, the latest first. Holidays reach a year ahead."""
    with versions.snapshot(db) as db:
        today, holidays = preferences.load(db).today(), all_events.occurrences(db).filter("is_holiday")
        own, (first, last) = events.stored(db), series.extent(series.spans(db)) or (today, date.min)
    holidays = holidays.filter(pl.col("date") >= min(first, today), (pl.col("date") - today).dt.total_days() <= 366)
    name, seen = pl.col("name").str.to_lowercase(), pl.col("date").filter(pl.col("date").is_between(first, last))
    rows = pl.concat([own.with_columns(is_holiday=False), holidays], how="diagonal")
    rows = rows.with_columns(times_seen=seen.n_unique().over(name))
    rows = rows.filter((pl.col("end") < today) == past, name.str.contains(search.lower(), literal=True))
    rows = rows.sort("date", descending=past, maintain_order=True)
    return frame_page(rows.slice(window.offset, window.limit), window, Occurrence, len(rows))
