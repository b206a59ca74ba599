"""What the goods receipts need from a change to the items or the suppliers."""

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, distinct_on

from app.store.frames import unnest
from app.store.tables.data import items
from app.store.tables.receipts import receipts
from app.store.tables.suppliers import suppliers


def skus_of(db: sa.Connection, names: list[str]) -> pl.DataFrame:
    """The SKUs that these suppliers have delivered or are named by."""
    named = sa.any_(sa.literal(names, ARRAY(sa.Text)))
    delivered = sa.select(receipts.c.sku).where(
        sa.func.coalesce(receipts.c.supplier, receipts.c.item_supplier) == named
    )
    query = delivered.union(sa.select(items.c.sku).where(items.c.supplier == named))
    return pl.DataFrame({"sku": db.scalars(query).all() if names else []}, {"sku": pl.String})


def keep_quotes(db: sa.Connection, skus: pl.DataFrame) -> None:
    """Before these SKUs' quotes change, put the old one on each receipt that was stored ahead of its terms."""
    if skus.is_empty():
        return
    changing = unnest(skus.unique(), items)
    applies = receipts.c.location.is_(None) | (items.c.location == receipts.c.location) | (items.c.location == "")
    own = sa.case((sa.func.coalesce(items.c.supplier == receipts.c.supplier, True), items.c.lead_time_days))
    supplier = sa.func.coalesce(receipts.c.supplier, receipts.c.item_supplier, items.c.supplier)
    quote = sa.func.coalesce(own, suppliers.c.lead_time_days)
    old = (
        sa.select(receipts.c.id, quote.label("lead_time_days"))
        .select_from(receipts)
        .join(changing, changing.c.sku == receipts.c.sku)
        .outerjoin(items, (items.c.sku == receipts.c.sku) & applies)
        .outerjoin(suppliers, suppliers.c.supplier == supplier)
        .where(receipts.c.quoted_days.is_(None), quote.is_not(None))
        .ext(distinct_on(receipts.c.id))
        .order_by(receipts.c.id, own.is_(None), items.c.location.desc())
        .subquery()
    )
    db.execute(sa.update(receipts).where(receipts.c.id == old.c.id).values(quoted_days=old.c.lead_time_days))
