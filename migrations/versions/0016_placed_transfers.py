"""Transfers between locations are placed as purchases are."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("purchase_orders", sa.Column("source", sa.Text))
    op.add_column("purchase_order_lines", sa.Column("source_stock", sa.Double))
