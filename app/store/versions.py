"""One writer of the data at a time, snapshots for readers, and tokens that name each state of the data."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.store.cache import memoized
from app.store.database import lock_behind, try_lock
from app.store.tables.data import data_versions

T = TypeVar("T")
Reader = Callable[[sa.Connection], T]

_LOCK = "data"
_EMPTY = "empty"
_TOKENS = sa.select(data_versions.c.name, data_versions.c.token)
_NEW = insert(data_versions)
_SET_TOKEN = _NEW.on_conflict_do_update(index_elements=["name"], set_={"token": _NEW.excluded.token})


def uploads_version(db: sa.Connection) -> str:
    """Changes whenever settings, sales, items or promotions change."""
    return token(db, "uploads")


def receipts_version(db: sa.Connection) -> str:
    """Changes with the goods receipts, which no forecast depends on."""
    return token(db, "receipts")


def note_receipts(db: sa.Connection) -> None:
    renew(db, "receipts")


def note_upload(db: sa.Connection) -> None:
    renew(db, "uploads")


def token(db: sa.Connection, name: str) -> str:
    """Names the state of one kind of data. A snapshot reads its tokens once."""
    tokens: dict[str, str] = db.get_execution_options().get("snapshot_tokens", {})
    if not tokens:
        tokens.update(db.execute(_TOKENS).all())
    return tokens.get(name, _EMPTY)


def was_ever_renewed(db: sa.Connection, name: str) -> bool:
    return token(db, name) != _EMPTY


def renew(db: sa.Connection, name: str) -> None:
    db.execute(_SET_TOKEN, {"name": name, "token": secrets.token_hex(12)})


@contextmanager
def writing(db: sa.Connection, *, dry_run: bool = False) -> Iterator[None]:
    """Wait for other writers, and keep them out until the transaction ends. An error or a dry run leaves no trace."""
    was_writer = db.info.get("writer")
    try:
        with db.begin_nested() as savepoint:
            lock_behind(db, _LOCK)
            db.info["writer"] = db.get_transaction()
            yield
            if dry_run:
                savepoint.rollback()
            else:
                was_writer = db.get_transaction()
    finally:
        if not db.invalidated:
            db.info["writer"] = was_writer


def try_writing(db: sa.Connection) -> bool:
    """Keep other writers out until the transaction ends, unless one is at work."""
    return try_lock(db, _LOCK)


@contextmanager
def snapshot(db: sa.Connection) -> Iterator[sa.Connection]:
    """A connection whose queries all see one state of the data, and keep no writer waiting.

    It is a second, read-only connection, unless `db` is a snapshot already, or is the writer.
    """
    is_writer = db.in_transaction() and db.info.get("writer") is db.get_transaction()
    if is_writer or "snapshot_tokens" in db.get_execution_options():
        yield db
        return
    with db.engine.connect() as other:
        yield other.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True, snapshot_tokens={})
        other.commit()  # A rollback would make psycopg forget its prepared statements.


def cached_by(token_of: Reader[str]) -> Callable[[Reader[T]], Reader[T]]:
    """Run the decorated reader once for each state of the data, however many threads ask at the same time."""

    def decorate(read: Reader[T]) -> Reader[T]:
        read_once = memoized(1, token_of)(read)

        @wraps(read)
        def read_snapshot(db: sa.Connection) -> T:
            with snapshot(db) as frozen:
                return read_once(frozen)

        return read_snapshot

    return decorate
