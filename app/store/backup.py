"""Backups: a zip of one COPY file for each table, with a manifest. Any supported Postgres can restore any other's."""

import json
import shutil
import zipfile
import zlib
from typing import IO

import sqlalchemy as sa
from psycopg import sql

from app.errors import Conflict, InvalidInput, NotFound
from app.store import queue, schema
from app.store.database import driver, lock
from app.store.tables.models import forecast_batches, forecasts
from app.store.tables.plans import plan_parts, plans

MANIFEST = "manifest.json"
LEFT_OUT = ("alembic_version", forecasts.name, forecast_batches.name, plans.name, plan_parts.name)
SEQUENCES = sa.text("SELECT sequencename, last_value FROM pg_sequences WHERE schemaname = current_schema()")


def save(engine: sa.Engine, file: IO[bytes]) -> dict[str, int]:
    """Write one consistent snapshot while the service runs on. Returns the rows of each table."""
    snapshot = engine.execution_options(isolation_level="REPEATABLE READ")
    with snapshot.begin() as db, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        revision = schema.revision(db)
        if revision is None:
            raise NotFound("The database holds nothing of Restock's.", "Check --data-dir or RESTOCK_DATABASE_URL.")
        rows, cursor = {}, driver(db).cursor()
        for table in _tables(db):
            with archive.open(table.name, "w", force_zip64=True) as out, cursor.copy(_copy(table, "TO STDOUT")) as copy:
                out.writelines(copy)
            rows[table.name] = cursor.rowcount
        sequences = {name: last for name, last in db.execute(SEQUENCES) if last is not None}
        archive.writestr(MANIFEST, json.dumps({"revision": revision, "rows": rows, "sequences": sequences}))
    return rows


def restore(db: sa.Connection, file: IO[bytes]) -> dict[str, int]:
    """Fill an empty database in the caller's transaction, and upgrade it. Returns the rows of each table."""
    lock(db, "schema")
    if sa.inspect(db).get_table_names():
        remedy = "Restore into a new --data-dir, or an empty database at RESTOCK_DATABASE_URL."
        raise Conflict("The database already has tables, and a restore never overwrites.", remedy)
    try:
        with zipfile.ZipFile(file) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            schema.migrate(db, manifest["revision"])
            _fill(db, archive)
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError) as error:
        raise InvalidInput(f"This is not a whole Restock backup: {error}.", "Use another copy.") from error
    for name, last in manifest["sequences"].items():
        db.execute(sa.select(sa.func.setval(sa.func.quote_ident(name), last)))
    schema.migrate(db)
    db.execute(sa.text("ANALYZE"))
    return dict(manifest["rows"])


def _fill(db: sa.Connection, archive: zipfile.ZipFile) -> None:
    if damaged := archive.testzip():
        raise zipfile.BadZipFile(f"the checksum of {damaged} is wrong")
    tables, cursor = _tables(db), driver(db).cursor()
    # The migrations put in default rows, and the backup has its own.
    names = sql.SQL(", ").join(sql.Identifier(table.name) for table in tables)
    cursor.execute(sql.SQL("TRUNCATE {} CASCADE").format(names))  # Plans are left out, and refer to runs.
    for table in tables:
        with archive.open(table.name) as rows, cursor.copy(_copy(table, "FROM STDIN")) as copy:
            shutil.copyfileobj(rows, copy)


def _tables(db: sa.Connection) -> list[sa.Table]:
    """The tables as they are in this database, whatever its release, parents first.

    The queue is left out: a worker queues again any open job that has no entry. Forecasts and plans are made again too.
    """
    found = sa.MetaData()
    found.reflect(db, only=lambda name, _: name not in LEFT_OUT and not name.startswith(queue.PREFIX))
    return found.sorted_tables


def _copy(table: sa.Table, direction: str) -> sql.Composed:
    columns = sql.SQL(", ").join(sql.Identifier(name) for name in sorted(table.columns.keys()))
    return sql.SQL("COPY {} ({}) {}").format(sql.Identifier(table.name), columns, sql.SQL(direction))
