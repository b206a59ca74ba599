"""Forward plans. They are derived from the rest, so both tables are unlogged, and backups leave them out."""

import sqlalchemy as sa

from app.store.tables import metadata

plans = sa.Table(
    "plans",
    metadata,
    sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
    sa.Column("run_id", sa.BigInteger, sa.ForeignKey("order_runs.id", ondelete="CASCADE"), nullable=False),
    sa.Column("key", sa.Text, nullable=False, unique=True),  # of all that it was made from
    prefixes=["UNLOGGED"],
)

plan_parts = sa.Table(
    "plan_parts",
    metadata,
    sa.Column("plan_id", sa.BigInteger, sa.ForeignKey("plans.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),  # an Arrow stream
    prefixes=["UNLOGGED"],
)
