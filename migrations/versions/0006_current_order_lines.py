"""Name the table of current order lines for what it holds: a standing order is a recurring one."""

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.rename_table("standing_orders", "current_order_lines")
    for index in ("pkey", "superseding"):
        op.execute(f"ALTER INDEX standing_orders_{index} RENAME TO current_order_lines_{index}")
