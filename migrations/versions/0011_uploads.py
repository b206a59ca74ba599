"""The list of uploads, the journal that undoes them, and remembered answers."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

revision = "0011"
down_revision = "0010"

BATCH = "current_setting('restock.batch')::bigint"
IS_OPEN = "current_setting('restock.batch', true) <> ''"
LOG = "INSERT INTO journal (batch, table_name, key, before)"

# The trigger's argument is the key, as the arguments of jsonb_build_object.
JOURNAL_ROWS = f"""
CREATE FUNCTION journal_rows() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE '{LOG} SELECT $1, $2, jsonb_build_object(' || TG_ARGV[0] || '), '
        || CASE TG_OP WHEN 'INSERT' THEN 'NULL' ELSE 'to_jsonb(changed)' END || ' FROM changed'
        USING {BATCH}, TG_TABLE_NAME;
    RETURN NULL;
END $$
"""
KEEP_JOURNAL_OF = f"""
CREATE FUNCTION keep_journal_of(name regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    event text;
    key text := (
        SELECT string_agg(quote_literal(attname) || ', ' || quote_ident(attname), ', ')
        FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY(indkey)
        WHERE indrelid = name AND indisprimary
    );
BEGIN
    FOREACH event IN ARRAY ARRAY['insert', 'update', 'delete'] LOOP
        EXECUTE 'CREATE TRIGGER journal_' || event || ' AFTER ' || event || ' ON ' || name || ' REFERENCING '
            || CASE event WHEN 'insert' THEN 'NEW' ELSE 'OLD' END || ' TABLE AS changed FOR EACH STATEMENT'
            || $when$ WHEN ({IS_OPEN})$when$ || ' EXECUTE FUNCTION journal_rows(' || quote_literal(key) || ')';
    END LOOP;
END $$
"""
# Blocks are written one large row to a statement, so a table of each statement's rows would copy them all.
JOURNAL_BLOCK = f"""
CREATE FUNCTION journal_block() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    {LOG} VALUES (
        {BATCH},
        TG_TABLE_NAME,
        jsonb_build_object('date', coalesce(NEW.date, OLD.date), 'block', coalesce(NEW.block, OLD.block)),
        to_jsonb(OLD)
    );
    RETURN NULL;
END $$
"""
# An id is never given up, so what comes before a new series is the same series with no sales.
JOURNAL_NEW_SERIES = f"""
CREATE FUNCTION journal_new_series() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    {LOG} SELECT {BATCH}, 'series', jsonb_build_object('id', id),
        jsonb_build_object('id', id, 'location', location, 'sku', sku)
    FROM changed WHERE first_date IS NOT NULL;
    RETURN NULL;
END $$
"""


def upgrade() -> None:
    op.create_table(
        "uploads",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("name", sa.Text),
        sa.Column("sent_by", sa.Text, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.clock_timestamp()),
        sa.Column("report", JSONB, nullable=False),
        sa.Column("undone_at", sa.DateTime(timezone=True)),
        sa.Column("undone_by", sa.Text),
        sa.Column("batch", sa.BigInteger),
        sa.Column("tables", ARRAY(sa.Text), nullable=False),
    )
    op.create_table(
        "journal",
        sa.Column("id", sa.BigInteger, sa.Identity(), nullable=False),
        sa.Column("batch", sa.BigInteger, nullable=False),
        sa.Column("table_name", sa.Text, nullable=False),
        sa.Column("key", JSONB, nullable=False),
        sa.Column("before", JSONB),
        sa.Index("journal_by_batch", "batch"),
    )
    op.create_table(
        "answers",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("signature", sa.LargeBinary, nullable=False),
        sa.Column("headers", JSONB, nullable=False),
        sa.Column("options", JSONB, nullable=False),
        sa.Column("given_by", sa.Text, nullable=False),
        sa.Column("given_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now()),
        sa.UniqueConstraint("kind", "signature"),
    )
    for function in (JOURNAL_ROWS, KEEP_JOURNAL_OF, JOURNAL_BLOCK, JOURNAL_NEW_SERIES):
        op.execute(function)
    for table in ("series", "coverage", "items", "receipts", "answers", "idempotency_keys"):
        op.execute(f"SELECT keep_journal_of('{table}')")
    op.execute("DROP TRIGGER journal_insert ON series")
    op.execute(
        "CREATE TRIGGER journal_insert AFTER INSERT ON series REFERENCING NEW TABLE AS changed"
        f" FOR EACH STATEMENT WHEN ({IS_OPEN}) EXECUTE FUNCTION journal_new_series()"
    )
    for table in ("sales_blocks", "plan_blocks", "sent_plan_blocks"):
        op.execute(
            f"CREATE TRIGGER journal AFTER INSERT OR UPDATE OR DELETE ON {table}"
            f" FOR EACH ROW WHEN ({IS_OPEN}) EXECUTE FUNCTION journal_block()"
        )
