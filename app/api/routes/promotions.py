"""Planned prices and promotions."""

from app.api.dependencies import Db, Operator, Paging
from app.api.routing import keyed_router
from app.api.uploads import DELETING, STRICT, ChosenCells, Deleting, DryRun, SentTable, table_body
from app.services import background
from app.services.ingest import promotions
from app.services.ingest.upload_reports import Deleted, UploadReport
from app.store.paging import Page

router = keyed_router("Promotions")

EXAMPLE = table_body({"location": "61", "sku": "48", "date": "2024-04-29", "price": 1.99, "promo": True})


@router.post("/promotions", dependencies=STRICT, openapi_extra=EXAMPLE)
def upload_promotions(_: Operator, table: SentTable, db: Db, dry_run: DryRun = False) -> UploadReport:
    """Announce the `price` or `promo` of coming periods, by `location`, `sku` and any `date` in the period.

    A new plan takes the place of the last one. Forecasts use it at once, as far as past sales showed its effect.
    """
    return background.upload(db, promotions.upload, table, dry_run=dry_run)


@router.get("/promotions", dependencies=STRICT)
def list_promotions(db: Db, chosen: ChosenCells, window: Paging) -> Page[promotions.Promotion]:
    """The stored plans, by location, SKU and period."""
    return promotions.page(db, chosen, window)


@router.delete("/promotions", dependencies=DELETING)
def delete_promotions(_: Operator, db: Db, chosen: ChosenCells, deletion: Deleting) -> Deleted:
    """Withdraw plans. Prices and promotions that came with sales are kept."""
    return deletion.of(db, "promotions", promotions.delete, chosen)
