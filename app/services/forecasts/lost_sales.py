"""The demand that stockouts turned away, as a model estimates it."""

from datetime import date

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.services import history
from app.services.forecasts import cache
from app.services.ingest.selection import Selection
from app.services.models import registry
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
    model_id, model = registry.serving(db, model_id)
    past = history.load(db)
    rows, periods, lost = cache.lost_sales(model, past)
    panel, wanted = past.panel, np.ones(len(past.panel), bool)
    for name, value in (("location", chosen.location), ("sku", chosen.sku)):
        if value is not None:
            wanted &= (past.keys[name] == value).to_numpy()
    since, through = (panel.calendar.number(day) - panel.first for day in (chosen.since, chosen.through))
    found = np.flatnonzero(wanted[rows] & (periods >= since) & (periods <= through))
    shown = found[window.offset : window.offset + window.limit]
    cells = rows[shown], periods[shown]
    stockouts = past.keys[rows[shown]].with_columns(
        period=panel.calendar.start(panel.first + periods[shown]),
        sales=pl.Series(panel.sales[cells].astype(float).round(4), nan_to_null=True),
        lost_sales=lost[shown].round(4),
        inferred=past.inferred[cells],
    )
    listed = frame_page(stockouts, window, Stockout, len(found))
    return LostSales(**dict(listed), model=model_id, lost_sales=lost[found].sum().round(4))
