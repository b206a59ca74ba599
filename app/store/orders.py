"""Order runs, and which run's line stands for each series and order date."""

import io
from collections.abc import Sequence
from datetime import date
from typing import Any

import polars as pl
import psycopg
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.store.database import driver
from app.store.frames import may_be_among
from app.store.series import KEYS
from app.store.tables.orders import current_order_lines, order_runs

Runs = sa.Select[*tuple[Any, ...]]

_FEW_LINES = 10
_HEADINGS = [column for column in order_runs.c if column.name not in ("fingerprint", "basis", "lines")]
_RUNS = sa.select(*_HEADINGS).order_by(order_runs.c.id.desc())
_BY_FINGERPRINT = _RUNS.where(order_runs.c.fingerprint == sa.bindparam("fingerprint"))
_INSERT = insert(order_runs).on_conflict_do_nothing(index_elements=["fingerprint"]).returning(*_HEADINGS)
_SEQUENCE = sa.func.pg_get_serial_sequence(order_runs.name, "id")
_NEXT_ID = sa.select(sa.func.nextval(_SEQUENCE))
_BEGIN = _NEXT_ID.add_columns(sa.func.set_config("lock_timeout", "10s", True))
# The keys travel as one JSON value each way, which is several times quicker than 100,000 rows or array elements.
# They are sorted, so that runs that overlap cannot deadlock.
_TAKE_OVER = sa.text("""
    WITH claimed AS (
        INSERT INTO current_order_lines (location, sku, order_date, run_id)
        SELECT location, sku, :day, :id FROM json_to_recordset(CAST(:keys AS json)) AS sent (location text, sku text)
        ON CONFLICT (sku, location, order_date) DO UPDATE SET run_id = :id, supersedes = current_order_lines.run_id
        RETURNING location, sku, supersedes
    )
    SELECT json_agg(location), json_agg(sku), json_agg(supersedes) FROM claimed WHERE supersedes IS NOT NULL
""")
_RENUMBER = sa.text("""
    UPDATE current_order_lines AS line SET run_id = :id
    FROM json_to_recordset(CAST(:keys AS json)) AS sent (location text, sku text)
    WHERE (line.sku, line.location, line.order_date) = (sent.sku, sent.location, :day)
""")


def save(db: sa.Connection, values: dict[str, Any], lines: pl.DataFrame) -> tuple[sa.RowMapping, pl.DataFrame] | None:
    """The run's heading, and its lines with the runs that they supersede. None if its fingerprint is stored already.

    It locks only its own series' lines, so only a run for the same series and date can wait for it.
    """
    with driver(db).transaction():
        id, supersedes = _take_over(db, values["order_date"], lines)
        lines = lines.with_columns(supersedes.alias("supersedes"))
        if heading := db.execute(_INSERT, values | {"id": id, "lines": _as_file(lines)}).mappings().first():
            return heading, lines
        raise psycopg.Rollback
    return None


def _as_file(lines: pl.DataFrame) -> bytes:
    """Parquet, or for a few lines an Arrow stream, which is then both smaller and much quicker to write."""
    file = io.BytesIO()
    if len(lines) <= _FEW_LINES:
        lines.write_ipc_stream(file)
    else:
        lines.write_parquet(file, compression_level=1, statistics=False)
    return file.getvalue()


def _take_over(db: sa.Connection, day: date, lines: pl.DataFrame) -> tuple[int, pl.Series]:
    """A new run's id, which is above that of every run that it supersedes, and that run for each line."""
    keys = lines[KEYS].sort("sku", "location") if len(lines) > 1 else lines[KEYS]
    claim: dict[str, Any] = {"id": db.scalar(_BEGIN), "day": day, "keys": keys.write_json()}
    superseded = db.execute(_TAKE_OVER, claim).one()
    if max(superseded[-1] or [0]) > claim["id"]:  # A later run got there first. None can now, as the lines are locked.
        claim["id"] = db.scalar(_NEXT_ID)
        db.execute(_RENUMBER, claim)
    return claim["id"], _for_each(lines, superseded)


def last_id(db: sa.Connection) -> int:
    """The last that any call has drawn, whether or not it has committed."""
    return db.scalar(sa.select(sa.func.pg_sequence_last_value(_SEQUENCE))) or 0


def runs(**equal: object) -> Runs:
    """The headings of the runs with these values, the latest first."""
    return _RUNS.filter_by(**equal)


def first(db: sa.Connection, **equal: object) -> sa.RowMapping | None:
    return db.execute(runs(**equal).limit(1)).mappings().first()


def find(db: sa.Connection, fingerprint: bytes) -> sa.RowMapping | None:
    return db.execute(_BY_FINGERPRINT, {"fingerprint": fingerprint}).mappings().first()


def latest_for(db: sa.Connection, location: str, sku: str) -> sa.RowMapping | None:
    """The run whose line stands for the series' last order date."""
    own = sa.select(current_order_lines.c.run_id).filter_by(location=location, sku=sku)
    return first(db, id=own.order_by(current_order_lines.c.order_date.desc()).limit(1).scalar_subquery())


def lines(db: sa.Connection, id: int) -> pl.DataFrame:
    """As they were first answered, with their items and forecasts."""
    (file,) = driver(db).execute("SELECT lines FROM order_runs WHERE id = %s", [id], binary=True).fetchall()[0]
    return pl.read_parquet(file) if file.startswith(b"PAR1") else pl.read_ipc_stream(file)


def basis(db: sa.Connection, id: int) -> Any:
    return db.scalar(sa.select(order_runs.c.basis).filter_by(id=id))


def superseded_by(db: sa.Connection, id: int, day: date, lines: pl.DataFrame) -> pl.Series:
    """For each of a run's lines, the later run that stands in its place, or null."""
    current = current_order_lines.c
    later = sa.select(*map(sa.func.json_agg, current["location", "sku", "run_id"]))
    later = later.where(current.order_date == day, current.run_id > id, current.supersedes.is_not(None))
    return _for_each(lines, db.execute(later.where(may_be_among(current.sku, lines))).one())


def forget_deleted(db: sa.Connection) -> None:
    """Call after deleting runs."""
    db.execute(current_order_lines.delete().where(~sa.exists().where(order_runs.c.id == current_order_lines.c.run_id)))


def _for_each(lines: pl.DataFrame, runs: Sequence[Any]) -> pl.Series:
    """Each line's run, from an array each of locations, SKUs and runs. Those are null if they would be empty."""
    locations, skus, ids = (array or [] for array in runs)
    if not ids:
        return pl.Series(dtype=pl.Int64).clear(len(lines))
    found = dict(zip(zip(locations, skus, strict=True), ids, strict=True))
    return pl.Series([found.get(key) for key in lines[KEYS].iter_rows()], dtype=pl.Int64)
