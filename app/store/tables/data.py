"""What users send: settings, sales, items, promotions and saved mappings, and the stock seen in order runs."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import DATEMULTIRANGE, JSONB

from app.store.tables import metadata

preferences = sa.Table(
    "preferences",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", JSONB, nullable=False),
)

data_versions = sa.Table(
    "data_versions",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("token", sa.Text, nullable=False),
)

series = sa.Table(
    "series",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("location", sa.Text(collation="C"), nullable=False),
    sa.Column("sku", sa.Text(collation="C"), nullable=False),
    # The date of its first row of sales. Null for a series that has only flags, plans or stock.
    sa.Column("first_date", sa.Date),
    sa.UniqueConstraint("location", "sku"),
)

# The dates that uploads of sales spoke for. Where `whole`, they spoke for every series, so no row means no sale.
coverage = sa.Table(
    "coverage",
    metadata,
    sa.Column("location", sa.Text, primary_key=True),
    sa.Column("grain", sa.Text, primary_key=True),
    sa.Column("whole", sa.Boolean, primary_key=True),
    sa.Column("dates", DATEMULTIRANGE, nullable=False),
    # As it was sent, which shows how this location dates its totals.
    sa.Column("last_date", sa.Date, nullable=False),
)


def _blocks(name: str, *values: str) -> sa.Table:
    """A table of packed arrays: see app.store.blocks."""
    return sa.Table(
        name,
        metadata,
        sa.Column("date", sa.Date, primary_key=True),
        sa.Column("block", sa.Integer, primary_key=True),
        sa.Column("series", sa.LargeBinary, nullable=False),
        *(sa.Column(value, sa.LargeBinary) for value in values),
    )


sales_blocks = _blocks("sales_blocks", "quantity", "is_total", "in_stock", "price", "promo")
plan_blocks = _blocks("plan_blocks", "price", "promo")
sent_plan_blocks = _blocks("sent_plan_blocks", "price", "promo", "is_one_day")
stock_blocks = _blocks("stock_blocks", "on_hand", "available")

# Appended by order calls, and later packed into `stock_blocks`. The id only puts them in order.
stock_reports = sa.Table(
    "stock_reports",
    metadata,
    sa.Column("id", sa.BigInteger, sa.Identity(), nullable=False),
    sa.Column("location", sa.Text(collation="C"), nullable=False),
    sa.Column("sku", sa.Text(collation="C"), nullable=False),
    sa.Column("date", sa.Date, nullable=False),
    sa.Column("on_hand", sa.Double, nullable=False),
    sa.Column("available", sa.Double),
    sa.Index("stock_reports_by_date", "date", "sku"),
)

items = sa.Table(
    "items",
    metadata,
    # Empty for a row that applies to its SKU everywhere.
    sa.Column("location", sa.Text, primary_key=True),
    sa.Column("sku", sa.Text, primary_key=True),
    sa.Column("lead_time_days", sa.Double),
    sa.Column("order_every_days", sa.Double),
    sa.Column("holding_cost", sa.Double),
    sa.Column("shortage_cost", sa.Double),
    sa.Column("service_level", sa.Double),
    sa.Column("min_order", sa.Double),
    sa.Column("pack_size", sa.Double),
    sa.Column("max_stock", sa.Double),
    sa.Column("supplier", sa.Text),
    sa.Column("unit_cost", sa.Double),
    sa.Column("launch_date", sa.Date),
    sa.Column("discontinue_date", sa.Date),
    sa.Column("replaces", sa.Text),
    sa.Column("selling_price", sa.Double),
    sa.Column("carrying_rate", sa.Double),
    sa.Column("min_stock", sa.Double),
    sa.Column("max_cover_days", sa.Double),
    sa.Column("status", sa.Text),
    sa.Column("unmet_demand", sa.Text),
    sa.Column("shelf_life_days", sa.Double),
    sa.Column("source", sa.Text),
    sa.Column("categories", JSONB, nullable=False),
)

mappings = sa.Table(
    "mappings",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("options", JSONB, nullable=False),
)
