"""The orders that stand for an order date, whichever runs they come from."""

from datetime import date
from typing import Annotated

from fastapi import Depends, Query, Response
from pydantic import Field

from app.api.dependencies import Db, Paging
from app.api.replies import A_FILE, file_reply
from app.api.routing import keyed_router
from app.api.uploads import STRICT
from app.services.orders import current, downloads, review
from app.services.orders.downloads import Download
from app.services.orders.reasons import ExplainedLine
from app.services.orders.review import CurrentOrders, LineFilters, LineQuery, SupplierOrder, TransferOrder
from app.store.paging import Page

router = keyed_router("Current orders")

_LATEST = "By default, the latest that has orders."
OrderDate = Annotated[date | None, Query(description=_LATEST)]
Chosen = Annotated[LineFilters, Depends()]


class DatedDownload(Download):
    order_date: date | None = Field(None, description=_LATEST)


@router.get("/orders/current", dependencies=STRICT)
def get_current_orders(db: Db, filters: Chosen, order_date: OrderDate = None) -> CurrentOrders:
    """The totals of the current lines, and whether they are out of date. A series' last call for the date stands."""
    return review.summary(db, current.of_date(db, order_date), filters)


@router.get("/orders/current/lines", dependencies=STRICT)
def find_current_lines(
    db: Db, query: Annotated[LineQuery, Depends()], window: Paging, order_date: OrderDate = None
) -> Page[ExplainedLine]:
    """Search, filter and sort the current lines, each with its reason. The most money at stake comes first."""
    return review.find_lines(db, current.of_date(db, order_date), query, window)


@router.get("/orders/current/suppliers", dependencies=STRICT)
def list_supplier_orders(db: Db, filters: Chosen, window: Paging, order_date: OrderDate = None) -> Page[SupplierOrder]:
    """The current purchases by supplier: each order's value, minimum and exceptions. The largest comes first."""
    return review.by_supplier(db, current.of_date(db, order_date), filters, window)


@router.get("/orders/current/transfers", dependencies=STRICT)
def list_transfers(db: Db, filters: Chosen, window: Paging, order_date: OrderDate = None) -> Page[TransferOrder]:
    """The current transfers by source and destination. Those still to send come first."""
    return review.by_route(db, current.of_date(db, order_date), filters, window)


@router.get("/orders/current/download", response_class=Response, responses=A_FILE)
def download_current_orders(db: Db, wanted: Annotated[DatedDownload, Query()]) -> Response:
    """The current lines that the filters choose: for a spreadsheet, for an ERP, or as a purchase order to send."""
    return file_reply(*downloads.of_date(db, wanted.order_date, wanted), wanted.format)
