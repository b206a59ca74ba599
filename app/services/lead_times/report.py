"""Quoted against measured lead times, by supplier and by item."""

from datetime import date
from typing import Literal

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.services import preferences
from app.services.ingest import receipts
from app.services.lead_times import evidence
from app.store.cache import memoized
from app.store.frames import frame_page
from app.store.paging import Page, Window
from app.store.series import KEYS

By = Literal["supplier", "item"]

_LEVELS = {"median_days": 0.5, "p90_days": 0.9}
_ITEM = ["supplier", *KEYS]


class LeadTime(BaseModel):
    """A supplier, or one of its items. Each purchase order counts once, however many lines and deliveries it had."""

    supplier: str | None
    location: str | None = Field(None, description="Null on a supplier's row.")
    sku: str | None = Field(None, description="Null on a supplier's row.")
    orders: int = Field(description="Purchase orders received.")
    last_received: date
    quoted_days: float | None = Field(description="Today's `lead_time_days`: for a supplier, its orders' median.")
    median_days: float = Field(description="Half of the orders came within this.")
    p90_days: float = Field(description="Nine in ten came within this.")
    late_share: float | None = Field(description="Of orders, those that came after their due date, or else the quote.")
    planned_median_days: float = Field(description="What is expected of the next order, open orders aside.")
    planned_p90_days: float


def page(
    db: sa.Connection, window: Window, by: By | None = None, search: str = "", **named: str | None
) -> Page[LeadTime]:
    """`named` may hold a `supplier`, `location` and `sku`, and `search` a part of any of them."""
    named = {name: value for name, value in named.items() if value is not None}
    rows = _deliveries(db, evidence.state(db))
    rows = rows.filter(True, *(pl.col(name).fill_null("") == value for name, value in named.items()))
    if search:
        rows = rows.filter(
            pl.any_horizontal(pl.col(_ITEM).str.to_lowercase().str.contains(search.lower(), literal=True))
        )
    keys = _ITEM if by == "item" or (by is None and named.keys() & KEYS) else ["supplier"]
    found = _summary(rows, keys)
    delay = pl.col("median_days") - pl.col("quoted_days")
    found = found.sort(-delay, -pl.col("orders"), *keys, nulls_last=True)
    return frame_page(found.slice(window.offset, window.limit), window, LeadTime, len(found))


@memoized(1, key=lambda db, state: state)
def _deliveries(db: sa.Connection, state: str) -> pl.DataFrame:
    """Every receipt, the quickest first, with its share of its line and what is planned for its item."""
    settings = preferences.load(db)
    rows = receipts.measured(db, date.max).with_columns(quoted_days=pl.coalesce("quote", "quoted_days"))
    items = rows.group_by(_ITEM).agg(lead_time_days=pl.max("quoted_days").fill_null(settings.lead_time_days))
    planned = evidence.estimate(db, items, date.max).quantiles(np.array([*_LEVELS.values()]))
    items = items[_ITEM].hstack(pl.DataFrame(planned, [f"planned_{name}" for name in _LEVELS], orient="row"))
    days = (pl.col("received_date") - pl.col("order_date")).dt.total_days()
    late = pl.coalesce(pl.col("received_date") > pl.col("due_date"), days > pl.col("quote_then").ceil())
    share = pl.col("quantity") / pl.col("quantity").sum().over(*_ITEM, "order_date")
    rows = rows.select(*_ITEM, "order_date", "received_date", "quoted_days", days=days, late=late, share=share)
    return rows.join(items, on=_ITEM, nulls_equal=True).sort("days")


def _summary(rows: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    weight, late = pl.col("weight"), pl.col("late")
    rows = rows.with_columns(weight=pl.col("share") / pl.col("share").sum().over(*keys, "order_date"))
    rows = rows.with_columns(within=(weight.cum_sum() / weight.sum()).over(keys) + 1e-9)
    found = rows.group_by(keys).agg(
        pl.col("quoted_days", "^planned_.*$").median(),
        orders=weight.sum().round().cast(pl.Int64),
        last_received=pl.max("received_date"),
        late_share=(weight * late).sum() / (weight * late.is_not_null()).sum(),
        **{name: pl.when(pl.col("within") >= level).then("days").min() for name, level in _LEVELS.items()},
    )
    return found.with_columns(pl.col("late_share").fill_nan(None).round(4))
