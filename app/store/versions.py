"""One writer of the data at a time, and tokens that tell every process when what it has cached is stale."""

import hashlib
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.store.database import lock
from app.store.tables.data import data_versions

T = TypeVar("T")
Reader = Callable[[sa.Connection], T]

_LOCK = "data"
_EMPTY = "empty"
_TOKEN = sa.select(data_versions.c.token).where(data_versions.c.name == sa.bindparam("name"))
_NEW = insert(data_versions)
_SET_TOKEN = _NEW.on_conflict_do_update(index_elements=["name"], set_={"token": _NEW.excluded.token})


def version(db: sa.Connection) -> str:
    """Changes whenever settings, sales, items, promotions or the stockouts inferred from order runs change."""
    return _token(db, "all")


def uploads_version(db: sa.Connection) -> str:
    """Like `version`, but blind to inferred stockouts."""
    return _token(db, "uploads")


def settled_version(db: sa.Connection) -> str:
    """Like `version`, but blind to stockouts that rest only on the stock of the morning after the history."""
    return _token(db, "settled")


def receipts_version(db: sa.Connection) -> str:
    """Changes with the goods receipts, which no forecast depends on."""
    return _token(db, "receipts")


def note_receipts(db: sa.Connection) -> None:
    _store(db, receipts=secrets.token_hex(12))


def note_upload(db: sa.Connection) -> None:
    token = secrets.token_hex(12)
    _store(db, all=token, settled=token, uploads=token)


def note_stockouts(db: sa.Connection, change: bytes, *, settled: bool) -> None:
    """The token follows from the change, so a dry run and the real one after it share their caches."""
    token = hashlib.sha256(version(db).encode() + change + bytes([settled])).hexdigest()[:24]
    _store(db, **dict.fromkeys(["all", "settled"] if settled else ["all"], token))


def _token(db: sa.Connection, name: str) -> str:
    return db.scalar(_TOKEN, {"name": name}) or _EMPTY


def _store(db: sa.Connection, **tokens: str) -> None:
    db.execute(_SET_TOKEN, [{"name": name, "token": token} for name, token in tokens.items()])


@contextmanager
def writing(db: sa.Connection, *, dry_run: bool = False) -> Iterator[None]:
    """Wait for other writers, and keep them out until the transaction ends. An error or a dry run leaves no trace."""
    with db.begin_nested() as savepoint:
        lock(db, _LOCK)
        yield
        if dry_run:
            savepoint.rollback()


@contextmanager
def reading(db: sa.Connection) -> Iterator[None]:
    """Let all the block's queries see one state of the data, by keeping writers out unless `db` is a `snapshot`."""
    with db.begin_nested() as savepoint:
        if not db.get_execution_options().get("snapshot"):
            lock(db, _LOCK, shared=True)
        yield
        savepoint.rollback()


@contextmanager
def snapshot(db: sa.Connection) -> Iterator[sa.Connection]:
    """Another connection, which sees one committed state of the data and so keeps no writer waiting."""
    with db.engine.execution_options(isolation_level="REPEATABLE READ", snapshot=True).connect() as frozen:
        yield frozen


class _Caches:
    """Every reader's results since the last upload. All go at once, so that old arrays are freed first."""

    def __init__(self) -> None:
        self._uploads = _EMPTY
        self._results: dict[object, dict[str, Any]] = {}

    def move_to(self, uploads: str) -> None:
        if uploads != self._uploads:
            self._uploads, self._results = uploads, {}

    def of(self, read: Reader[T]) -> dict[str, T]:
        return self._results.setdefault(read, {})


_caches = _Caches()


def cached_by(token_of: Reader[str], keep: int = 1) -> Callable[[Reader[T]], Reader[T]]:
    """Run the decorated reader once for each state of the data, however many threads ask at the same time."""

    def decorate(read: Reader[T]) -> Reader[T]:
        building = threading.Lock()

        @wraps(read)
        def read_once(db: sa.Connection) -> T:
            if (found := _caches.of(read).get(token_of(db))) is not None:
                return found
            # In this order, no thread waits for a writer while it holds what that writer may need.
            with reading(db), building:
                _caches.move_to(uploads_version(db))
                cache, token = _caches.of(read), token_of(db)
                if token not in cache:
                    if len(cache) == keep:
                        del cache[next(iter(cache))]
                    cache[token] = read(db)
                return cache[token]

        return read_once

    return decorate
