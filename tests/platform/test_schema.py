from alembic import command

from app.store import schema


def test_the_migrations_build_exactly_the_tables_that_the_code_declares(db):
    command.check(schema.alembic_config(db))
