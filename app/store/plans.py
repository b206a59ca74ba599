"""Stored forward plans, each a set of named frames. A plan goes with its run, or when newer ones take its place."""

from collections.abc import Iterable

import polars as pl
import sqlalchemy as sa

from app.errors import Changed
from app.store.database import driver, lock
from app.store.tables.plans import plan_parts, plans

KEPT = 12


def find(db: sa.Connection, key: str) -> int | None:
    id: int | None = db.scalar(sa.select(plans.c.id).filter_by(key=key))
    return id


def save(db: sa.Connection, key: str, run: int, parts: Iterable[tuple[str, pl.DataFrame]]) -> int:
    """The plan's id. A caller who comes second waits for the first, and never draws its own `parts`."""
    lock(db, f"plan {key}")
    if (id := find(db, key)) is not None:
        return id
    id = db.execute(plans.insert().values(run_id=run, key=key).returning(plans.c.id)).scalar_one()
    for name, frame in parts:
        content = frame.write_ipc_stream(None, compression="lz4").getvalue()
        driver(db).execute("INSERT INTO plan_parts VALUES (%s, %s, %b)", [id, name, content])
    old = sa.select(plans.c.id).where(plans.c.id != id).order_by(plans.c.id.desc()).offset(KEPT - 1)
    db.execute(plans.delete().where(plans.c.id.in_(old.with_for_update(skip_locked=True))))
    return int(id)


def part(db: sa.Connection, id: int, name: str) -> pl.DataFrame:
    query = f"SELECT content FROM {plan_parts.name} WHERE plan_id = %s AND name = %s"
    if found := driver(db).execute(query, [id, name], binary=True).fetchone():
        return pl.read_ipc_stream(found[0])
    raise Changed("Newer plans have just taken the place of this one.", "Ask for it again.")
