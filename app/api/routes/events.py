"""Users' own events."""

import datetime
from typing import Annotated

from fastapi import Depends, Query

from app.api.dependencies import Db, Operator, Paging
from app.api.routing import keyed_router
from app.api.uploads import DELETING, STRICT, ChosenDates, Deleting, DryRun, SentTable, table_body
from app.services import background
from app.services.ingest import events
from app.services.ingest.events import EventSelection
from app.services.ingest.upload_reports import Deleted, UploadReport
from app.store.paging import Page

router = keyed_router("Events")

EXAMPLE = table_body({"name": "Town fair", "date": "2024-06-07", "end": "2024-06-09", "location": "61"})


async def _events(
    dates: ChosenDates,
    name: Annotated[str | None, Query(description="Only this event.", examples=["Town fair"])] = None,
    date: Annotated[datetime.date | None, Query(description="Only the rows that start on this date.")] = None,
    location: Annotated[str | None, Query(description="Only this location. Empty is the rows with none.")] = None,
    category: Annotated[str | None, Query(description="Only this category. Empty is the rows with none.")] = None,
    category_value: Annotated[str | None, Query(description="Only this value of the category.")] = None,
) -> EventSelection:
    return EventSelection(name, date, location, category, category_value, *dates)


ChosenEvents = Annotated[EventSelection, Depends(_events)]


@router.post("/events", dependencies=STRICT, openapi_extra=EXAMPLE)
def upload_events(_: Operator, table: SentTable, db: Db, dry_run: DryRun = False) -> UploadReport:
    """Say when events happened and will happen. The rows of one name are one event, whose effect is learned.

    A row has `name` and `date`, and may have `end`, `location` and one category: a column that the items have too,
    such as `department`, or else `category` and `category_value`.
    """
    return background.upload(db, events.upload, table, dry_run=dry_run)


@router.get("/events", dependencies=STRICT)
def list_events(db: Db, chosen: ChosenEvents, window: Paging) -> Page[events.Event]:
    """The stored rows, by name and date. `since` and `through` choose those with any day between them."""
    return events.page(db, chosen, window)


@router.delete("/events", dependencies=DELETING)
def delete_events(_: Operator, db: Db, chosen: ChosenEvents, deletion: Deleting) -> Deleted:
    """Delete rows, so that forecasts no longer know of them. Public holidays come from the `country` setting."""
    return deletion.of(db, "events", events.delete, chosen)
