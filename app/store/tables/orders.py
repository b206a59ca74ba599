"""Order runs, idempotency keys, and planners' overrides."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from app.store.tables import metadata

# A run never changes. Its lines are one file, which is written and read many times faster than rows.
order_runs = sa.Table(
    "order_runs",
    metadata,
    sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
    sa.Column("model", sa.BigInteger, sa.ForeignKey("models.id"), nullable=False, index=True),
    sa.Column("order_date", sa.Date, nullable=False, index=True),
    sa.Column("created_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now()),
    sa.Column("requested_by", sa.Text, nullable=False),
    sa.Column("line_count", sa.Integer, nullable=False),
    sa.Column("budget", sa.Double),
    sa.Column("supplier_minimums", JSONB, nullable=False),
    sa.Column("reading", JSONB),
    # Of the request, the model and the data: what makes a repeat the same run.
    sa.Column("fingerprint", sa.LargeBinary, nullable=False, unique=True),
    sa.Column("basis", JSONB, nullable=False),
    sa.Column("lines", sa.LargeBinary, nullable=False),
)

idempotency_keys = sa.Table(
    "idempotency_keys",
    metadata,
    sa.Column("scope", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("digest", sa.LargeBinary, nullable=False),
    sa.Column("reply", JSONB),
    sa.Column("run_id", sa.BigInteger, sa.ForeignKey("order_runs.id", ondelete="CASCADE"), index=True),
)

# The run whose line stands for each series and order date, and the one before it. A foreign key would be checked
# once for each line, so there is none: `orders.forget_deleted` follows the deletion of runs.
current_order_lines = sa.Table(
    "current_order_lines",
    metadata,
    sa.Column("sku", sa.Text(collation="C"), primary_key=True),
    sa.Column("location", sa.Text(collation="C"), primary_key=True),
    sa.Column("order_date", sa.Date, primary_key=True),
    sa.Column("run_id", sa.BigInteger, nullable=False),
    sa.Column("supersedes", sa.BigInteger),
    sa.Index("current_order_lines_superseding", "order_date", postgresql_where=sa.text("supersedes IS NOT NULL")),
)

overrides = sa.Table(
    "overrides",
    metadata,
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
