"""Goods receipts, from which lead times are learned."""

import sqlalchemy as sa

from app.store.tables import metadata

receipts = sa.Table(
    "receipts",
    metadata,
    sa.Column("id", sa.BigInteger, primary_key=True),
    sa.Column("supplier", sa.Text),
    sa.Column("location", sa.Text),
    sa.Column("sku", sa.Text, nullable=False),
    sa.Column("reference", sa.Text),
    sa.Column("quantity", sa.Double, nullable=False),
    sa.Column("order_date", sa.Date, nullable=False),
    sa.Column("received_date", sa.Date, nullable=False, index=True),
    sa.Column("due_date", sa.Date),
    # The item's terms when the receipt was stored, so that a later change to the item does not rewrite the past.
    sa.Column("item_supplier", sa.Text),
    sa.Column("quoted_days", sa.Double),
)
