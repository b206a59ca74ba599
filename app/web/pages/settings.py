"""The business settings."""

from typing import Annotated, get_args

from fastapi import Form, Request, Response

from app.api.dependencies import Admin, Db
from app.errors import InvalidInput
from app.services import preferences
from app.services.admin import preview, reconfiguration
from app.services.preferences import Preferences, Weekday
from app.services.terms import Objective
from app.web.access import page_router
from app.web.forms import filled
from app.web.rendering import link, own_address, redirect, render

router = page_router()


_NEEDS: dict[Objective, dict[str, str]] = {
    "money": {},
    "service_level": {"service_level": "a service level"},
    "costs": {"holding_cost": "a holding cost", "shortage_cost": "a shortage cost"},
}


@router.get("/settings")
def show_settings(request: Request, db: Db) -> Response:
    return _page(request, preferences.load(db), None)


@router.post("/settings")
def save_settings(
    request: Request,
    db: Db,
    _: Admin,
    sent: Annotated[Preferences, filled(Preferences)],
    objective: Annotated[Objective | None, Form()] = None,
    only_preview: Annotated[bool, Form(alias="preview")] = False,
    back: str = link("/settings"),
) -> Response:
    stored, values = preferences.load(db), sent.model_dump(exclude_unset=True)
    if objective:
        for name, label in _NEEDS[objective].items():
            if name not in values:
                raise InvalidInput(f"That way of ordering needs {label}.", "Fill it in, or order for money.")
        values |= {name: None for other, names in _NEEDS.items() if other != objective for name in names}
    # The form sends every field, but a holding cost that was left alone is still that of the old period.
    changes = Preferences(**{name: value for name, value in values.items() if value != getattr(stored, name)})
    if only_preview:
        return _page(request, stored.changed(changes), preview.of(db, changes))
    reconfiguration.apply(db, changes)
    return redirect(request, own_address(back), "The settings are saved.")


def _page(request: Request, settings: Preferences, effect: preview.SettingsPreview | None) -> Response:
    objective = "service_level" if settings.service_level else "costs" if settings.holding_cost else "money"
    return render(
        request, "settings.html", settings=settings, objective=objective, preview=effect, weekdays=get_args(Weekday)
    )
