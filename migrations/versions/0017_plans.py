"""Stored forward plans."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.create_table(
        "plans",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("run_id", sa.BigInteger, sa.ForeignKey("order_runs.id", ondelete="CASCADE"), nullable=False),
        sa.Column("key", sa.Text, nullable=False, unique=True),
        prefixes=["UNLOGGED"],
    )
    op.create_table(
        "plan_parts",
        sa.Column("plan_id", sa.BigInteger, sa.ForeignKey("plans.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
        prefixes=["UNLOGGED"],
    )
    op.execute("ALTER TABLE plan_parts ALTER content SET STORAGE EXTERNAL")  # It is compressed already.
