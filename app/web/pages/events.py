"""Events and public holidays, coming and past, and the forms that add and remove an event."""

import datetime
from typing import Annotated, Any, Literal

from fastapi import Request, Response
from pydantic import BaseModel

from app.api.dependencies import Db, Operator
from app.errors import InvalidInput
from app.services import event_overview, preferences
from app.services.fields import Day, Name
from app.services.ingest import events, items
from app.services.ingest.events import EventSelection
from app.services.ingest.upload_log import Deletion
from app.web.access import page_router
from app.web.forms import filled
from app.web.paging import Rows
from app.web.rendering import link, own_address, redirect, render
from app.web.typed_rows import store_row

router = page_router()


class EventForm(BaseModel):
    name: Name
    date: Day
    end: Day | None = None
    location: Name | None = None
    category: Name | None = None
    category_value: Name | None = None


@router.get("/events")
def list_events(
    request: Request, db: Db, window: Rows, when: Literal["coming", "past"] = "coming", search: str = ""
) -> Response:
    found = event_overview.page(db, window, when == "past", search.strip())
    shared: dict[str, Any] = {"country": preferences.load(db).country, "categories": list(items.category_values(db))}
    return render(request, "events.html", found=found, when=when, search=search, **shared)


@router.post("/events")
def add_event(request: Request, db: Db, user: Operator, event: Annotated[EventForm, filled(EventForm)]) -> Response:
    if event.category and not event.category_value:
        raise InvalidInput(
            "The `category_value` is missing.", "Fill it in, or choose every item.", field="category_value"
        )
    report = store_row(db, events.upload, event.model_dump(), event.name, user.name)
    when = "past" if (event.end or event.date) < preferences.load(db).today() else None
    return redirect(request, link("/events", when=when), " ".join(["The event is saved.", *report.notes]))


@router.post("/events/delete")
def remove_event(
    request: Request,
    db: Db,
    user: Operator,
    name: str,
    date: datetime.date,
    location: str = "",
    category: str = "",
    category_value: str = "",
    back: str = "",
) -> Response:
    chosen = EventSelection(name, date, location, category, category_value)
    Deletion(user.name, {"name": name, "date": date}).of(db, "events", events.delete, chosen)
    return redirect(request, own_address(back or link("/events")), "The event is removed.")
