"""The business settings."""

from typing import Annotated, get_args

from fastapi import Form, Request, Response

from app.api.dependencies import Admin, Db
from app.errors import InvalidInput
from app.services import preferences
from app.services.admin import preview, reconfiguration
from app.services.models import registry
from app.services.preferences import Preferences, Weekday
from app.services.terms import Objective
from app.web.access import page_router
from app.web.forms import AreYouSure, SentForm, filled, require_unchanged
from app.web.rendering import link, own_address, redirect, render

router = page_router()


_NEEDS: dict[Objective, dict[str, str]] = {
    "money": {},
    "service_level": {"service_level": "a service level"},
    "costs": {"holding_cost": "a holding cost", "shortage_cost": "a shortage cost"},
}


@router.get("/settings")
def show_settings(request: Request, db: Db) -> Response:
    stored = preferences.load(db)
    return _page(request, stored, stored, None)


@router.post("/settings")
def save_settings(
    request: Request,
    db: Db,
    _: Admin,
    form: SentForm,
    sent: Annotated[Preferences, filled(Preferences)],
    objective: Annotated[Objective | None, Form()] = None,
    only_preview: Annotated[bool, Form(alias="preview")] = False,
    back: str = link("/settings"),
) -> Response:
    stored, values = preferences.load(db), sent.model_dump(exclude_unset=True)
    require_unchanged(form, stored.model_dump())
    if "country" in form:  # A blank clears it.
        values["country"] = sent.country
    if objective:
        for name, label in _NEEDS[objective].items():
            if name not in values:
                raise InvalidInput(f"That way of ordering needs {label}.", "Fill it in, or order for money.")
        values |= {name: None for other, names in _NEEDS.items() if other != objective for name in names}
    # The form sends every field, but a holding cost that was left alone is still that of the old period.
    changes = Preferences(**{name: value for name, value in values.items() if value != getattr(stored, name)})
    if only_preview:
        return _page(request, stored, stored.changed(changes), preview.of(db, changes))
    champion, saved = registry.champion(db), reconfiguration.apply(db, changes)
    if champion and saved.calendar != stored.calendar:
        if form.get("confirmed") != (calendar := f"{saved.period} {saved.week_start}"):  # Nothing is kept.
            detail = (
                f"Model {champion.id} cannot serve on another calendar, so ordering stops until a new one is trained."
            )
            raise AreYouSure(detail, "Yes, change the calendar and stop ordering", calendar)
        return redirect(request, link("/models"), "The settings are saved. Train a model to order again.")
    return redirect(request, own_address(back), "The settings are saved.")


def _page(
    request: Request, stored: Preferences, settings: Preferences, effect: preview.SettingsPreview | None
) -> Response:
    objective = "service_level" if settings.service_level else "costs" if settings.holding_cost else "money"
    return render(
        request,
        "settings.html",
        seen=stored.model_dump(),
        settings=settings,
        objective=objective,
        preview=effect,
        weekdays=get_args(Weekday),
    )
