"""Settings, sales, items, promotions, mappings and seen stock, with a view of the sales for SQL users."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import DATEMULTIRANGE, JSONB

revision = "0002"
down_revision = "0001"

# Postgres cannot cast bytes to a float, so the first function takes an IEEE 754 double apart.
DECODERS = """
CREATE FUNCTION double_from_bits(bits bigint) RETURNS double precision IMMUTABLE PARALLEL SAFE RETURN
    CASE (bits >> 52) & 2047
        WHEN 2047 THEN NULL
        WHEN 0 THEN 0
        ELSE sign(bits::float8) * ((bits & 4503599627370495) | 4503599627370496)
            * power(2::float8, (((bits >> 52) & 2047) - 1075)::float8)
    END;
CREATE FUNCTION packed_number(packed bytea, place integer) RETURNS double precision IMMUTABLE PARALLEL SAFE RETURN
    double_from_bits(('x' || encode(substring(packed FROM place * 8 + 1 FOR 8), 'hex'))::bit(64)::bigint);
CREATE FUNCTION packed_flag(packed bytea, place integer) RETURNS boolean IMMUTABLE PARALLEL SAFE RETURN
    nullif(get_byte(packed, place), 255) = 1;
"""

# Appending nothing, behind OFFSET 0, unpacks each array once and not once for every cell.
SALES_VIEW = """
CREATE VIEW sales AS
SELECT series.location, series.sku, cell.date,
    CASE cell.is_total WHEN true THEN 'period' WHEN false THEN 'day' END AS grain,
    CASE WHEN cell.net < 0 THEN 0 ELSE cell.net END AS quantity,
    CASE WHEN cell.net < 0 THEN -cell.net ELSE 0 END AS returned,
    cell.in_stock, cell.price, cell.promo
FROM (
    SELECT stored.date,
        ('x' || encode(substring(block.series FROM place * 4 + 1 FOR 4), 'hex'))::bit(32)::integer AS id,
        packed_number(block.quantity, place) AS net, packed_flag(block.is_total, place) AS is_total,
        packed_flag(block.in_stock, place) AS in_stock, packed_number(block.price, place) AS price,
        packed_flag(block.promo, place) AS promo
    FROM sales_blocks AS stored,
        LATERAL (
            SELECT stored.series || ''::bytea AS series, stored.quantity || ''::bytea AS quantity,
                stored.is_total || ''::bytea AS is_total, stored.in_stock || ''::bytea AS in_stock,
                stored.price || ''::bytea AS price, stored.promo || ''::bytea AS promo
            OFFSET 0
        ) AS block,
        generate_series(0, length(block.series) / 4 - 1) AS place
) AS cell
JOIN series USING (id)
"""


def upgrade() -> None:
    _create_named("preferences", sa.Column("value", JSONB, nullable=False))
    _create_named("data_versions", sa.Column("token", sa.Text, nullable=False))
    _create_named("mappings", sa.Column("options", JSONB, nullable=False))
    _create_sales()
    _create_blocks("plan_blocks", "price", "promo")
    _create_blocks("stock_blocks", "on_hand", "available")
    op.create_table(
        "items",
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
        sa.Column("categories", JSONB, nullable=False),
    )


def _create_sales() -> None:
    op.create_table(
        "series",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("location", sa.Text(collation="C"), nullable=False),
        sa.Column("sku", sa.Text(collation="C"), nullable=False),
        sa.Column("first_date", sa.Date),
        sa.UniqueConstraint("location", "sku"),
    )
    op.create_table(
        "coverage",
        sa.Column("location", sa.Text, primary_key=True),
        sa.Column("grain", sa.Text, primary_key=True),
        sa.Column("whole", sa.Boolean, primary_key=True),
        sa.Column("dates", DATEMULTIRANGE, nullable=False),
        sa.Column("last_date", sa.Date, nullable=False),
    )
    op.create_table(
        "keyed_uploads",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("receipt", JSONB, nullable=False),
    )
    _create_blocks("sales_blocks", "quantity", "is_total", "in_stock", "price", "promo")
    op.execute(DECODERS)
    op.execute(SALES_VIEW)


def _create_named(table: str, value: sa.Column) -> None:
    op.create_table(table, sa.Column("name", sa.Text, primary_key=True), value)


def _create_blocks(table: str, *values: str) -> None:
    op.create_table(
        table,
        sa.Column("date", sa.Date, primary_key=True),
        sa.Column("block", sa.Integer, primary_key=True),
        sa.Column("series", sa.LargeBinary, nullable=False),
        *(sa.Column(value, sa.LargeBinary) for value in values),
    )
