"""Items."""

from app.api.dependencies import Db, Operator, Paging
from app.api.routing import keyed_router
from app.api.uploads import DELETING, STRICT, ChosenSeries, Deleting, DryRun, Replacing, SentTable, table_body
from app.services import background
from app.services.ingest import items
from app.services.ingest.upload_reports import Deleted, UploadReport
from app.store.paging import Page

router = keyed_router("Items")

EXAMPLE = table_body({"location": "61", "sku": "48", "lead_time_days": 14, "pack_size": 6, "department": "Garden"})


@router.post("/items", dependencies=STRICT, openapi_extra=EXAMPLE)
def upload_items(
    _: Operator, table: SentTable, db: Db, dry_run: DryRun = False, mode: Replacing = None
) -> UploadReport:
    """Say how items are ordered, and what they have in common. Changes count from the next order, with no training.

    Beside `sku` and `location`, a row may have any field that `GET /items` lists. Orders need `unit_cost`,
    `selling_price` and `lead_time_days` most. Other columns become categories. A row without a location
    serves wherever its SKU has nothing more specific. A blank cell changes nothing.
    """
    return background.upload(db, items.upload, table, dry_run=dry_run, replace=mode == "replace")


@router.get("/items", dependencies=STRICT, response_model=Page[items.Item])
def list_items(db: Db, chosen: ChosenSeries, window: Paging) -> Page[items.ItemKey]:
    """The stored rows, by location and SKU. An empty `location` chooses the rows that have none."""
    return items.page(db, chosen.location, chosen.sku, window)


@router.delete("/items", dependencies=DELETING)
def delete_items(_: Operator, db: Db, chosen: ChosenSeries, deletion: Deleting) -> Deleted:
    """Delete rows, so that their series go back to the defaults. Sales are kept."""
    return deletion.of(db, "items", items.delete, chosen.location, chosen.sku)
