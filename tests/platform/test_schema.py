from alembic import command

from app.store import database, idempotency, schema
from tests.conftest import scratch_database


def test_the_migrations_build_exactly_the_tables_that_the_code_declares(db):
    command.check(schema.alembic_config(db))


def test_idempotency_keys_of_orders_and_of_uploads_survive_the_upgrade_apart(postgres_url):
    with scratch_database(postgres_url) as (_, url), database.create_engine(url).begin() as db:
        schema.migrate(db, "0005")
        db.exec_driver_sql("""
            INSERT INTO models (card) VALUES ('{}');
            INSERT INTO order_runs
                (model, order_date, requested_by, line_count, supplier_minimums, fingerprint, basis, lines)
                VALUES (1, '2024-04-15', 'erp', 0, '{}', '', '{}', '');
            INSERT INTO order_keys (key, request_digest, run_id) VALUES ('k', 'order', 1);
            INSERT INTO keyed_uploads (key, digest, receipt) VALUES ('k', 'upload', '{"added": 3}')
        """)
        schema.migrate(db, "0009")
        assert idempotency.find(db, "orders", "k") == (b"order", None, 1)
        assert idempotency.find(db, "sales", "k") == (b"upload", {"added": 3}, None)
