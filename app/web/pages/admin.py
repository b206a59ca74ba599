"""Keys, and the retraining schedule."""

from datetime import time
from typing import Annotated, Literal, get_args

from fastapi import Request, Response
from pydantic import BaseModel

from app.api.dependencies import Admin, Db, Id
from app.errors import Conflict
from app.services import preferences
from app.services.admin import keys
from app.services.admin.keys import KeyRequest, Role
from app.services.models import schedule
from app.services.models.cards import ForecasterName, PolicyName, TrainRequest
from app.services.models.schedule import ScheduleRequest
from app.services.preferences import Weekday
from app.web.access import page_router
from app.web.forms import SentForm, filled, parse
from app.web.paging import Rows
from app.web.rendering import link, redirect, render

_DAYS = {"day": "* * *", "month": "1 * *"} | {name: f"* * {name[:3]}" for name in get_args(Weekday)}

router = page_router()


class Timing(BaseModel):
    every: Weekday | Literal["day", "month", "cron"]
    at: time = time(3)


@router.get("/keys")
def show_keys(request: Request, db: Db, window: Rows, _: Admin) -> Response:
    return render(request, "keys.html", keys=keys.page(db, window), roles=get_args(Role))


@router.post("/keys")
def create_key(request: Request, db: Db, _: Admin, wanted: Annotated[KeyRequest, filled(KeyRequest)]) -> Response:
    """The secret is in this reply alone: never in an address or a cookie."""
    return render(request, "new_key.html", key=keys.create(db, wanted))


@router.post("/keys/{id}/revoke")
def revoke_key(request: Request, db: Db, id: Id, user: Admin) -> Response:
    if id == user.id:
        raise Conflict("That is the key you are signed in with.", "Sign in with another admin's key to revoke it.")
    return redirect(request, link("/keys"), f"The key {keys.revoke(db, id).name} is revoked.")


@router.get("/schedule")
def show_schedule(request: Request, db: Db) -> Response:
    found = schedule.find(db)
    return render(
        request,
        "schedule.html",
        schedule=found,
        timing=_timing(found.cron) if found else Timing(every="monday"),
        recipe=found.train if found else TrainRequest(),
        timezone=preferences.load(db).timezone,
        weekdays=get_args(Weekday),
        forecasters=get_args(ForecasterName),
        policies=get_args(PolicyName),
    )


@router.post("/schedule")
def save_schedule(request: Request, db: Db, user: Admin, form: SentForm) -> Response:
    timing = parse(form, Timing)
    cron = form.get("cron") if timing.every == "cron" else f"{timing.at.minute} {timing.at.hour} {_DAYS[timing.every]}"
    schedule.put(db, parse(form, ScheduleRequest, cron=cron, train=parse(form, TrainRequest)), user.name)
    return redirect(request, link("/schedule"), "Retraining is scheduled.")


@router.post("/schedule/clear")
def clear_schedule(request: Request, db: Db, _: Admin) -> Response:
    schedule.clear(db)
    return redirect(request, link("/schedule"), "Retraining is no longer scheduled.")


def _timing(cron: str) -> Timing:
    minute, hour, days = cron.split(maxsplit=2)
    every = next((name for name, fields in _DAYS.items() if fields == days), None)
    if every and minute.isdigit() and hour.isdigit():
        return Timing(every=every, at=time(int(hour), int(minute)))
    return Timing(every="cron")
