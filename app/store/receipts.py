"""What the goods receipts need from a change to the items."""

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import distinct_on

from app.store.frames import unnest
from app.store.tables.data import items
from app.store.tables.receipts import receipts


def keep_quotes(db: sa.Connection, skus: pl.DataFrame) -> None:
    """Before these SKUs' quotes change, put the old one on each receipt that was stored ahead of its item."""
    if skus.is_empty():
        return
    changing = unnest(skus.unique(), items)
    applies = receipts.c.location.is_(None) | (items.c.location == receipts.c.location) | (items.c.location == "")
    old = (
        sa.select(receipts.c.id, items.c.lead_time_days)
        .join(items, (items.c.sku == receipts.c.sku) & applies)
        .join(changing, changing.c.sku == receipts.c.sku)
        .where(receipts.c.quoted_days.is_(None), items.c.lead_time_days.is_not(None))
        .where(sa.func.coalesce(items.c.supplier == receipts.c.supplier, True))
        .ext(distinct_on(receipts.c.id))
        .order_by(receipts.c.id, items.c.location.desc())
        .subquery()
    )
    db.execute(sa.update(receipts).where(receipts.c.id == old.c.id).values(quoted_days=old.c.lead_time_days))
