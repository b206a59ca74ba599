"""Goods receipts."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "receipts",
        sa.Column("id", sa.BigInteger, primary_key=True),
        sa.Column("supplier", sa.Text),
        sa.Column("location", sa.Text),
        sa.Column("sku", sa.Text, nullable=False),
        sa.Column("reference", sa.Text),
        sa.Column("quantity", sa.Double, nullable=False),
        sa.Column("order_date", sa.Date, nullable=False),
        sa.Column("received_date", sa.Date, nullable=False, index=True),
        sa.Column("due_date", sa.Date),
        sa.Column("item_supplier", sa.Text),
        sa.Column("quoted_days", sa.Double),
    )
