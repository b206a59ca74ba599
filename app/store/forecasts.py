"""Stored forecasts, as batches of numpy arrays. They are derived data: any of them may be deleted at any time."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from app.store import versions
from app.store.database import driver, try_lock
from app.store.tables.models import forecast_batches, forecasts

KEPT = 6
"""Forecasts from the present uploads: for several models, horizons and back-dated calls."""


def names(db: sa.Connection, key: str, horizon: int) -> list[str]:
    """Of a forecast's arrays, in the order in which they were saved. Empty if it is not stored."""
    return db.scalar(sa.select(forecasts.c.arrays).filter_by(key=key, horizon=horizon)) or []


def batches(db: sa.Connection, key: str, horizon: int, name: str) -> Iterator[NDArray[Any]]:
    """One array's rows, as they were saved. `db` is busy until the end."""
    query = """SELECT content FROM forecast_batches JOIN forecasts ON id = forecast_id
        WHERE key = %s AND horizon = %s AND name = %s ORDER BY batch"""
    with driver(db).cursor(binary=True) as cursor:
        for (content,) in cursor.stream(query, (key, horizon, name)):
            yield np.load(io.BytesIO(content))


def save(db: sa.Connection, key: str, horizon: int, uploads: str, arrays: dict[str, Iterable[NDArray[Any]]]) -> None:
    """Store a forecast and delete old ones, unless it is stored or old itself, or another caller is storing one."""
    if not try_lock(db, "stored forecasts") or names(db, key, horizon) or uploads != versions.uploads_version(db):
        return
    added = forecasts.insert().values(key=key, horizon=horizon, uploads=uploads, arrays=list(arrays))
    id = db.execute(added.returning(forecasts.c.id)).scalar_one()
    for name, parts in arrays.items():
        for number, part in enumerate(parts):
            np.save(content := io.BytesIO(), part)
            row = {"forecast_id": id, "name": name, "batch": number, "content": content.getvalue()}
            db.execute(forecast_batches.insert(), row)
    newest = sa.select(forecasts.c.id).filter_by(uploads=uploads).order_by(forecasts.c.id.desc()).limit(KEPT)
    db.execute(forecasts.delete().where(forecasts.c.id.not_in(newest)))
