"""Order runs, idempotency keys, planners' overrides, and placed orders."""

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
    sa.Column("fingerprint", sa.LargeBinary, nullable=False, index=True),
    sa.Column("planned_on", JSONB),
    sa.Column("basis", JSONB, nullable=False),
    sa.Column("lines", sa.LargeBinary, nullable=False),
)

# The forecasts of a run's lines are most of its size, and only a few are ever read again.
order_forecasts = sa.Table(
    "order_forecasts",
    metadata,
    sa.Column("run_id", sa.BigInteger, sa.ForeignKey("order_runs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("batch", sa.Integer, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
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
    # What later calls need of the line: Restock's own quantity, the free stock that could be sent that morning, and
    # that with all open orders. A supplier and a value are kept for what is ordered under a minimum or an order cost.
    sa.Column("quantity", sa.Double),
    sa.Column("available", sa.Double),
    sa.Column("inventory_position", sa.Double),
    sa.Column("cycle_start", sa.Date),
    sa.Column("source", sa.Text),
    sa.Column("supplier", sa.Text),
    sa.Column("value", sa.Double),
    sa.Index("current_order_lines_by_run", "order_date", "run_id"),
)

overrides = sa.Table(
    "overrides",
    metadata,
    sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("location", sa.Text),
    sa.Column("sku", sa.Text, index=True),
    sa.Column("category", sa.Text),
    sa.Column("category_value", sa.Text),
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
    sa.Column("withdrawn_by", sa.Text),
)

purchase_orders = sa.Table(
    "purchase_orders",
    metadata,
    sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
    sa.Column("order_date", sa.Date, nullable=False, index=True),
    sa.Column("supplier", sa.Text),
    sa.Column("source", sa.Text),
    sa.Column("reference", sa.Text),
    sa.Column("placed_by", sa.Text, nullable=False),
    sa.Column("created_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now()),
    sa.Column("cancelled_by", sa.Text),
    sa.Column("cancelled_at", sa.DateTime(timezone=True)),
)

purchase_order_lines = sa.Table(
    "purchase_order_lines",
    metadata,
    sa.Column(
        "purchase_order", sa.BigInteger, sa.ForeignKey("purchase_orders.id", ondelete="CASCADE"), primary_key=True
    ),
    sa.Column("sku", sa.Text(collation="C"), primary_key=True),
    sa.Column("location", sa.Text(collation="C"), primary_key=True),
    sa.Column("quantity", sa.Double, nullable=False),
    sa.Column("unit_cost", sa.Double),
    sa.Column("unit_price", sa.Double),
    sa.Column("due_date", sa.Date, nullable=False),
    sa.Column("arrival_date", sa.Date, nullable=False),
    # The series as it stood when the order was placed, by which a later call is seen to show it. The list is JSON.
    sa.Column("on_hand", sa.Double, nullable=False),
    sa.Column("daily_demand", sa.Double, nullable=False),
    sa.Column("open_before", sa.Text, nullable=False),
    sa.Column("source_stock", sa.Double),
    sa.Column("shown_on", sa.Date),
    sa.Index("purchase_order_lines_by_sku", "sku", "arrival_date"),
)
