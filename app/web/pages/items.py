"""The form for an item's terms."""

from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import Request, Response
from pydantic import BaseModel, create_model

from app.api.dependencies import Db, Operator
from app.services.fields import Name
from app.services.ingest import item_fields, items
from app.services.ingest.item_fields import ORDERING, TERMS
from app.store import versions
from app.store.paging import Window
from app.web.access import page_router
from app.web.forms import SentForm, filled, require_unchanged
from app.web.rendering import own_address, redirect
from app.web.typed_rows import store_row

router = page_router()

_FIELDS: dict[str, Any] = {column.name: (item_fields.sent_type(column) | None, None) for column in ORDERING}
ItemForm = create_model("ItemForm", location=(Name | None, None), sku=(Name, ...), **_FIELDS)


def own_terms(db: sa.Connection, location: str | None, sku: str) -> dict[str, Any]:
    """Those of the stored row for that location, or for everywhere, as JSON. All are null if there is no row."""
    rows = items.page(db, location or items.EVERYWHERE, sku, Window(1)).items
    return rows[0].model_dump(mode="json", include=set(TERMS)) if rows else dict.fromkeys(TERMS)


@router.post("/items")
def save_item(
    request: Request,
    db: Db,
    user: Operator,
    form: SentForm,
    item: Annotated[BaseModel, filled(ItemForm)],
    back: str = "",
) -> Response:
    row = item.model_dump(mode="json")
    name = f"{row['sku']} at {row['location'] or 'every location'}"
    with versions.writing(db):
        require_unchanged(form, own_terms(db, row["location"], row["sku"]))
        store_row(db, items.upload, row, name, user.name, cleared=TERMS)
    return redirect(request, own_address(back), "The terms are saved. They count from the next run of orders.")
