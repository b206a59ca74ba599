"""Marking a purchase or a transfer as placed, and the orders that were."""

from fastapi import Request, Response

from app.api.dependencies import Db, Id, Operator
from app.api.replies import file_reply
from app.services.orders import downloads, placing
from app.services.orders.downloads import Layout
from app.services.orders.placing import Placing
from app.web.access import page_router
from app.web.forms import SentForm, parse
from app.web.paging import Rows
from app.web.rendering import link, redirect, render

_LINES_AT_ONCE = 1000  # so that an order prints whole

router = page_router()


@router.get("/placed")
def list_placed_orders(request: Request, db: Db, window: Rows) -> Response:
    return render(request, "placed_list.html", placed=placing.page(db, window, cancelled=True))


@router.post("/placed")
def place_order(request: Request, db: Db, user: Operator, form: SentForm) -> Response:
    order = placing.place(db, parse(form, Placing), user.name)
    return redirect(request, link(f"/placed/{order.id}"), f"Order {order.number} is marked as placed.")


@router.get("/placed/{id}")
def show_placed_order(request: Request, db: Db, id: Id) -> Response:
    order = placing.get(db, id)
    lines = downloads.to_deliver(downloads.described(db, placing.lines(db, order)))
    total = lines["Amount"].sum() if "Amount" in lines else None
    return render(request, "placed.html", placed=order, table=lines.head(_LINES_AT_ONCE), total=total)


@router.get("/placed/{id}/download")
def download_placed_order(request: Request, db: Db, id: Id) -> Response:
    wanted = parse(request.query_params, Layout)
    return file_reply(*downloads.of_placed(db, id, wanted), wanted.format)


@router.post("/placed/{id}/undo")
def undo_placing(request: Request, db: Db, id: Id, user: Operator) -> Response:
    order = placing.cancel(db, id, user.name, again=False)
    whose = {"supplier": order.supplier, "source": order.source}
    whose |= {} if any(whose.values()) else {"no_supplier": "true"}
    address = link("/orders", order_date=order.order_date, view="to_order", **whose)
    return redirect(request, address, f"The placing of {order.number} is undone, and its lines are to order again.")
