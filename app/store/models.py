"""Models, their artifacts, and the record of champions."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from app.store.tables.models import artifacts, champion_changes, models

Query = sa.Select[*tuple[Any, ...]]

CHANGES = sa.select(champion_changes).order_by(champion_changes.c.id.desc())
_CHAMPION = CHANGES.with_only_columns(champion_changes.c.model).limit(1).scalar_subquery()


def records(fields: Iterable[str]) -> Query:
    """Each model, newest first, with these fields of its card and whether it is the `champion`."""
    card = (models.c.card[name].cast(JSONB).label(name) for name in fields)
    is_champion = models.c.id.is_not_distinct_from(_CHAMPION).label("champion")
    return sa.select(models.c.id, models.c.created_at, is_champion, *card).order_by(models.c.id.desc())


def named_or_champion(query: Query) -> Query:
    """Narrows `records` to the model of the parameter `id`, or to the champion where that is None."""
    return query.where(models.c.id == sa.func.coalesce(sa.bindparam("id", type_=sa.BigInteger), _CHAMPION))


def add(db: sa.Connection, card: dict[str, Any], contents: dict[str, bytes]) -> int:
    model_id: int = db.execute(sa.insert(models).values(card=card).returning(models.c.id)).scalar_one()
    db.execute(sa.insert(artifacts), [{"model_id": model_id, "part": p, "content": c} for p, c in contents.items()])
    return model_id


def artifact(db: sa.Connection, model_id: int, part: str) -> bytes:
    """Empty if it is missing."""
    return db.scalar(sa.select(artifacts.c.content).filter_by(model_id=model_id, part=part)) or b""


def fallbacks(db: sa.Connection) -> list[int]:
    """Those of the last change that are still stored."""
    named = db.scalar(CHANGES.with_only_columns(champion_changes.c.fallbacks).limit(1)) or []
    stored = set(db.scalars(sa.select(models.c.id).where(models.c.id.in_(named))))
    return [model_id for model_id in named if model_id in stored]


def change_champion(db: sa.Connection, **change: object) -> None:
    db.execute(sa.insert(champion_changes).values(**change, previous=_CHAMPION))
