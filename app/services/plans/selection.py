"""Which orders a report is about."""

from dataclasses import dataclass
from datetime import date

import sqlalchemy as sa

from app.services.orders import current, storage
from app.services.orders.current import Orders


@dataclass(frozen=True)
class WhichOrders:
    """A run, or else the current orders of an order date, or else those of the latest."""

    run: int | None = None
    order_date: date | None = None

    def load(self, db: sa.Connection) -> Orders:
        return current.of_run(db, storage.get(db, self.run)) if self.run else current.of_date(db, self.order_date)
