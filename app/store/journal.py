"""An undo log. While a batch is open, triggers copy each row that the transaction changes, as it was before.

A migration puts a table under it with `SELECT keep_journal_of('name')`. The table needs a primary key.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from app.store.tables import metadata
from app.store.tables.uploads import journal, uploads


@contextmanager
def batch(db: sa.Connection) -> Iterator[int]:
    number = secrets.randbits(63)
    with db.begin_nested():  # On an error, rolling back to here closes the batch too.
        db.execute(sa.select(sa.func.set_config("restock.batch", str(number), True)))
        yield number
        db.execute(sa.select(sa.func.set_config("restock.batch", "", True)))


def tables(db: sa.Connection, number: int) -> list[str]:
    return list(db.scalars(sa.select(journal.c.table_name).where(journal.c.batch == number).distinct()))


def roll_back(db: sa.Connection, number: int) -> None:
    """Put each row that the batch changed as it first found it."""
    for name in tables(db, number):
        keys = " AND ".join(f'kept."{key.name}" = logged."{key.name}"' for key in metadata.tables[name].primary_key)
        own = "FROM journal WHERE batch = :batch AND table_name = :name"
        changed = f"(SELECT (jsonb_populate_record(NULL::{name}, key)).* {own}) AS logged"
        first = f"journal WHERE before IS NOT NULL AND id IN (SELECT min(id) {own} GROUP BY key)"
        for statement in (
            f"DELETE FROM {name} AS kept USING {changed} WHERE {keys}",
            f"INSERT INTO {name} SELECT old.* FROM (SELECT before FROM {first}) AS first,"
            f" jsonb_populate_record(NULL::{name}, before) AS old ON CONFLICT DO NOTHING",
        ):
            db.execute(sa.text(statement), {"batch": number, "name": name})


def discard(db: sa.Connection, *which: sa.ColumnElement[bool]) -> None:
    """These uploads, or all, can no longer be undone."""
    chosen = uploads.c.batch.is_not(None), *which
    db.execute(sa.delete(journal).where(journal.c.batch.in_(sa.select(uploads.c.batch).where(*chosen))))
    db.execute(sa.update(uploads).where(*chosen).values(batch=None))
