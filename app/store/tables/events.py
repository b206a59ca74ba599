"""Users' own events, past and future."""

import sqlalchemy as sa

from app.store.tables import metadata

events = sa.Table(
    "events",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("date", sa.Date, primary_key=True),
    # These three are empty for an event that applies everywhere, or to every item.
    sa.Column("location", sa.Text, primary_key=True),
    sa.Column("category", sa.Text, primary_key=True),
    sa.Column("category_value", sa.Text, primary_key=True),
    sa.Column("end", sa.Date, nullable=False),
)
