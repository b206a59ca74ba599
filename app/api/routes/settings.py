"""The business settings."""

from app.api.dependencies import Admin, Db
from app.api.routing import keyed_router
from app.services import preferences
from app.services.admin import preview, reconfiguration
from app.services.preferences import Preferences

router = keyed_router("Settings")


@router.get("/settings")
def get_settings(db: Db) -> Preferences:
    """The calendar, and the defaults for items that set no lead time or costs of their own."""
    return preferences.load(db)


@router.patch("/settings")
def change_settings(_: Admin, db: Db, changes: Preferences) -> Preferences:
    """Change the settings that you send, and keep the others. Null clears the service level, or the two costs.

    A new `period` or `week_start` regroups daily sales and promotions, and retires the champion. Stored totals cannot
    be regrouped, so with any of those it gets 409. Stored holding costs are converted to a new `period`.
    """
    return reconfiguration.apply(db, changes)


@router.post("/settings/preview")
def preview_settings(_: Admin, db: Db, changes: Preferences) -> preview.SettingsPreview:
    """What the same body sent to `PATCH /settings` would do to fill rate and stock value. Nothing is stored.

    The champion orders for a sample of series over the last half year, under the present settings and the new ones.
    """
    return preview.of(db, changes)
