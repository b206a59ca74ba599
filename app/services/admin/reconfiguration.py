"""Changing the business settings, with what follows for stored sales and for the champion."""

import sqlalchemy as sa

from app.errors import Conflict
from app.services import preferences
from app.services.models import registry
from app.services.preferences import Preferences
from app.store import series, versions
from app.store.tables.data import preferences as stored


class TotalsStored(Conflict):
    title = "Period totals are stored"


def apply(db: sa.Connection, changes: Preferences) -> Preferences:
    """Change the settings that were given. Days regroup under a new calendar, and totals cannot."""
    with versions.writing(db):
        old = preferences.load(db)
        new = old.model_copy(update=changes.model_dump(exclude_unset=True))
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
        db.execute(sa.delete(stored))
        db.execute(sa.insert(stored), [{"name": name, "value": value} for name, value in new.model_dump().items()])
        versions.note_upload(db)
    return new
