"""Changing the business settings, with what follows for stored sales and for the champion."""

import sqlalchemy as sa

from app.errors import Conflict
from app.services import preferences
from app.services.ingest import promotions
from app.services.models import registry
from app.services.preferences import Preferences
from app.store import journal, series, versions
from app.store.tables.data import items
from app.store.tables.data import preferences as stored
from app.store.tables.orders import overrides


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
            promotions.regroup(db, new.calendar)
            journal.discard(db)  # What an undo would bring back belongs to the old calendar.
        if new.period != old.period:
            factor = new.calendar.days / old.calendar.days
            _scale_rates(db, factor)
            if new.holding_cost and "holding_cost" not in changes.model_fields_set:
                new = new.model_copy(update={"holding_cost": float(f"{new.holding_cost * factor:.15g}")})
        db.execute(sa.delete(stored))
        db.execute(sa.insert(stored), [{"name": name, "value": value} for name, value in new.model_dump().items()])
        versions.note_upload(db)
        versions.renew(db, "settings")
    return new


def _scale_rates(db: sa.Connection, factor: float) -> None:
    """Items' holding costs, and the demand that planners set. As numerics they keep 15 digits, and shed float error."""
    for column, chosen in ((items.c.holding_cost, sa.true()), (overrides.c.quantity, overrides.c.kind == "forecast")):
        scaled = {column: sa.cast(column * factor, sa.Numeric)}
        db.execute(sa.update(column.table).where(chosen, column.is_not(None)).values(scaled))
