"""Planners' overrides of forecasts and quantities."""

from typing import Annotated

from fastapi import Query

from app.api.dependencies import Db, Id, Operator, Paging
from app.api.routing import keyed_router
from app.api.uploads import STRICT, ChosenSeries
from app.services import overrides
from app.services.orders import edits
from app.services.overrides import Override, OverrideRequest
from app.store.paging import Page

router = keyed_router("Overrides")


@router.post("/overrides", status_code=201, dependencies=STRICT)
def create_override(caller: Operator, db: Db, request: OverrideRequest) -> Override:
    """Set a series' demand over some periods, or its quantity on one order date. The author is the key's name.

    It holds under every model until it expires. A quantity also shows at once in the stored runs of its date.
    """
    return edits.override(db, request, caller.name)


@router.get("/overrides", dependencies=STRICT)
def list_overrides(
    db: Db,
    chosen: ChosenSeries,
    window: Paging,
    withdrawn: Annotated[bool, Query(description="Include those that were withdrawn.")] = False,
) -> Page[Override]:
    """Overrides, the latest first, expired ones included."""
    return overrides.page(db, window, chosen.location, chosen.sku, withdrawn)


@router.delete("/overrides/{id}", dependencies=STRICT)
def withdraw_override(caller: Operator, db: Db, id: Id) -> Override:
    """Stop using an override. A quantity goes back to Restock's own at once, and a forecast with the next run."""
    return edits.withdraw(db, id, caller.name)
