"""Backtests, served forecasts and the retraining schedule."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "backtests",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.clock_timestamp()),
        sa.Column("asked_by", sa.Text, nullable=False),
        sa.Column("request", JSONB, nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("report", sa.JSON, nullable=False),
    )
    op.create_table(
        "backtest_charts",
        sa.Column("backtest_id", sa.BigInteger, sa.ForeignKey("backtests.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("location", sa.Text, primary_key=True),
        sa.Column("sku", sa.Text, primary_key=True),
        sa.Column("chart", sa.Text, nullable=False),
    )
    op.create_table(
        "served_forecasts",
        sa.Column("first", sa.Date, primary_key=True),
        sa.Column("model", sa.BigInteger, nullable=False),
        sa.Column("period", sa.Text, nullable=False),
        sa.Column("data_version", sa.Text, nullable=False),
        sa.Column("horizon", sa.Integer, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "schedule",
        sa.Column("only_row", sa.Boolean, sa.CheckConstraint("only_row"), primary_key=True, server_default=sa.true()),
        sa.Column("cron", sa.Text, nullable=False),
        sa.Column("train", JSONB, nullable=False),
        sa.Column("asked_by", sa.Text, nullable=False),
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.Column("last_job", sa.BigInteger),
    )
