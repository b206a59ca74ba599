"""Backorders, shelf lives and sources of items."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("items", sa.Column("unmet_demand", sa.Text))
    op.add_column("items", sa.Column("shelf_life_days", sa.Double))
    op.add_column("items", sa.Column("source", sa.Text))
