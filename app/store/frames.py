"""Whole frames in and out of Postgres by COPY, with no Python object for each value."""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl
import sqlalchemy as sa
from psycopg import sql
from sqlalchemy.dialects.postgresql import ARRAY

from app.store.database import driver
from app.store.paging import Page, T, Window

Schema = Mapping[str, pl.DataType | type[pl.DataType]]
_FEW = 1000


def read_frame(db: sa.Connection, query: sa.Select[*tuple[Any, ...]], schema: Schema) -> pl.DataFrame:
    """The rows of `query`. `schema` names and types its columns in order: text, numbers, dates and booleans."""
    compiled = query.compile(dialect=db.dialect, compile_kwargs={"render_postcompile": True})
    text = io.BytesIO()
    statement = f"COPY ({compiled}) TO STDOUT (FORMAT csv)".encode()
    with driver(db).cursor() as cursor, cursor.copy(statement, compiled.params) as copy:
        text.writelines(copy)
    if not text.tell():
        return pl.DataFrame(schema=schema)
    flags = [name for name, dtype in schema.items() if dtype == pl.Boolean]
    frame = pl.read_csv(text.getvalue(), has_header=False, schema={**schema, **dict.fromkeys(flags, pl.String)})
    return frame.with_columns(pl.col(name) == "t" for name in flags)


def copy_frame(db: sa.Connection, table: sa.Table, frame: pl.DataFrame) -> None:
    """Insert the frame's rows. Its columns are named as the table's, and JSON is given as text."""
    if frame.is_empty():
        return
    names = sql.SQL(", ").join(map(sql.Identifier, frame.columns))
    statement = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv)").format(sql.Identifier(table.name), names)
    with driver(db).cursor() as cursor, cursor.copy(statement) as copy:
        for part in frame.iter_slices(100_000):
            copy.write(part.write_csv(include_header=False))


def unnest(frame: pl.DataFrame, like: sa.Table) -> sa.TableValuedAlias:
    """The frame as a table in a query, with the types of the columns of the same names in `like`."""
    types = (sa.Text() if column.dtype == pl.String else like.c[column.name].type for column in frame)
    arrays = (sa.literal(column.to_list(), ARRAY(kind)) for column, kind in zip(frame, types, strict=True))
    return sa.func.unnest(*arrays).table_valued(*frame.columns).render_derived()


def may_be_among(sku: sa.ColumnElement[str], keys: pl.DataFrame) -> sa.ColumnElement[bool]:
    """Narrows a query to a few series' SKUs. For many it is quicker to read every row, and join afterwards."""
    return sku == sa.any_(sa.literal(keys["sku"].to_list(), ARRAY(sa.Text))) if len(keys) <= _FEW else sa.true()


class BySku:
    """A query with `may_be_among`, built once, for a path on which building it each time would show."""

    def __init__(self, query: Callable[[sa.ColumnElement[bool]], sa.Executable], sku: sa.ColumnElement[str]) -> None:
        self._few, self._all = query(sku == sa.any_(sa.bindparam("skus", type_=ARRAY(sa.Text)))), query(sa.true())

    def rows(self, db: sa.Connection, keys: pl.DataFrame, **values: object) -> Sequence[sa.Row[*tuple[Any, ...]]]:
        if len(keys) > _FEW:
            return db.execute(self._all, values).all()
        return db.execute(self._few, values | {"skus": keys["sku"].to_list()}).all()


def frame_page(rows: pl.DataFrame, window: Window, model: type[T], total: int) -> Page[T]:
    """The rows of one window as a page of `model`s."""
    items = [model.model_validate(row) for row in rows.iter_rows(named=True)]
    return Page(items=items, total=total, limit=window.limit, offset=window.offset)
