"""The demand that stockouts turned away, as a model estimates it."""

from datetime import date

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.core.arrays import Floats, Ints
from app.core.chunks import chunks
from app.services import compute, history
from app.services.forecasts.stored import require_history
from app.services.history import History
from app.services.ingest.selection import Selection
from app.services.models import registry
from app.services.models.registry import ServingModel
from app.store import versions
from app.store.cache import memoized
from app.store.frames import frame_page
from app.store.paging import Page, Window


class Stockout(BaseModel):
    location: str
    sku: str
    period: date
    sales: float | None
    lost_sales: float = Field(description="Expected demand beyond the sales, given that it was at least the sales.")
    inferred: bool = Field(description="True if the stockout is known from an order run's stock, not from `in_stock`.")


class LostSales(Page[Stockout]):
    model: int
    lost_sales: float = Field(description="Over the whole list.")


def page(db: sa.Connection, chosen: Selection, window: Window, model_id: int | None = None) -> LostSales:
    """The periods in which a series ran out: the latest first, and within a period the largest loss."""
    with versions.snapshot(db) as frozen:
        model, past = registry.serving(frozen, model_id), history.load(frozen)
    require_history(past)
    rows, periods, lost = estimated(model, past)
    wanted = np.ones(len(past), bool)
    for name, value in (("location", chosen.location), ("sku", chosen.sku)):
        if value is not None:
            wanted &= (past.keys[name] == value).to_numpy()
    since, through = (past.calendar.number(day) - past.first for day in (chosen.since, chosen.through))
    found = np.flatnonzero(wanted[rows] & (periods >= since) & (periods <= through))
    shown = found[window.offset : window.offset + window.limit]
    cells = np.arange(len(shown)), periods[shown]
    stockouts = past.keys[rows[shown]].with_columns(
        period=past.calendar.start(past.first + periods[shown]),
        sales=pl.Series(past.take(rows[shown]).sales[cells].astype(float).round(4), nan_to_null=True),
        lost_sales=lost[shown].round(4),
        inferred=past.inferred(rows[shown])[cells],
    )
    listed = frame_page(stockouts, window, Stockout, len(found))
    return LostSales(**dict(listed), model=model.id, lost_sales=lost[found].sum().round(4))


@memoized(2, key=lambda model, past: (model.checksums, past.version))
def estimated(model: ServingModel, past: History) -> tuple[Ints, Ints, Floats]:
    """The row, the column and the estimated lost sales of each stockout: the latest first, then the largest."""
    found = []
    for part, estimates in zip(
        chunks(len(past)), model.forecaster.lost_sales_by_chunk(past, compute.runner()), strict=True
    ):
        rows, periods = np.array(np.nonzero(past.take(part).stockout), np.int32)
        found.append((part.start + rows, periods, estimates[rows, periods]))
    rows, periods, lost = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((-lost, -periods))
    return rows[order], periods[order], lost[order].astype(float)
