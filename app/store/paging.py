"""Lists, a page at a time."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import sqlalchemy as sa
from pydantic import BaseModel, Field

T = TypeVar("T", bound=BaseModel)


@dataclass(frozen=True)
class Window:
    """Which rows of a list are wanted."""

    limit: int = 100
    offset: int = 0


class Page(BaseModel, Generic[T]):
    items: list[T]
    total: int = Field(description="Rows in the whole list.")
    limit: int
    offset: int


def fetch_page(db: sa.Connection, query: sa.Select[*tuple[Any, ...]], window: Window, model: type[T]) -> Page[T]:
    """One window of an ordered query, each row as a `model`."""
    total = db.execute(sa.select(sa.func.count()).select_from(query.order_by(None).subquery())).scalar_one()
    rows = db.execute(query.limit(window.limit).offset(window.offset)).mappings()
    items = [model.model_validate(row) for row in rows]
    return Page(items=items, total=total, limit=window.limit, offset=window.offset)
