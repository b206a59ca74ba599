"""Suppliers and their closures."""

from datetime import date
from typing import Annotated

from fastapi import Depends, Query

from app.api.dependencies import Db, Operator, Paging
from app.api.routing import keyed_router
from app.api.uploads import (
    DELETING,
    STRICT,
    ChosenDates,
    Deleting,
    DryRun,
    OnlySupplier,
    Replacing,
    SentTable,
    table_body,
)
from app.services import background, supplier_overview
from app.services.ingest import closures, suppliers
from app.services.ingest.closures import ClosureSelection
from app.services.ingest.upload_reports import Deleted, UploadReport
from app.store.paging import Page

router = keyed_router("Suppliers")

TERMS = table_body({"supplier": "Acme", "lead_time_days": 14, "order_days": "monday", "order_cost": 40})
CLOSURE = table_body({"supplier": "Acme", "start": "2024-08-05", "end": "2024-08-25"})


async def _closures(
    dates: ChosenDates,
    supplier: OnlySupplier = None,
    start: Annotated[date | None, Query(description="Only those that start on this date.")] = None,
) -> ClosureSelection:
    return ClosureSelection(supplier, start, *dates)


ChosenClosures = Annotated[ClosureSelection, Depends(_closures)]


@router.post("/suppliers", dependencies=STRICT, openapi_extra=TERMS)
def upload_suppliers(
    _: Operator, table: SentTable, db: Db, dry_run: DryRun = False, mode: Replacing = None
) -> UploadReport:
    """Say how each supplier is ordered from. Changes count from the next order, with no training.

    Beside `supplier`, a row may have `lead_time_days`, `order_every_days`, `order_days` (weekday names),
    `minimum_value` and `order_cost`. An item's own fields win. A blank cell changes nothing.
    """
    return background.upload(db, suppliers.upload, table, dry_run=dry_run, replace=mode == "replace")


@router.get("/suppliers", dependencies=STRICT)
def list_suppliers(db: Db, window: Paging, supplier: OnlySupplier = None) -> Page[suppliers.Supplier]:
    """The stored rows, by name."""
    return suppliers.page(db, supplier, window)


@router.delete("/suppliers", dependencies=DELETING)
def delete_suppliers(_: Operator, db: Db, deletion: Deleting, supplier: OnlySupplier = None) -> Deleted:
    """Delete rows, so that their items go back to the defaults. Closures, items and receipts are kept."""
    return deletion.of(db, "suppliers", suppliers.delete, supplier)


@router.get("/suppliers/overview", dependencies=STRICT)
def list_overviews(db: Db, window: Paging, supplier: OnlySupplier = None) -> Page[supplier_overview.SupplierOverview]:
    """Every supplier that has terms, an item or a closure, with its coming order days and its measured lead time."""
    return supplier_overview.page(db, window, supplier)


@router.post("/suppliers/closures", dependencies=STRICT, openapi_extra=CLOSURE)
def upload_closures(_: Operator, table: SentTable, db: Db, dry_run: DryRun = False) -> UploadReport:
    """Say that a `supplier` takes no order from `start` through `end`. The order before then lasts until it reopens.

    The supplier needs no row in `/suppliers`. Sending a closure again with another `end` corrects it.
    """
    return background.upload(db, closures.upload, table, dry_run=dry_run)


@router.get("/suppliers/closures", dependencies=STRICT)
def list_closures(db: Db, chosen: ChosenClosures, window: Paging) -> Page[closures.Closure]:
    """The stored rows, by supplier and start. `since` and `through` choose those with any day between them."""
    return closures.page(db, chosen, window)


@router.delete("/suppliers/closures", dependencies=DELETING)
def delete_closures(_: Operator, db: Db, chosen: ChosenClosures, deletion: Deleting) -> Deleted:
    """Delete whole closures, so that their days are order days again."""
    return deletion.of(db, "closures", closures.delete, chosen)
