"""The business settings: the calendar, and what holds for an item that says nothing else."""

from datetime import date, datetime
from functools import cache
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo, available_timezones

import holidays
import sqlalchemy as sa
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from app.core.calendar import Calendar, Period
from app.errors import InvalidInput
from app.store.tables.data import preferences

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
UnmetDemand = Literal["lost", "backorder"]
LONGEST_LEAD_TIME = 366
HIGHEST_CARRYING_RATE = 4  # above this, a percentage was probably meant
_timezones = cache(available_timezones)


def _known_zone(name: str) -> str:
    if name not in _timezones():
        raise ValueError("Not a known time zone. Name one as the tz database does, such as Europe/Berlin")
    return name


def _known_country(code: str) -> str:
    country, _, subdivision = code.strip().upper().partition("-")
    known = holidays.list_supported_countries(include_aliases=False)
    if country not in known:
        raise ValueError("Not a country whose holidays are known. Give its two letters in ISO 3166, such as DE")
    spelled = {name.upper(): f"{country}-{name}" for name in known[country]} | {"": country}
    if subdivision not in spelled:
        raise ValueError(f"Not a known part of {country}. Give one of {', '.join(sorted(spelled.values()))}")
    return spelled[subdivision]


class Preferences(BaseModel):
    """The calendar, and the defaults for items."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, json_schema_extra={"examples": [{"lead_time_days": 14, "carrying_rate": 0.2}]}
    )

    period: Period = Field("week", description="What sales are added up to and forecast by.")
    week_start: Weekday = "monday"
    timezone: Annotated[str, AfterValidator(_known_zone)] = Field(
        "UTC", description="Gives today's date, and the date of a timestamp that has a zone."
    )
    country: Annotated[str, Field(max_length=40), AfterValidator(_known_country)] | None = Field(
        None, description="Turns on its public holidays. ISO 3166, with an optional subdivision: `DE` or `DE-BY`."
    )
    lead_time_days: int = Field(14, ge=0, le=LONGEST_LEAD_TIME, description="Days from an order to its arrival.")
    carrying_rate: float = Field(
        0.25, gt=0, le=HIGHEST_CARRYING_RATE, description="A year's cost of holding a unit, as a share of its cost."
    )
    margin: float = Field(
        0.3, gt=0, lt=1, description="The share of the price that is margin, for an item that lacks a cost or a price."
    )
    write_off_days: int = Field(
        365, ge=1, le=36_500, description="A unit that is still unsold this long after it arrived loses its cost."
    )
    service_level: float | None = Field(
        None, gt=0, lt=1, description="The chance of no stockout in a cycle, to order for in place of money or costs."
    )
    holding_cost: float | None = Field(
        None, gt=0, le=1e12, description="Of a unit left when a period ends. With `shortage_cost`, replaces money."
    )
    shortage_cost: float | None = Field(
        None, gt=0, le=1e12, description="Of a unit of lost sales, or of a unit that is backordered for a period."
    )
    unmet_demand: UnmetDemand = Field("lost", description="Whether customers who find no stock go away, or wait.")

    def changed(self, changes: "Preferences") -> "Preferences":
        """With the settings that `changes` was given. The two costs are set together, and cleared together."""
        given, costs = changes.model_dump(exclude_unset=True), ("holding_cost", "shortage_cost")
        if {given[name] for name in costs if name in given} == {None}:
            given |= dict.fromkeys(costs)
        new = self.model_copy(update=given)
        for name, other in (costs, costs[::-1]):
            if getattr(new, name) is None and getattr(new, other) is not None:
                raise InvalidInput(f"{other} has no {name}.", "Set both costs, or neither.", field=name)
        return new

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.period, get_args(Weekday).index(self.week_start) if self.period == "week" else 0)

    def today(self) -> date:
        return datetime.now(ZoneInfo(self.timezone)).date()


def load(db: sa.Connection) -> Preferences:
    return Preferences.model_construct(**dict(db.execute(sa.select(preferences)).all()))
