"""Changing the business settings, with what follows for stored sales and for the champion."""

from typing import Any

import sqlalchemy as sa

from app.errors import Conflict
from app.services import preferences
from app.services.ingest import promotions
from app.services.ingest.items import EVERYWHERE
from app.services.models import registry
from app.services.preferences import Preferences
from app.store import journal, series, versions
from app.store.tables.data import items
from app.store.tables.data import preferences as stored
from app.store.tables.orders import overrides

_TWO_COSTS = "holding_cost", "shortage_cost"


class TotalsStored(Conflict):
    title = "Period totals are stored"


def apply(db: sa.Connection, changes: Preferences) -> Preferences:
    """Change the settings that were given. Days and promotions regroup under a new calendar, and totals cannot.

    What is stored as so much a period is converted to a new period, unless it is given with it.
    """
    with versions.writing(db):
        old = preferences.load(db)
        new = old.changed(changes)
        if new.model_dump() == old.model_dump():
            return new
        if new.calendar != old.calendar:
            if "period" in series.spans(db)["grain"]:
                raise TotalsStored(
                    f"The calendar cannot change, because totals by {old.period} are stored.",
                    "Have them deleted (DELETE /sales), change the calendar, and upload sales that fit it.",
                    field="period" if new.period != old.period else "week_start",
                )
            registry.retire_champion(db, "The calendar changed.")
            if new.period == "day":
                promotions.spread_over_days(db, old.calendar)
            promotions.regroup(db, new.calendar)
            journal.discard(db)  # What an undo would bring back belongs to the old calendar.
        if new.period != old.period:
            factor = new.calendar.days / old.calendar.days
            _keep_own_costs(db, old)
            _scale_rates(db, factor, old)
            rates = {"holding_cost", *["shortage_cost"] * (old.unmet_demand == "backorder")} - changes.model_fields_set
            given = new.model_dump(include=rates, exclude_none=True)
            new = new.model_copy(update={name: float(f"{rate * factor:.15g}") for name, rate in given.items()})
        db.execute(sa.delete(stored))
        db.execute(sa.insert(stored), [{"name": name, "value": value} for name, value in new.model_dump().items()])
        versions.note_upload(db)
        versions.renew(db, "settings")
    return new


def _scale_rates(db: sa.Connection, factor: float, settings: Preferences) -> None:
    """Items' costs of holding and of waiting, and the demand that planners set.

    As numerics they keep 15 digits, and shed float error.
    """
    waits = sa.func.coalesce(items.c.unmet_demand, _everywhere("unmet_demand"), settings.unmet_demand) == "backorder"
    for column, chosen in (
        (items.c.holding_cost, sa.true()),
        (items.c.shortage_cost, waits),
        (overrides.c.quantity, overrides.c.kind == "forecast"),
    ):
        scaled = {column: sa.cast(column * factor, sa.Numeric)}
        db.execute(sa.update(column.table).where(chosen, column.is_not(None)).values(scaled))


def _keep_own_costs(db: sa.Connection, settings: Preferences) -> None:
    """A cost of waiting is by the period, and that of a lost sale is not, so one figure can no longer serve for both.

    An item whose `unmet_demand` differs from that of the costs that it inherits gets a copy of them.
    """
    shared = {name: None if settings.service_level else getattr(settings, name) for name in _TWO_COSTS}
    costs = {name: sa.func.coalesce(_everywhere(name), sa.literal(shared[name], sa.Double)) for name in _TWO_COSTS}
    theirs = sa.case((_everywhere("holding_cost").is_not(None), _everywhere("unmet_demand")))
    differs = items.c.unmet_demand != sa.func.coalesce(theirs, settings.unmet_demand)
    inherits = sa.func.coalesce(items.c.holding_cost, items.c.service_level, _everywhere("service_level")).is_(None)
    for level in (items.c.location == EVERYWHERE, items.c.location != EVERYWHERE):
        db.execute(sa.update(items).where(level, differs, inherits).values(costs))


def _everywhere(name: str) -> sa.ScalarSelect[Any]:
    """A field of the row that serves an item's SKU everywhere."""
    row = items.alias()
    return sa.select(row.c[name]).where(row.c.location == EVERYWHERE, row.c.sku == items.c.sku).scalar_subquery()
