"""Backorders, shelf lives and sources of items, and what later calls need of each current line."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("items", sa.Column("unmet_demand", sa.Text))
    op.add_column("items", sa.Column("shelf_life_days", sa.Double))
    op.add_column("items", sa.Column("source", sa.Text))
    for name in ("quantity", "available", "inventory_position", "value"):
        op.add_column("current_order_lines", sa.Column(name, sa.Double))
    op.add_column("current_order_lines", sa.Column("cycle_start", sa.Date))
    for name in ("source", "supplier"):
        op.add_column("current_order_lines", sa.Column(name, sa.Text))
