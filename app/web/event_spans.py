"""Events and public holidays as the spans that charts mark."""

from datetime import date

import polars as pl
import sqlalchemy as sa

from app.services.history import events
from app.web.figures import Span


def of_series(db: sa.Connection, location: str, sku: str) -> list[Span]:
    found = events.touching(db, pl.DataFrame({"location": [location], "sku": [sku]}), date.min, date.max)
    return [Span(*row) for row in found["name", "first", "last"].iter_rows()]


def of_all(db: sa.Connection) -> list[Span]:
    """Those of any series, for a chart of totals."""
    return [Span(*row) for row in events.occurrences(db)["name", "date", "end"].unique(maintain_order=True).iter_rows()]
