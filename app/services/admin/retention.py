"""Deletes old order runs, placed orders, backtests, models and records of uploads."""

import logging
from datetime import timedelta

import sqlalchemy as sa

from app.services.models import registry
from app.settings import get_settings
from app.store import journal, orders
from app.store.tables.models import models
from app.store.tables.orders import order_runs, purchase_orders
from app.store.tables.uploads import uploads
from app.store.tables.validation import backtests

log = logging.getLogger(__name__)


def apply(db: sa.Connection) -> None:
    """Spares the champion, the model that a rollback would bring back, and every model that a kept run used."""
    settings = get_settings()
    runs = db.execute(_older(order_runs, settings.keep_runs_days)).rowcount
    if runs:
        orders.forget_deleted(db)
    db.execute(_older(purchase_orders, settings.keep_runs_days))
    reports = db.execute(_older(backtests, settings.keep_runs_days)).rowcount
    unused = models.c.id.not_in(registry.in_reserve(db)) & ~sa.exists().where(order_runs.c.model == models.c.id)
    old_models = db.execute(_older(models, settings.keep_models_days).where(unused)).rowcount
    journal.discard(db, sa.func.now() - uploads.c.created_at > timedelta(days=settings.keep_undo_days))
    db.execute(_older(uploads, settings.keep_runs_days).where(uploads.c.batch.is_(None)))
    if runs or reports or old_models:
        log.info("Deleted old records", extra={"fields": {"runs": runs, "backtests": reports, "models": old_models}})


def _older(table: sa.Table, days: int) -> sa.Delete:
    return sa.delete(table).where(sa.func.now() - table.c.created_at > timedelta(days=days))
