"""The forecasts that were served, one for each first period, kept to be scored."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from app.store.tables.validation import served_forecasts

KEPT = 26
_KEPT_BY_DAY = 56

_SERVED = sa.select(served_forecasts).order_by(served_forecasts.c.first)
_HORIZON = sa.select(served_forecasts.c.horizon).filter_by(
    **{name: sa.bindparam(name) for name in ("first", "model", "period", "data_version")}
)


def horizon(db: sa.Connection, heading: dict[str, Any]) -> int:
    """Of the forecast with this `first`, `model`, `period` and `data_version`, or 0 if it is not kept."""
    return db.scalar(_HORIZON, heading) or 0


def put(db: sa.Connection, heading: dict[str, Any], horizon: int, content: bytes) -> None:
    kept = _KEPT_BY_DAY if heading["period"] == "day" else KEPT
    newest = sa.select(served_forecasts.c.first).order_by(served_forecasts.c.first.desc()).limit(kept)
    db.execute(sa.delete(served_forecasts).filter_by(first=heading["first"]))
    db.execute(sa.insert(served_forecasts).values(**heading, horizon=horizon, content=content))
    db.execute(sa.delete(served_forecasts).where(served_forecasts.c.first.not_in(newest)))


def version(db: sa.Connection) -> str:
    return str(db.execute(_SERVED.with_only_columns(*served_forecasts.c["model", "data_version", "horizon"])).all())


def of_period(db: sa.Connection, period: str) -> Sequence[sa.Row[*tuple[Any, ...]]]:
    """Oldest first."""
    return db.execute(_SERVED.filter_by(period=period)).all()
