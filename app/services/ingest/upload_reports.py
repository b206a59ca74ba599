"""What uploads of every kind have in common: how they name a series, and their reply."""

import datetime
from collections import Counter
from collections.abc import Iterable
from typing import Any

import polars as pl
from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from app.files.spec import Reading, Table

DEFAULT_LOCATION = "default"
LISTED_CHANGES = 20


class Change(BaseModel):
    """A stored value beside the one that takes its place. Null is none."""

    location: str | None
    sku: str | None
    name: str | None = Field(None, exclude_if=lambda name: name is None, description="Of a supplier or an event.")
    date: datetime.date | None = None
    field: str
    old: str | float | bool | None
    new: str | float | bool | None


class UploadReport(BaseModel):
    """How a table was read, and what it did to the stored data."""

    dry_run: bool = Field(description="If true, nothing was stored.")
    read: Reading
    added: int = Field(0, description="New records. A record is one date of one series, or else a row.")
    changed: int = Field(0, description="Stored records that now hold other values, or were removed.")
    unchanged: int = Field(0, description="Records that were already stored as sent.")
    notes: list[str] = Field([], description="What was assumed, and what deserves a look.")
    changes: list[Change] = Field([], description="Some of the changed values, old beside new. Of sales, the largest.")
    is_replay: SkipJsonSchema[bool] = Field(False, exclude=True)


class Deleted(BaseModel):
    deleted: int = Field(description="Records removed.")


def tally(records: pl.DataFrame, is_new: pl.Expr, differs: pl.Expr) -> Counter[str]:
    """A report's counts, from sent records, which have a `row`, beside stored ones."""
    sent = pl.col("row").is_not_null()
    counts = records.select(added=sent & is_new & differs, changed=~is_new & differs, unchanged=sent & ~differs)
    return Counter(counts.sum().row(0, named=True))


def changes_in(records: pl.DataFrame, fields: Iterable[str]) -> list[Change]:
    """The first differences in some changed records, which have their keys, and each field beside what it was."""
    shown = records.head(LISTED_CHANGES).with_columns(pl.selectors.date().exclude("date").cast(pl.String))
    return [
        Change(**_subject(row), date=day, field=name, old=old, new=row[name])
        for row in shown.iter_rows(named=True)
        for day in [row.get("date") if shown.schema.get("date") == pl.Date else None]
        for name in fields
        if (old := row[f"{name} was"]) != row[name]
    ][:LISTED_CHANGES]


def _subject(row: dict[str, Any]) -> dict[str, Any]:
    return {"location": row.get("location") or None} | (
        {"sku": row["sku"]} if "sku" in row else {"sku": None, "name": row["name"]}
    )


def located(table: Table, notes: list[str]) -> pl.DataFrame:
    """The rows with the default location wherever they name none. Locations are an Enum, as the reader gives them."""
    rows = table.rows
    if "location" not in rows:
        if table.reading.ignored:
            notes.append(f"All rows are at {DEFAULT_LOCATION!r}. If a column has locations, send map=location:HEADER.")
        return rows.with_columns(location=pl.lit(DEFAULT_LOCATION, pl.Enum([DEFAULT_LOCATION])))
    if not rows["location"].has_nulls():
        return rows
    notes.append(f"Rows with no location were put at {DEFAULT_LOCATION!r}: {rows['location'].null_count():,}.")
    names = rows["location"].cast(pl.String).fill_null(DEFAULT_LOCATION)
    return rows.with_columns(names.cast(pl.Enum(names.unique())))
