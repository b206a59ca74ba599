"""Stored forecasts, stock that order calls append, and one table of idempotency keys."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "forecasts",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("horizon", sa.Integer, nullable=False),
        sa.Column("uploads", sa.Text, nullable=False),
        sa.Column("arrays", JSONB, nullable=False),
        sa.UniqueConstraint("key", "horizon"),
        prefixes=["UNLOGGED"],
    )
    op.create_table(
        "forecast_batches",
        sa.Column("forecast_id", sa.BigInteger, sa.ForeignKey("forecasts.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("batch", sa.Integer, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
        prefixes=["UNLOGGED"],
    )
    op.execute("ALTER TABLE forecast_batches ALTER content SET STORAGE EXTERNAL")  # Floats hardly compress.
    op.create_table(
        "stock_reports",
        sa.Column("id", sa.BigInteger, sa.Identity(), nullable=False),
        sa.Column("location", sa.Text(collation="C"), nullable=False),
        sa.Column("sku", sa.Text(collation="C"), nullable=False),
        sa.Column("date", sa.Date, nullable=False),
        sa.Column("on_hand", sa.Double, nullable=False),
        sa.Column("available", sa.Double),
        sa.Index("stock_reports_by_date", "date", "sku"),
    )
    op.create_table(
        "idempotency_keys",
        sa.Column("scope", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("reply", JSONB),
        sa.Column("run_id", sa.BigInteger, sa.ForeignKey("order_runs.id", ondelete="CASCADE"), index=True),
    )
    op.execute("INSERT INTO idempotency_keys SELECT 'orders', key, request_digest, NULL, run_id FROM order_keys")
    op.execute("INSERT INTO idempotency_keys SELECT 'sales', key, digest, receipt, NULL FROM keyed_uploads")
    op.drop_table("order_keys")
    op.drop_table("keyed_uploads")
    op.execute("DELETE FROM data_versions WHERE name IN ('all', 'settled')")
