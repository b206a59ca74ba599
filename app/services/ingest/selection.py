"""Choosing stored cells by series and date, to list them or to delete them."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.store import series, versions
from app.store.blocks import Blocks
from app.store.paging import Window

EARLIEST, LATEST = date(1800, 1, 1), date(2300, 1, 1)
"""Outside any date that can be stored, and with room for arithmetic."""


@dataclass(frozen=True)
class Selection:
    """None means any. Both dates are included."""

    location: str | None = None
    sku: str | None = None
    since: date = EARLIEST
    through: date = LATEST

    @property
    def has_dates(self) -> bool:
        return (self.since, self.through) != (EARLIEST, LATEST)

    def series(self, db: sa.Connection) -> pl.DataFrame:
        return series.find(db, *(None if name is None else [name] for name in (self.location, self.sku)))

    def holds_series(self) -> pl.Expr:
        named = {"location": self.location, "sku": self.sku}
        return pl.all_horizontal(True, *(pl.col(key) == name for key, name in named.items() if name is not None))


def page_of_cells(db: sa.Connection, blocks: Blocks, chosen: Selection, window: Window) -> tuple[pl.DataFrame, int]:
    """One window of the chosen cells by location, SKU and date, and how many there are in all."""
    with versions.snapshot(db) as db:
        found = chosen.series(db).sort(series.KEYS)
        by_id = np.zeros(series.count(db), np.int64)
        for _, cells in blocks.scan(db, found["series"], chosen.since, chosen.through):
            by_id[cells["series"]] += 1
        counts = by_id[found["series"].to_numpy()]
        before = counts.cumsum() - counts
        in_window = (before + counts > window.offset) & (before < window.offset + window.limit)
        wanted = found.filter(in_window)
        rows = wanted.join(blocks.read(db, wanted["series"], chosen.since, chosen.through), on="series")
    skipped = int(before[in_window][0]) if len(wanted) else 0
    return rows.sort(*series.KEYS, "date").slice(window.offset - skipped, window.limit), int(counts.sum())
