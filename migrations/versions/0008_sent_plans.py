"""Keep planned prices and promotions on the dates as sent. Earlier ones are known only by their period's first day."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "sent_plan_blocks",
        sa.Column("date", sa.Date, primary_key=True),
        sa.Column("block", sa.Integer, primary_key=True),
        sa.Column("series", sa.LargeBinary, nullable=False),
        sa.Column("price", sa.LargeBinary),
        sa.Column("promo", sa.LargeBinary),
        sa.Column("is_one_day", sa.LargeBinary),
    )
    op.execute("INSERT INTO sent_plan_blocks SELECT date, block, series, price, promo FROM plan_blocks")
