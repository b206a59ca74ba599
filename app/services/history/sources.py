"""Which series supply others, and so need no sales of their own."""

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.arrays import Bools
from app.services.ingest import items
from app.services.lookup import Lookup
from app.store import versions
from app.store.series import KEYS


def named(db: sa.Connection, series: pl.DataFrame) -> Bools:
    """Whether a stored item, or another of these rows, has each row as its `source`."""
    supplying = stored(db)
    if "source" in series and series["source"].null_count() < len(series):
        supplying = pl.concat([supplying, _of(series)]).unique().sort(KEYS)
    return np.zeros(len(series), bool) if supplying.is_empty() else Lookup(supplying).rows(series) >= 0


@versions.cached_by(versions.uploads_version)
def stored(db: sa.Connection) -> pl.DataFrame:
    """`location` and `sku` of each series that the item table names as a source, sorted."""
    return _of(items.stored(db)).unique().sort(KEYS)


def _of(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.filter(pl.col("source") != pl.col("location")).select(location="source", sku="sku")
