"""Idempotency keys: a request that is repeated under its key gets the first reply, and does nothing again."""

from typing import Literal

import sqlalchemy as sa

from app.errors import InvalidInput
from app.store import idempotency
from app.store.idempotency import Outcome

Scope = Literal["orders", "sales"]


class KeyReused(InvalidInput):
    title = "The Idempotency-Key was used for another request"


def recall(db: sa.Connection, scope: Scope, key: str, digest: bytes) -> Outcome | None:
    """What came of the first request with this key, which must have had the same `digest`."""
    first = idempotency.find(db, scope, key)
    if first and first.digest != digest:
        used = f"for run {first.run_id}, with a different request" if first.run_id else "with another table or options"
        remedy = "Give each new request a key of its own."
        raise KeyReused(f"This Idempotency-Key was used {used}.", remedy, field="Idempotency-Key")
    return first


def remember(db: sa.Connection, scope: Scope, key: str, outcome: Outcome) -> None:
    """The caller holds a lock that keeps out any other request with this key."""
    idempotency.add(db, scope, key, outcome)
