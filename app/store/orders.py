"""Order runs, and which run's line stands for each series and order date."""

import io
from collections.abc import Sequence
from datetime import date
from functools import cache
from typing import Any

import polars as pl
import polars.selectors as cs
import psycopg
import sqlalchemy as sa

from app.store.database import driver
from app.store.frames import may_be_among
from app.store.series import KEYS
from app.store.tables.orders import current_order_lines, order_forecasts, order_runs

Runs = sa.Select[*tuple[Any, ...]]

FEW_LINES = 10
"""A run with no more than this is one Arrow stream, which is then both smaller and much quicker than Parquet."""
FORECAST = cs.starts_with("forecast_") - cs.by_name("forecast_overrides", require_all=False)

_BATCH, _ROW_GROUP = 1000, 10_000  # lines
_UNLISTED = ("fingerprint", "planned_on", "basis", "lines")
_HEADINGS = [column for column in order_runs.c if column.name not in _UNLISTED]
_RUNS = sa.select(*_HEADINGS).order_by(order_runs.c.id.desc())
_CURRENT = current_order_lines.c
_STANDING = sa.select(sa.func.count()).where(
    _CURRENT.order_date == order_runs.c.order_date, _CURRENT.run_id == order_runs.c.id
)
_BY_FINGERPRINT = (
    _RUNS.add_columns((_STANDING.scalar_subquery() == order_runs.c.line_count).label("stands"))
    .where(order_runs.c.fingerprint == sa.bindparam("fingerprint"))
    .limit(1)
)
_TWIN = _RUNS.filter_by(id=sa.bindparam("id"), fingerprint=sa.bindparam("fingerprint"))
_INSERT = order_runs.insert().returning(*_HEADINGS)
_SEQUENCE = sa.func.pg_get_serial_sequence(order_runs.name, "id")
_NEXT_ID = sa.select(sa.func.nextval(_SEQUENCE))
_BEGIN = _NEXT_ID.add_columns(sa.func.set_config("lock_timeout", "10s", True))
_RECALLED = ("quantity", "available", "inventory_position", "cycle_start", "source", "supplier", "value")
_TOLD, _TOLD_NOW = ", ".join(_RECALLED), ", ".join(f"excluded.{name}" for name in _RECALLED)
# The keys travel as one JSON value each way, which is several times quicker than 100,000 rows or array elements.
# They are sorted, so that runs that overlap cannot deadlock.
_TAKE_OVER = sa.text(f"""
    WITH claimed AS (
        INSERT INTO current_order_lines (order_date, run_id, location, sku, {_TOLD})
        SELECT :day, :id, location, sku, {_TOLD}
        FROM json_populate_recordset(NULL::current_order_lines, CAST(:keys AS json))
        ON CONFLICT (sku, location, order_date) DO UPDATE
        SET run_id = :id, supersedes = current_order_lines.run_id, ({_TOLD}) = ({_TOLD_NOW})
        RETURNING location, sku, supersedes
    )
    SELECT json_agg(location), json_agg(sku), json_agg(supersedes) FROM claimed WHERE supersedes IS NOT NULL
""")
_RENUMBER = sa.text("""
    UPDATE current_order_lines AS line SET run_id = :id
    FROM json_to_recordset(CAST(:keys AS json)) AS sent (location text, sku text)
    WHERE (line.sku, line.location, line.order_date) = (sent.sku, sent.location, :day)
""")


def save(
    db: sa.Connection, values: dict[str, Any], lines: pl.DataFrame, recalled: pl.DataFrame, afresh: bool
) -> tuple[sa.RowMapping, pl.DataFrame | None]:
    """The run's heading, and its lines with the runs that they supersede.

    The first lines become current, one for each row of `recalled`, which has columns of `current_order_lines`.
    Unless `afresh`, a run with the same fingerprint that stands is kept: the heading is its own, with no lines.
    It locks only its own series' lines, so only a run for the same series and date can wait for it.
    """
    with driver(db).transaction():
        id, supersedes = _take_over(db, values["order_date"], recalled)
        if afresh or not (twin := _twin(db, values["fingerprint"], supersedes)):
            supersedes = supersedes.alias("supersedes").append(supersedes.clear(len(lines) - len(recalled)))
            lines = lines.clone().replace_column(lines.get_column_index("supersedes"), supersedes)
            return _insert(db, values | {"id": id}, lines), lines
        raise psycopg.Rollback
    assert twin
    return twin, None


def _twin(db: sa.Connection, fingerprint: bytes, supersedes: pl.Series) -> sa.RowMapping | None:
    if supersedes.null_count() or supersedes.min() != supersedes.max():
        return None
    return db.execute(_TWIN, {"id": supersedes[0], "fingerprint": fingerprint}).mappings().first()


def _insert(db: sa.Connection, values: dict[str, Any], lines: pl.DataFrame) -> sa.RowMapping:
    file = io.BytesIO()
    if len(lines) <= FEW_LINES:
        lines.write_ipc_stream(file)
    else:
        lines.drop(FORECAST).write_parquet(file, compression_level=1, statistics=False, row_group_size=_ROW_GROUP)
    heading = db.execute(_INSERT, values | {"lines": file.getvalue()}).mappings().one()
    if len(lines) > FEW_LINES:
        with driver(db).cursor() as cursor, cursor.copy("COPY order_forecasts FROM STDIN (FORMAT binary)") as copy:
            copy.set_types([column.type.compile(db.dialect).lower() for column in order_forecasts.c])
            for batch, part in enumerate(lines.select(FORECAST).iter_slices(_BATCH)):
                copy.write_row((values["id"], batch, part.write_ipc_stream(None, compression="lz4").getvalue()))
    return heading


def _take_over(db: sa.Connection, day: date, lines: pl.DataFrame) -> tuple[int, pl.Series]:
    """A new run's id, which is above that of every run that it supersedes, and that run for each line."""
    keys = lines.sort("sku", "location") if len(lines) > 1 else lines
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


def find_standing(db: sa.Connection, fingerprint: bytes) -> sa.RowMapping | None:
    """The run with this fingerprint, unless a later one supersedes any of its lines."""
    found = db.execute(_BY_FINGERPRINT, {"fingerprint": fingerprint}).mappings().first()
    return found if found and found["stands"] else None


def standing(db: sa.Connection, day: date) -> Sequence[sa.RowMapping]:
    """The runs that have a current line on that order date, the earliest first."""
    has_line = sa.exists().where(_CURRENT.order_date == day, _CURRENT.run_id == order_runs.c.id)
    query = sa.select(*_HEADINGS).where(order_runs.c.order_date == day, has_line)
    return db.execute(query.order_by(order_runs.c.id)).mappings().all()


def planned_on(db: sa.Connection, ids: Sequence[int]) -> dict[int, Any]:
    wanted = order_runs.c.id == sa.any_(sa.literal(list(ids), sa.ARRAY(sa.BigInteger)))
    return dict(db.execute(sa.select(order_runs.c.id, order_runs.c.planned_on).where(wanted)).all())


def order_dates(db: sa.Connection, limit: int) -> Sequence[date]:
    """The latest first."""
    return db.scalars(sa.select(order_runs.c.order_date).distinct().order_by(sa.desc("order_date")).limit(limit)).all()


def current_for(db: sa.Connection, location: str, sku: str, day: date | None = None) -> sa.RowMapping | None:
    """The run whose line stands for the series on that order date, or else on its last."""
    own = sa.select(_CURRENT.run_id).filter_by(location=location, sku=sku, **({"order_date": day} if day else {}))
    return first(db, id=own.order_by(_CURRENT.order_date.desc()).limit(1).scalar_subquery())


def lines(db: sa.Connection, ids: Sequence[int]) -> list[pl.DataFrame]:
    """Of each run, in the order of their ids: its lines and items as stored, each with its `row`."""
    return [_without_forecasts(file).with_row_index("row") for file in _files(db, ids)]


def line(db: sa.Connection, id: int, location: str, sku: str) -> pl.DataFrame:
    """One row of `lines`, or none. Of the other lines, it decodes only names and those in the same row group."""
    stored = _scan(_files(db, [id])[0]).drop(FORECAST)
    rows = stored.select(KEYS).with_row_index("row").filter(location=location, sku=sku).collect()["row"]
    row = rows[0] if len(rows) else 0
    return stored.slice(row, len(rows)).with_row_index("row", row).collect()


def forecasts(db: sa.Connection, id: int, rows: pl.Series) -> pl.DataFrame:
    """The forecast columns of these rows of a run."""
    batches = (rows // _BATCH).unique().sort()
    query = "SELECT content FROM order_forecasts WHERE run_id = %s AND batch = ANY(%s) ORDER BY batch"
    if found := driver(db).execute(query, [id, batches.to_list()], binary=True).fetchall():
        places = batches.search_sorted(rows // _BATCH) * _BATCH + rows % _BATCH
        return pl.concat(pl.read_ipc_stream(content) for (content,) in found)[places]
    # A small run holds its own, as does every run of release 0.1.0.
    first, last = int(rows.to_numpy().min()), int(rows.to_numpy().max())
    return _scan(_files(db, [id])[0]).select(FORECAST).slice(first, last - first + 1).collect()[rows - first]


def _files(db: sa.Connection, ids: Sequence[int]) -> list[bytes]:
    query = "SELECT lines FROM order_runs WHERE id = ANY(%s) ORDER BY id"
    return [file for (file,) in driver(db).execute(query, [list(ids)], binary=True).fetchall()]


def _without_forecasts(file: bytes) -> pl.DataFrame:
    if file.startswith(b"PAR1"):
        return _scan(file).drop(FORECAST).collect()
    stored = pl.read_ipc_stream(file)
    for name in _forecast_names(tuple(stored.columns)):  # Several times quicker than a query.
        stored.drop_in_place(name)
    return stored


@cache
def _forecast_names(columns: tuple[str, ...]) -> tuple[str, ...]:
    return cs.expand_selector(pl.DataFrame(schema=columns), FORECAST)


def _scan(file: bytes) -> pl.LazyFrame:
    return pl.scan_parquet(file) if file.startswith(b"PAR1") else pl.read_ipc_stream(file).lazy()


def basis(db: sa.Connection, id: int) -> Any:
    return db.scalar(sa.select(order_runs.c.basis).filter_by(id=id))


def superseded_by(db: sa.Connection, id: int, day: date, lines: pl.DataFrame) -> pl.Series:
    """For each of a run's lines, the later run that stands in its place, or null."""
    later = sa.select(*map(sa.func.json_agg, _CURRENT["location", "sku", "run_id"]))
    later = later.where(_CURRENT.order_date == day, _CURRENT.run_id > id, may_be_among(_CURRENT.sku, lines))
    return _for_each(lines, db.execute(later).one())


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
