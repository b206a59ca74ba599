"""Odoo keeps times as UTC text, and Restock keeps days in its own time zone."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

import polars as pl

FORMAT = "%Y-%m-%d %H:%M:%S"


@dataclass(frozen=True)
class Clock:
    order_date: date
    zone: ZoneInfo

    def day(self, moment: str) -> date:
        return datetime.fromisoformat(moment).replace(tzinfo=UTC).astimezone(self.zone).date()

    def days(self, column: str) -> pl.Expr:
        return pl.col(column).str.to_datetime(FORMAT, time_zone="UTC").dt.convert_time_zone(self.zone.key).dt.date()

    def noon(self, day: date) -> str:
        """The moment that is most likely to show as that day, wherever its reader is."""
        return datetime.combine(day, time(12), self.zone).astimezone(UTC).strftime(FORMAT)
