"""Makes the champion's forecast soon after an upload or a promotion, so that the first call need not wait for it."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from app.errors import Problem
from app.services import history
from app.services.forecasts import stored
from app.services.ingest import items
from app.services.models import registry
from app.store import database, versions

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LOOKS = 2


@contextmanager
def running(engine: sa.Engine) -> Iterator[None]:
    leaving = threading.Event()
    threading.Thread(target=_watch, args=[engine, leaving], daemon=True).start()
    try:
        yield
    finally:
        leaving.set()


def prepare(db: sa.Connection) -> None:
    """Fill this process's caches with what an order call reads. It writes nothing."""
    with versions.snapshot(db) as frozen:
        model, past = registry.serving(frozen), history.settled(frozen)
        stored.forecast(frozen, model, past, 1)
        items.terms(frozen, past.keys[:1])


def _watch(engine: sa.Engine, leaving: threading.Event) -> None:
    """Acts on a state that is the same at two looks, since files often come one straight after another."""
    seen = prepared = None
    while not leaving.wait(SECONDS_BETWEEN_LOOKS):
        try:
            with engine.begin() as db:
                champion = registry.champion(db)
                before, seen = seen, champion and (champion.id, history.uploads_version(db))
                if before == seen != prepared:
                    prepared = seen
                    prepare(db)
        except Exception as error:  # What is wrong with the data or the database, the next call will hear.
            if not isinstance(error, Problem) and not database.explain(error):
                log.exception("Could not prepare the forecast")
