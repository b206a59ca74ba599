"""Goods receipts, and the lead times that they show."""

from typing import Annotated

from fastapi import Depends, Query

from app.api.dependencies import Db, Operator, Paging
from app.api.routing import keyed_router
from app.api.uploads import (
    DELETING,
    STRICT,
    ChosenCells,
    ChosenSeries,
    Deleting,
    DryRun,
    OnlySupplier,
    SentTable,
    table_body,
)
from app.services import background
from app.services.ingest import receipts
from app.services.ingest.receipts import ReceiptSelection
from app.services.ingest.upload_reports import Deleted, UploadReport
from app.services.lead_times import report
from app.store.paging import Page

router = keyed_router("Lead times")

EXAMPLE = table_body(
    {"supplier": "Acme", "sku": "48", "order_date": "2024-03-04", "received_date": "2024-03-25", "quantity": 60}
)


async def _receipts(
    chosen: ChosenCells,
    supplier: OnlySupplier = None,
    reference: Annotated[str | None, Query(description="Only this purchase order.")] = None,
) -> ReceiptSelection:
    return ReceiptSelection(**vars(chosen), supplier=supplier, reference=reference)


ChosenReceipts = Annotated[ReceiptSelection, Depends(_receipts)]


@router.post("/receipts", dependencies=STRICT, openapi_extra=EXAMPLE)
def upload_receipts(
    _: Operator,
    table: SentTable,
    db: Db,
    dry_run: DryRun = False,
    skip_impossible: Annotated[bool, Query(description="Leave out rows such as a receipt before its order.")] = False,
) -> UploadReport:
    """Say when orders really came. Their lead times count from the next order, with no training.

    A row has `sku`, `order_date`, `received_date` and `quantity`, and may have `supplier`, `location`, `reference` and
    `due_date`. A part delivery is a row of its own. Sending a row again changes nothing.
    """
    return background.upload(db, receipts.upload, table, dry_run=dry_run, skip_impossible=skip_impossible)


@router.get("/receipts", dependencies=STRICT)
def list_receipts(db: Db, chosen: ChosenReceipts, window: Paging) -> Page[receipts.Receipt]:
    """The stored rows, the latest first. `since` and `through` are dates of receipt."""
    return receipts.page(db, chosen, window)


@router.delete("/receipts", dependencies=DELETING)
def delete_receipts(_: Operator, db: Db, chosen: ChosenReceipts, deletion: Deleting) -> Deleted:
    """Delete rows, so that the next order no longer learns from them."""
    return deletion.of(db, "receipts", receipts.delete, chosen)


@router.get("/lead-times", dependencies=STRICT)
def list_lead_times(
    db: Db,
    chosen: ChosenSeries,
    window: Paging,
    supplier: OnlySupplier = None,
    by: Annotated[report.By | None, Query(description="By default, `item` if a SKU or location is named.")] = None,
) -> Page[report.LeadTime]:
    """Quoted against measured lead times, for each supplier or item that has receipts. The most delayed come first."""
    return report.page(db, window, by, supplier=supplier, location=chosen.location, sku=chosen.sku)
