"""Purchases and transfers that were marked as placed."""

from datetime import date
from typing import Annotated

from fastapi import Query, Response

from app.api.dependencies import Db, Id, Operator, Paging
from app.api.replies import A_FILE, file_reply, json_reply
from app.api.routing import keyed_router
from app.api.uploads import STRICT
from app.services.orders import downloads, placing
from app.services.orders.downloads import Layout
from app.services.orders.placing import PlacedLine, Placing, PurchaseOrder
from app.services.orders.review import Kind
from app.store.paging import Page

router = keyed_router("Placed orders")


class PurchaseOrderWithLines(PurchaseOrder):
    lines: list[PlacedLine]


@router.post("/purchase-orders", status_code=201, dependencies=STRICT)
def place_order(caller: Operator, db: Db, request: Placing) -> PurchaseOrder:
    """Mark a supplier's current lines as placed, or with `source` the transfers from a location.

    No later run changes them or orders them again, and they count as on order until the ERP shows them.
    """
    return placing.place(db, request, caller.name)


@router.get("/purchase-orders", dependencies=STRICT)
def list_placed_orders(
    db: Db,
    window: Paging,
    order_date: date | None = None,
    supplier: str | None = None,
    source: Annotated[str | None, Query(description="The transfers from this location.")] = None,
    kind: Annotated[Kind, Query(description="Transfers are listed apart from purchases.")] = "purchase",
    cancelled: Annotated[bool, Query(description="Include those whose placing was undone.")] = False,
) -> Page[PurchaseOrder]:
    """Placed orders, the latest first, without their lines."""
    given = {"order_date": order_date, "supplier": supplier, "source": source}
    equal = {name: value for name, value in given.items() if value}
    return placing.page(db, window, cancelled, "transfer" if source else kind, **equal)


@router.get("/purchase-orders/{id}", response_model=PurchaseOrderWithLines)
def get_placed_order(db: Db, id: Id) -> Response:
    """A placed order with its lines."""
    order = placing.get(db, id)
    return json_reply(order, lines=placing.lines(db, order).drop("supplier", "source"))


@router.get("/purchase-orders/{id}/download", response_class=Response, responses=A_FILE)
def download_placed_order(db: Db, id: Id, wanted: Annotated[Layout, Query()]) -> Response:
    """Exactly the lines that were placed: for a spreadsheet, for an ERP, or as a purchase order to send."""
    return file_reply(*downloads.of_placed(db, id, wanted), wanted.format)


@router.delete("/purchase-orders/{id}", dependencies=STRICT)
def cancel_placed_order(caller: Operator, db: Db, id: Id) -> PurchaseOrder:
    """Undo the placing, so that its lines are to be ordered again. It does not tell the supplier or the ERP."""
    return placing.cancel(db, id, caller.name)
