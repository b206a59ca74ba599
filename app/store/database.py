"""Connections to Postgres, and the locks that keep concurrent callers apart."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, cast

import orjson
import psycopg
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from app.errors import CannotStart, Problem
from app.settings import Settings
from app.store import postgres

POOL_SIZE = 12


class DatabaseAway(Problem):
    status, title = 503, "Database unavailable"


class DiskFull(Problem):
    status, title = 507, "Disk full"


@contextmanager
def locate(settings: Settings) -> Iterator[str]:
    """Yield the connection string of the configured database, or else of the embedded one, kept running meanwhile."""
    with nullcontext(settings.database_url) if settings.database_url else postgres.embedded(settings.data_dir) as url:
        try:
            given = conninfo_to_dict(url.replace("postgresql+psycopg://", "postgresql://", 1))
        except psycopg.ProgrammingError:
            remedy = "Write it as postgresql://user:password@host:5432/database."
            raise CannotStart("RESTOCK_DATABASE_URL is not a Postgres URL.", remedy) from None
        # Without these, a host that vanishes would hang its callers for many minutes.
        yield make_conninfo("", **{"connect_timeout": 5, "keepalives_idle": 30, "keepalives_interval": 5, **given})


def create_engine(url: str) -> sa.Engine:
    """A pool that connects on first use, and replaces connections that a restart of Postgres broke."""
    return sa.create_engine(
        "postgresql+psycopg://",
        connect_args=conninfo_to_dict(url),
        pool_size=POOL_SIZE,
        max_overflow=POOL_SIZE,
        pool_pre_ping=True,
        hide_parameters=True,
        json_serializer=lambda value: orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS),
        json_deserializer=orjson.loads,
    )


def driver(db: sa.Connection) -> psycopg.Connection[Any]:
    """The psycopg connection beneath `db`, in the same transaction: for COPY and binary results."""
    if not db.in_transaction():
        db.begin()
    return cast("psycopg.Connection[Any]", db.connection.driver_connection)


def lock(db: sa.Connection, name: str, *, shared: bool = False) -> None:
    """Wait for the lock called `name`, and hold it until the transaction ends."""
    take = sa.func.pg_advisory_xact_lock_shared if shared else sa.func.pg_advisory_xact_lock
    db.execute(sa.select(take(sa.func.hashtextextended(name, 0))))


def try_lock(db: sa.Connection, name: str) -> bool:
    """Like `lock`, but return False at once if another transaction holds it."""
    return bool(db.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(sa.func.hashtextextended(name, 0)))))


def outage(error: BaseException) -> Problem | None:
    """What to tell the user if `error` is the database's fault, and None if it is ours or theirs."""
    cause = error.orig if isinstance(error, sa.exc.DBAPIError) else error
    if isinstance(cause, psycopg.errors.DiskFull):
        return DiskFull("The database's disk is full, and nothing was stored.", "Free some space, then try again.")
    if isinstance(cause, psycopg.OperationalError | sa.exc.TimeoutError):
        return DatabaseAway("The database is not answering.", "Try again in a few seconds.")
    return None
