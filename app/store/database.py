"""Connections to Postgres, and the locks that keep concurrent callers apart."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any, cast

import orjson
import psycopg
import sqlalchemy as sa
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from app.errors import CannotStart, InvalidInput, Problem
from app.settings import Settings
from app.store import postgres
from app.store.watchdog import WatchedConnection

log = logging.getLogger(__name__)

REQUESTS_AT_ONCE = 10
POOL_SIZE = 2 * REQUESTS_AT_ONCE + 4
"""A request may take a second connection for its snapshot. The rest are for checks of keys and of health."""
SECONDS_TO_STALL, SECONDS_TO_DIE = 10, 60
"""How long a lock's holder may be silent before `lock_behind` gives up on it, and before it ends its session."""
LONGEST_QUEUE = 900  # seconds
CONNECTION_DEFAULTS: dict[str, Any] = {
    # COPY's text, in frames and in backups, must not depend on how a server is set up.
    "client_encoding": "UTF8",
    "options": "-c DateStyle=ISO -c TimeZone=UTC -c lock_timeout=60s",
    # Without these, a host that vanishes would hang its callers for many minutes.
    "connect_timeout": 3,
    "keepalives_idle": 30,
    "keepalives_interval": 5,
    "tcp_user_timeout": 60_000,
}
_SILENT_HOLDER = sa.text("""
    SELECT pid, extract(epoch FROM clock_timestamp() - state_change) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND datname = current_database() AND wait_event_type = 'Client'
        AND (classid::bigint << 32 | objid::bigint) = hashtextextended(:name, 0)
""")


class DatabaseAway(Problem):
    status, title = 503, "Database unavailable"


class DatabaseBusy(DatabaseAway):
    title = "Database busy"


class DiskFull(Problem):
    status, title = 507, "Disk full"


@contextmanager
def connect(settings: Settings) -> Iterator[tuple[str, sa.Engine]]:
    """Yield the connection string and an engine of the configured database, or else of the embedded one.

    For commands: a failure of the database inside the block leaves it as a `Problem` that quotes Postgres.
    """
    with nullcontext(settings.database_url) if settings.database_url else postgres.embedded(settings.data_dir) as given:
        url = _connection_string(given)
        engine = create_engine(url)
        try:
            yield url, engine
        except (sa.exc.DBAPIError, psycopg.Error) as error:
            remedy = "Check that Postgres is running, and that RESTOCK_DATABASE_URL names a database that Restock owns."
            raise CannotStart(f"Cannot use the database: {_cause(error)}".strip(), remedy) from error
        finally:
            engine.dispose()


def _connection_string(url: str) -> str:
    try:
        given = conninfo_to_dict(url.replace("postgresql+psycopg://", "postgresql://", 1))
    except psycopg.ProgrammingError:
        remedy = "Write it as postgresql://user:password@host:5432/database."
        raise CannotStart("RESTOCK_DATABASE_URL is not a Postgres URL.", remedy) from None
    return make_conninfo("", **CONNECTION_DEFAULTS | given)


def create_engine(url: str) -> sa.Engine:
    """A pool that connects on first use, and replaces connections that a restart of Postgres broke."""
    engine = sa.create_engine(
        "postgresql+psycopg://",
        connect_args=CONNECTION_DEFAULTS | conninfo_to_dict(url),
        execution_options={"url": url},
        pool_size=POOL_SIZE,
        max_overflow=0,
        pool_timeout=10,
        pool_use_lifo=True,
        pool_pre_ping=True,
        hide_parameters=True,
        json_serializer=lambda value: orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS),
        json_deserializer=orjson.loads,
    )
    sa.event.listen(engine, "do_connect", lambda _, __, args, params: WatchedConnection.connect(*args, **params))
    return engine


def url_of(db: sa.Connection) -> str:
    """For another process to connect by."""
    return str(db.get_execution_options()["url"])


def driver(db: sa.Connection) -> psycopg.Connection[Any]:
    """The psycopg connection beneath `db`, in the same transaction: for COPY and binary results."""
    if not db.in_transaction():
        db.begin()
    return cast("psycopg.Connection[Any]", db.connection.driver_connection)


def lock(db: sa.Connection, name: str) -> None:
    """Wait for the lock called `name`, and hold it until the transaction ends."""
    db.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtextextended(name, 0))))


def lock_behind(db: sa.Connection, name: str) -> None:
    """Like `lock`, for one that may be held for minutes: wait for as long as its holder is seen to work."""
    deadline = time.monotonic() + LONGEST_QUEUE
    while not try_lock(db, name):
        db.execute(sa.select(sa.func.pg_stat_clear_snapshot()))
        pid, silence = db.execute(_SILENT_HOLDER, {"name": name}).first() or (None, 0)
        if silence > SECONDS_TO_DIE:
            log.warning("Ending session %d, which has held a lock in silence for %d s", pid, silence)
            db.execute(sa.select(sa.func.pg_terminate_backend(pid)))
        elif silence > SECONDS_TO_STALL or time.monotonic() > deadline:
            raise DatabaseBusy("Another change to the data has stalled, or is very slow.", "Try again in a minute.")
        with suppress(DatabaseBusy), db.begin_nested():
            _lock_briefly(db, name)
            return


def _lock_briefly(db: sa.Connection, name: str) -> None:
    db.execute(sa.text("SET LOCAL lock_timeout = '2s'"))
    try:
        lock(db, name)
    except sa.exc.OperationalError as error:
        if isinstance(problem := explain(error), DatabaseBusy):
            raise problem from error
        raise
    db.execute(sa.text("SET LOCAL lock_timeout TO DEFAULT"))


def try_lock(db: sa.Connection, name: str) -> bool:
    """Like `lock`, but return False at once if another transaction holds it."""
    return bool(db.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(sa.func.hashtextextended(name, 0)))))


def _cause(error: BaseException) -> BaseException:
    """Psycopg's own error, whether it came through SQLAlchemy or straight from `driver`."""
    return error.orig if isinstance(error, sa.exc.DBAPIError) and error.orig else error


def explain(error: BaseException) -> Problem | None:
    """What to tell the user about an error from the database. None if it is a fault of ours."""
    cause = _cause(error)
    if isinstance(cause, psycopg.errors.DiskFull):
        return DiskFull("The database's disk is full, and nothing was stored.", "Free some space, then try again.")
    if isinstance(cause, psycopg.errors.ProgramLimitExceeded):  # Psycopg files it as operational, but no retry helps.
        return InvalidInput("A value is too long for the database.", "Shorten the longest names and codes.")
    if isinstance(cause, psycopg.DataError):
        remedy = "Remove any NUL character from the text, and check that numbers and dates are in range."
        return InvalidInput(f"A value cannot be stored: {str(cause).splitlines()[0]}.", remedy)
    if isinstance(cause, psycopg.errors.LockNotAvailable):
        return DatabaseBusy("Another call has held what this one needs for too long.", "Try again in a few seconds.")
    if isinstance(cause, psycopg.OperationalError | sa.exc.TimeoutError):
        log.error("The database failed: %s", cause)  # Not for the reply: it names hosts and files.
        return DatabaseAway("The database is not answering.", "Try again in a few seconds.")
    return None
