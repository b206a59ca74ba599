"""Small tables whose rows are known by a name, such as suppliers: how each is read, stored, listed and deleted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
import sqlalchemy as sa

from app.files.errors import refuse_above, refuse_rows
from app.files.inquiry import Inquiry
from app.files.reader import read_rows, with_rows
from app.files.spec import Reading, Table, TableSpec, Upload
from app.services import preferences
from app.services.ingest.upload_reports import Deleted, UploadReport, changes_in, tally
from app.store import versions
from app.store.blocks import was
from app.store.frames import Schema, copy_frame, read_frame, unnest
from app.store.paging import Page, T, Window, fetch_page

Condition = sa.ColumnElement[bool]
_DTYPES: Schema = {"TEXT": pl.String, "DOUBLE": pl.Float64, "DATE": pl.Date}
_NAMED = 10


@dataclass(frozen=True)
class Records:
    """A stored table, and the files that fill it.

    Its primary key says which rows are the same, and begins with the name. A part of it that a row lacks is stored
    empty, and read as null.
    """

    table: sa.Table
    spec: TableSpec

    @property
    def keys(self) -> list[str]:
        return [column.name for column in self.table.primary_key]

    @property
    def schema(self) -> Schema:
        return {column.name: _DTYPES[str(column.type)] for column in self.table.c}

    def stored(self, db: sa.Connection) -> pl.DataFrame:
        return read_frame(db, self._query(), self.schema)

    def page(self, db: sa.Connection, chosen: list[Condition], window: Window, model: type[T]) -> Page[T]:
        return fetch_page(db, self._query().where(*chosen), window, model)

    def delete(self, db: sa.Connection, chosen: list[Condition]) -> Deleted:
        with versions.writing(db):
            if count := db.execute(sa.delete(self.table).where(*chosen)).rowcount:
                versions.note_upload(db)
        return Deleted(deleted=count)

    def matching(self, values: Mapping[str, Any]) -> list[Condition]:
        """For the rows with these values, of which None is any."""
        return [self.table.c[name] == value for name, value in values.items() if value is not None]

    def read(
        self, db: sa.Connection, upload: Upload, kept: Callable[[Table, Inquiry], list[str]] = lambda *_: []
    ) -> tuple[pl.DataFrame, Reading]:
        """The rows, with every stored column. Of the columns that hold no field, those that are not `kept` go."""
        with Inquiry(upload) as inquiry:
            table = read_rows(inquiry, self.spec, preferences.load(db).timezone)
            wanted = {"row", *self.schema, *kept(table, inquiry)}
            columns = table.reading.columns
            update = {
                "columns": {name: header for name, header in columns.items() if name in wanted},
                "ignored": [*table.reading.ignored, *(columns[name] for name in columns if name not in wanted)],
            }
            rows = table.rows.select(name for name in table.rows.columns if name in wanted)
            table = with_rows(Table(rows, table.reading.model_copy(update=update), []), rows, inquiry)
        refuse_above("max_series", len(rows), self.spec.name)
        return pl.concat([pl.DataFrame(schema=self.schema), rows], how="diagonal"), table.reading

    def merged(self, db: sa.Connection, sent: pl.DataFrame, replace: bool = False) -> pl.DataFrame:
        """The sent rows beside the stored ones. A blank keeps what `was` there, unless the rows `replace` all."""
        sent = sent.unique(list(self.schema), keep="first", maintain_order=True)
        detail, remedy = f"{{{self.keys[0]}!r}} has an earlier row that differs.", "Send one of the two."
        refuse_rows(sent, ~pl.struct(self.keys).is_first_distinct(), detail, remedy, field=self.keys[0])
        old = self.stored(db).rename({name: f"{name} was" for name in self._fields}).with_columns(is_stored=True)
        rows = sent.join(old, on=self.keys, how="left", nulls_equal=True, maintain_order="left")
        return rows if replace else rows.with_columns(pl.coalesce(name, was(name)) for name in self._fields)

    def save(
        self, db: sa.Connection, rows: pl.DataFrame, read: Reading, notes: list[str], dry_run: bool
    ) -> UploadReport:
        """Store `merged` rows. Needs the writer's lock, which also rolls back a dry run."""
        is_new = pl.col("is_stored").is_null()
        differs = is_new | pl.any_horizontal(pl.col(name).ne_missing(was(name)) for name in self._fields)
        new = rows.filter(differs).with_columns(pl.col(name).fill_null("") for name in self._text_keys)
        if len(changed := new.filter(~is_new)):
            old = unnest(changed.select(self.keys), self.table)
            db.execute(sa.delete(self.table).where(*(self.table.c[name] == old.c[name] for name in self.keys)))
        if len(new):
            copy_frame(db, self.table, new.select(*self.schema))
            versions.note_upload(db)
        named = changed.with_columns(name=self.keys[0], **({"date": self.keys[1]} if self.keys[1:] else {}))
        changes = changes_in(named, self._fields)
        return UploadReport(dry_run=dry_run, read=read, notes=notes, changes=changes, **tally(rows, is_new, differs))

    @property
    def _fields(self) -> list[str]:
        return [name for name in self.schema if name not in self.keys]

    @property
    def _text_keys(self) -> list[str]:
        return [name for name in self.keys if self.schema[name] == pl.String]

    def _query(self) -> sa.Select[*tuple[Any, ...]]:
        columns = (
            sa.func.nullif(column, "").label(column.name) if column.name in self._text_keys else column
            for column in self.table.c
        )
        return sa.select(*columns).order_by(*self.table.primary_key)


def unknown_names(sent: pl.Series, known: pl.Series, about: str) -> list[str]:
    """A note that lists the sent names that are not among the known ones, if there are any."""
    unknown = sent.filter(~sent.is_in(known.unique().implode())).unique(maintain_order=True)
    more = f" and {len(unknown) - _NAMED:,} more" * (len(unknown) > _NAMED)
    return [f"{about}: {', '.join(map(repr, unknown[:_NAMED]))}{more}."] if len(unknown) else []


def refuse_spans(rows: pl.DataFrame, start: str, longest: int, remedy: str) -> None:
    """Raise if a row's `end` is before its start, or so long after that it stands for no end."""
    days = (pl.col("end") - pl.col(start)).dt.total_days()
    detail = f"it ends on {{end}}, before it starts on {{{start}}}."
    refuse_rows(rows, days < 0, detail, "Correct the dates, or the order of day and month (date_order).", field="end")
    detail = f"it lasts from {{{start}}} to {{end}}, which is more than {longest:,} days."
    refuse_rows(rows, days >= longest, detail, remedy, field="end")
