"""What came of each request that had an idempotency key."""

from typing import Any, NamedTuple

import sqlalchemy as sa

from app.store.tables.orders import idempotency_keys


class Outcome(NamedTuple):
    """The request's `digest`, with its `reply` or the order run that holds it. The key goes when that run does."""

    digest: bytes
    reply: Any = None
    run_id: int | None = None


def find(db: sa.Connection, scope: str, key: str) -> Outcome | None:
    row = db.execute(sa.select(*idempotency_keys.c[Outcome._fields]).filter_by(scope=scope, key=key)).first()
    return Outcome(*row) if row else None


def add(db: sa.Connection, scope: str, key: str, outcome: Outcome) -> None:
    db.execute(idempotency_keys.insert(), {"scope": scope, "key": key, **outcome._asdict()})
