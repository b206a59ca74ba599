"""Order runs, and planners' overrides."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "order_runs",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("model", sa.BigInteger, sa.ForeignKey("models.id"), nullable=False, index=True),
        sa.Column("order_date", sa.Date, nullable=False, index=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now()),
        sa.Column("requested_by", sa.Text, nullable=False),
        sa.Column("line_count", sa.Integer, nullable=False),
        sa.Column("budget", sa.Double),
        sa.Column("supplier_minimums", JSONB, nullable=False),
        sa.Column("reading", JSONB),
        sa.Column("fingerprint", sa.LargeBinary, nullable=False, unique=True),
        sa.Column("basis", JSONB, nullable=False),
        sa.Column("lines", sa.LargeBinary, nullable=False),
    )
    op.execute("ALTER TABLE order_runs ALTER lines SET STORAGE EXTERNAL")  # Parquet is compressed already.
    op.create_table(
        "order_keys",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("request_digest", sa.LargeBinary, nullable=False),
        sa.Column(
            "run_id", sa.BigInteger, sa.ForeignKey("order_runs.id", ondelete="CASCADE"), nullable=False, index=True
        ),
    )
    op.create_table(
        "standing_orders",
        sa.Column("sku", sa.Text(collation="C"), primary_key=True),
        sa.Column("location", sa.Text(collation="C"), primary_key=True),
        sa.Column("order_date", sa.Date, primary_key=True),
        sa.Column("run_id", sa.BigInteger, nullable=False),
        sa.Column("supersedes", sa.BigInteger),
        sa.Index("standing_orders_superseding", "order_date", postgresql_where=sa.text("supersedes IS NOT NULL")),
    )
    op.create_table(
        "overrides",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("location", sa.Text, nullable=False),
        sa.Column("sku", sa.Text, nullable=False, index=True),
        sa.Column("order_date", sa.Date),
        sa.Column("start", sa.Date),
        sa.Column("end", sa.Date),
        sa.Column("quantity", sa.Double),
        sa.Column("factor", sa.Double),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("expires", sa.Date, nullable=False, index=True),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now()),
        sa.Column("withdrawn_at", sa.DateTime(timezone=True)),
    )
