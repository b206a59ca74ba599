"""Prices, carrying rates, floors, covers and statuses of items. An installation in use keeps its two costs."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    for name in ("selling_price", "carrying_rate", "min_stock", "max_cover_days"):
        op.add_column("items", sa.Column(name, sa.Double))
    op.add_column("items", sa.Column("status", sa.Text))
    op.execute("""
        INSERT INTO preferences (name, value)
        SELECT name, to_jsonb(cost) FROM (VALUES ('holding_cost', 0.2), ('shortage_cost', 1.0)) AS old (name, cost)
        WHERE EXISTS (SELECT FROM models)
        ON CONFLICT DO NOTHING
    """)
