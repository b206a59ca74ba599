"""Alembic's entry point: it runs on the connection that Restock hands it, or else on the configured database."""

import sqlalchemy as sa
from alembic import context

from app.settings import get_settings
from app.store import database, queue
from app.store.tables import (
    data,  # noqa: F401
    events,  # noqa: F401
    metadata,
    models,  # noqa: F401
    orders,  # noqa: F401
    plans,  # noqa: F401
    platform,  # noqa: F401
    receipts,  # noqa: F401
    suppliers,  # noqa: F401
    validation,  # noqa: F401
)


def is_ours(name: str | None, kind: str, _parents: object) -> bool:
    return not (kind == "table" and str(name).startswith(queue.PREFIX))


def run(db: sa.Connection) -> None:
    context.configure(connection=db, target_metadata=metadata, include_name=is_ours)
    context.run_migrations()


if "db" in context.config.attributes:
    run(context.config.attributes["db"])
else:
    with database.connect(get_settings()) as (_, engine), engine.begin() as db:
        run(db)
