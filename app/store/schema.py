"""Brings a database's schema up to date with Alembic."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.util import CommandError

from app.errors import CannotStart
from app.store.database import lock

PACKAGE = Path(__file__).parents[1]
# A wheel carries the migrations inside the package; a checkout has them beside it.
MIGRATIONS = PACKAGE / "migrations" if (PACKAGE / "migrations").is_dir() else PACKAGE.parent / "migrations"


def alembic_config(db: sa.Connection) -> Config:
    config = Config(attributes={"db": db})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def revision(db: sa.Connection) -> str | None:
    return MigrationContext.configure(db).get_current_revision()


def migrate(db: sa.Connection, to: str = "head") -> None:
    """Upgrade in the caller's transaction. Processes that start together take turns."""
    lock(db, "schema")
    try:
        command.upgrade(alembic_config(db), to)
    except CommandError as error:
        raise CannotStart(f"This release does not know the stored schema: {error}.", "Upgrade Restock.") from error
