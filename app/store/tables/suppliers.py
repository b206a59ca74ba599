"""Suppliers' terms and closures."""

import sqlalchemy as sa

from app.store.tables import metadata

suppliers = sa.Table(
    "suppliers",
    metadata,
    sa.Column("supplier", sa.Text, primary_key=True),
    sa.Column("lead_time_days", sa.Double),
    sa.Column("order_every_days", sa.Double),
    # In the order of the week, as "monday, thursday".
    sa.Column("order_days", sa.Text),
    sa.Column("minimum_value", sa.Double),
    sa.Column("order_cost", sa.Double),
)

closures = sa.Table(
    "closures",
    metadata,
    sa.Column("supplier", sa.Text, primary_key=True),
    sa.Column("start", sa.Date, primary_key=True),
    sa.Column("end", sa.Date, nullable=False),
)
