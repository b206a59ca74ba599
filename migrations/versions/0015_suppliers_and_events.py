"""Suppliers, their closures, and events."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.create_table(
        "suppliers",
        sa.Column("supplier", sa.Text, primary_key=True),
        sa.Column("lead_time_days", sa.Double),
        sa.Column("order_every_days", sa.Double),
        sa.Column("order_days", sa.Text),
        sa.Column("minimum_value", sa.Double),
        sa.Column("order_cost", sa.Double),
    )
    op.create_table(
        "closures",
        sa.Column("supplier", sa.Text, primary_key=True),
        sa.Column("start", sa.Date, primary_key=True),
        sa.Column("end", sa.Date, nullable=False),
    )
    op.create_table(
        "events",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("date", sa.Date, primary_key=True),
        sa.Column("location", sa.Text, primary_key=True),
        sa.Column("category", sa.Text, primary_key=True),
        sa.Column("category_value", sa.Text, primary_key=True),
        sa.Column("end", sa.Date, nullable=False),
    )
    for table in ("suppliers", "closures", "events"):
        op.execute(f"SELECT keep_journal_of('{table}')")
