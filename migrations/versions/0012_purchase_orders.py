"""Placed orders, what each run was planned on, and forecast overrides for a category."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.drop_constraint("order_runs_fingerprint_key", "order_runs")
    op.create_index("ix_order_runs_fingerprint", "order_runs", ["fingerprint"])
    op.add_column("order_runs", sa.Column("planned_on", JSONB))
    op.drop_index("current_order_lines_superseding")
    op.create_index("current_order_lines_by_run", "current_order_lines", ["order_date", "run_id"])
    op.create_table(
        "order_forecasts",
        sa.Column("run_id", sa.BigInteger, sa.ForeignKey("order_runs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("batch", sa.Integer, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.execute("ALTER TABLE order_forecasts ALTER content SET STORAGE EXTERNAL")  # Compressed already.
    op.alter_column("overrides", "location", nullable=True)
    op.alter_column("overrides", "sku", nullable=True)
    for name in ("category", "category_value", "withdrawn_by"):
        op.add_column("overrides", sa.Column(name, sa.Text))
    op.create_table(
        "purchase_orders",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("order_date", sa.Date, nullable=False, index=True),
        sa.Column("supplier", sa.Text),
        sa.Column("reference", sa.Text),
        sa.Column("placed_by", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now()),
        sa.Column("cancelled_by", sa.Text),
        sa.Column("cancelled_at", sa.DateTime(timezone=True)),
    )
    order = sa.ForeignKey("purchase_orders.id", ondelete="CASCADE")
    op.create_table(
        "purchase_order_lines",
        sa.Column("purchase_order", sa.BigInteger, order, primary_key=True),
        sa.Column("sku", sa.Text(collation="C"), primary_key=True),
        sa.Column("location", sa.Text(collation="C"), primary_key=True),
        sa.Column("quantity", sa.Double, nullable=False),
        sa.Column("unit_cost", sa.Double),
        sa.Column("unit_price", sa.Double),
        sa.Column("due_date", sa.Date, nullable=False),
        sa.Column("arrival_date", sa.Date, nullable=False),
        sa.Column("on_hand", sa.Double, nullable=False),
        sa.Column("daily_demand", sa.Double, nullable=False),
        sa.Column("open_before", sa.Text, nullable=False),
        sa.Column("shown_on", sa.Date),
        sa.Index("purchase_order_lines_by_sku", "sku", "arrival_date"),
    )
