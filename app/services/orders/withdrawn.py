"""Lines that were to be ordered earlier on an order date, and so may be in an ERP already, and no longer are."""

from datetime import UTC, date, datetime

import polars as pl
import sqlalchemy as sa

from app.services import overrides
from app.services.orders import storage
from app.store.series import KEYS

_ORDERED_FROM = [*KEYS, "supplier", "source"]


def among(db: sa.Connection, lines: pl.DataFrame, day: date) -> pl.DataFrame:
    """Those of these current lines, with a quantity of 0 and the supplier or source that they were to come from.

    A line that was placed is not withdrawn. Nor is one that has more on order now, since that may be the very order.
    """
    lines = lines.filter(pl.col("purchase_order").is_null())
    changes = overrides.quantities_changed(db, day, datetime.min.replace(tzinfo=UTC))
    raised = [(each.location, each.sku) for each in changes if each.quantity]
    raised_keys = pl.DataFrame(raised, schema=dict.fromkeys(KEYS, pl.String), orient="row")
    versions, latest = [], lines
    while len(latest):
        versions += [latest.filter(pl.col("suggested_quantity") > 0), latest.join(raised_keys, KEYS, "semi")]
        earlier = latest.drop_nulls("supersedes").select(*KEYS, run="supersedes")
        runs = [storage.get(db, id) for id in earlier["run"].unique()]
        latest = storage.lines(db, runs).join(earlier, [*KEYS, "run"], "semi") if runs else latest.clear()
    once = pl.concat(each.select(*_ORDERED_FROM, on_order_then="on_order") for each in versions or [lines])
    once = once.group_by(_ORDERED_FROM).agg(pl.min("on_order_then")).sort(_ORDERED_FROM)
    gone = once.join(lines.filter(pl.col("quantity") > 0), _ORDERED_FROM, "anti", nulls_equal=True)
    gone = gone.join(lines.drop("supplier", "source"), KEYS, maintain_order="left")
    return gone.filter(pl.col("on_order") <= pl.col("on_order_then")).with_columns(quantity=0.0).select(lines.columns)
