"""The business settings: the calendar, and what holds for an item that says nothing else."""

from datetime import date, datetime
from functools import cache
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo, available_timezones

import sqlalchemy as sa
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from app.core.calendar import Calendar
from app.store.tables.data import preferences

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
LONGEST_LEAD_TIME = 366
_timezones = cache(available_timezones)


def _known_zone(name: str) -> str:
    if name not in _timezones():
        raise ValueError("Not a known time zone. Name one as the tz database does, such as Europe/Berlin")
    return name


class Preferences(BaseModel):
    """The calendar, and the defaults for items."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, json_schema_extra={"examples": [{"lead_time_days": 14, "shortage_cost": 1.0}]}
    )

    period: Literal["week", "month"] = Field("week", description="What sales are added up to and forecast by.")
    week_start: Weekday = "monday"
    timezone: Annotated[str, AfterValidator(_known_zone)] = Field(
        "UTC", description="Gives today's date, and the date of a timestamp that has a zone."
    )
    lead_time_days: int = Field(14, ge=0, le=LONGEST_LEAD_TIME, description="Days from an order to its arrival.")
    holding_cost: float = Field(0.2, gt=0, le=1e12, description="The cost of a unit left over when a period ends.")
    shortage_cost: float = Field(1.0, gt=0, le=1e12, description="The cost of a unit of lost sales.")

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.period, get_args(Weekday).index(self.week_start) if self.period == "week" else 0)

    def today(self) -> date:
        return datetime.now(ZoneInfo(self.timezone)).date()


def load(db: sa.Connection) -> Preferences:
    return Preferences.model_construct(**dict(db.execute(sa.select(preferences)).all()))
