"""Sales history."""

from typing import Annotated

from fastapi import Header, Query

from app.api.dependencies import Db, Operator, Paging
from app.api.routing import keyed_router
from app.api.uploads import DELETING, STRICT, ChosenCells, Deleting, SentTable, table_body
from app.services import background
from app.services.history import data_check
from app.services.ingest import sales
from app.services.ingest.sales import stored
from app.services.ingest.upload_reports import Deleted
from app.store.paging import Page

router = keyed_router("Sales")

EXAMPLE = table_body(
    *(
        {"location": "61", "sku": "48", "date": day, "quantity": quantity, "in_stock": quantity < 6}
        for day, quantity in (("2024-03-18", 4), ("2024-03-25", 3), ("2024-04-01", 6), ("2024-04-08", 5))
    )
)


@router.post("/sales", dependencies=STRICT, openapi_extra=EXAMPLE)
def upload_sales(
    _: Operator,
    options: Annotated[sales.SalesOptions, Query()],
    table: SentTable,
    db: Db,
    idempotency_key: Annotated[
        str | None, Header(max_length=255, description="A repeat gets the first reply. `mode=add` needs it.")
    ] = None,
) -> sales.SalesUploadReport:
    """Store invoice lines, daily totals or period totals: all of them, or on any fault none.

    The columns are `sku`, `date` and `quantity`, and if you have them `location`, `in_stock`, `price` and `promo`.
    A table may have one column per date instead. Within the dates that an upload covers, no row means no sale.

    It is safe to send the same sales again. Other quantities for stored dates get 409, unless `mode` says whether
    they are a correction or late lines.
    """
    return background.upload(db, sales.upload, table, options, idempotency_key)


@router.get("/sales", dependencies=STRICT)
def list_sales(db: Db, chosen: ChosenCells, window: Paging) -> Page[stored.Sale]:
    """What is stored, by location, SKU and date. Lines of one date are added up, and a total is on its first day."""
    return stored.page(db, chosen, window)


@router.get("/sales/periods", dependencies=STRICT)
def list_periods(db: Db, chosen: ChosenCells, window: Paging) -> Page[stored.Period]:
    """The history that forecasters see: each complete period of each series, with zeros and stockouts filled in."""
    return stored.periods(db, chosen, window)


@router.get("/sales/check", dependencies=STRICT)
def check_data(
    db: Db, window: Paging, kind: Annotated[data_check.Kind | None, Query(description="Only this kind.")] = None
) -> data_check.DataCheck:
    """Look over the stored data for dead feeds, gaps, spikes, returns and items with no history."""
    return data_check.report(db, kind, window)


@router.delete("/sales", dependencies=DELETING)
def delete_sales(_: Operator, db: Db, chosen: ChosenCells, deletion: Deleting) -> Deleted:
    """Delete the sales of a SKU, of a location, between two dates, or all. What is deleted is unknown, not zero."""
    return deletion.of(db, "sales", stored.delete, chosen)
