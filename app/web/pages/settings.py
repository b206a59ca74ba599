"""The business settings."""

from typing import Annotated, get_args

from fastapi import Request, Response

from app.api.dependencies import Admin, Db
from app.services import preferences
from app.services.admin import reconfiguration
from app.services.preferences import Preferences, Weekday
from app.web.access import page_router
from app.web.forms import filled
from app.web.rendering import link, own_address, redirect, render

router = page_router()


@router.get("/settings")
def show_settings(request: Request, db: Db) -> Response:
    return render(request, "settings.html", settings=preferences.load(db), weekdays=get_args(Weekday))


@router.post("/settings")
def save_settings(
    request: Request,
    db: Db,
    _: Admin,
    changes: Annotated[Preferences, filled(Preferences)],
    back: str = link("/settings"),
) -> Response:
    # The form sends every field, but a holding cost that was left alone is still that of the old period.
    stored = preferences.load(db).model_dump()
    edited = {name: value for name, value in changes.model_dump(exclude_unset=True).items() if value != stored[name]}
    reconfiguration.apply(db, Preferences(**edited))
    return redirect(request, own_address(back), "The settings are saved.")
