"""Which orders, and which of their lines, a plan or a report of stock health is about."""

from dataclasses import dataclass
from datetime import date

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel

from app.errors import NotFound
from app.services.orders import current, storage
from app.services.orders.current import Orders


@dataclass(frozen=True)
class WhichOrders:
    """A run, or else the current orders of an order date, or else those of the latest."""

    run: int | None = None
    order_date: date | None = None

    def load(self, db: sa.Connection) -> Orders:
        return current.of_run(db, storage.get(db, self.run)) if self.run else current.of_date(db, self.order_date)


class Filters(BaseModel, frozen=True):
    location: str | None = None
    supplier: str | None = None
    sku: str | None = None

    @property
    def names(self) -> dict[str, str]:
        return {name: value for name, value in self if value}

    def apply(self, lines: pl.DataFrame) -> pl.DataFrame:
        """The chosen lines, of which there is one at least."""
        chosen = lines.filter(**self.names) if self.names else lines
        if chosen.is_empty():
            names = " and ".join(f"the {name.replace('sku', 'SKU')} {value!r}" for name, value in self.names.items())
            raise NotFound(f"No line of these orders has {names}.", "Check the spelling.", field=next(iter(self.names)))
        return chosen
