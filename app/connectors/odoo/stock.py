"""A company's stock, reservations and open orders, as the items of a call for orders."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import Any

from app.connectors.erp import Series
from app.connectors.odoo.api import Api, Record
from app.connectors.odoo.catalogue import Catalogue
from app.connectors.odoo.clock import Clock
from app.connectors.odoo.history import purchase_lines
from app.connectors.odoo.mirror import Mirror

_UNCONFIRMED = ["state", "in", ["draft", "sent", "to approve"]]
_PENDING = ["state", "in", ["waiting", "confirmed", "partially_available", "assigned"]]

Entry = tuple[int, int, Record]
"""A warehouse, a product, and one of its `open_orders`."""


def stock(
    mirror: Mirror, catalogue: Catalogue, clock: Clock, selling: set[Series], replaced: Iterable[int]
) -> list[dict[str, Any]]:
    """`replaced` are the drafts that do not count.

    Odoo gives no snapshot. So goods are read in the order in which they move, from draft to delivery to shelf, and
    what moves on meanwhile is not missed and bought again.
    """
    open_orders = defaultdict(list)
    for warehouse_id, product_id, entry in (
        *_unconfirmed(mirror.api, clock, list(replaced)),
        *_incoming(mirror, catalogue, clock),
    ):
        if entry["quantity"] > 0:
            open_orders[warehouse_id, product_id].append(entry)
    items = []
    bought = [id for id, product in catalogue.products.items() if product.is_bought]
    for id, warehouse in catalogue.warehouses.items():
        there = mirror.api.within(warehouse_id=id)
        for row in there.read_ids("product.product", bought, ["qty_available", "outgoing_qty"]):
            series = warehouse["location"], catalogue.products[row["id"]].sku
            figures = {"on_hand": row["qty_available"], "reserved": max(row["outgoing_qty"], 0)}
            figures["open_orders"] = open_orders[id, row["id"]]
            if series in selling or any(figures.values()):
                items.append({"location": series[0], "sku": series[1]} | figures)
    return items


def _unconfirmed(api: Api, clock: Clock, replaced: list[int]) -> Iterator[Entry]:
    """Odoo's own incoming quantity leaves these out. Their lead time has not begun, so they slip with each day."""
    lines = api.read(
        "purchase.order.line",
        [_UNCONFIRMED, ["product_id", "!=", False], ["order_id", "not in", replaced]],
        ["order_id", "product_id", "product_uom_qty", "date_planned"],
    )
    found = api.read_ids(
        "purchase.order", (row["order_id"] for row in lines), ["name", "date_order", "picking_type_id"]
    )
    orders = {order["id"]: order for order in found}
    kinds = api.read_ids("stock.picking.type", (order["picking_type_id"] for order in found), ["warehouse_id"])
    warehouses = {kind["id"]: kind["warehouse_id"] for kind in kinds}
    for line in lines:
        if order := orders.get(line["order_id"]):
            waited = max(clock.order_date - clock.day(order["date_order"]), timedelta(0))
            due = clock.day(line["date_planned"]) + waited
            entry = {"reference": order["name"], "quantity": line["product_uom_qty"], "due_date": str(due)}
            yield warehouses[order["picking_type_id"]], line["product_id"], entry


def _incoming(mirror: Mirror, catalogue: Catalogue, clock: Clock) -> Iterator[Entry]:
    """What is still to come in, by its moves: a purchase line would also count a rest that was written off."""
    purchases = purchase_lines(mirror, clock).select("purchase_line_id", "reference", "order_date")
    placed = {id: (reference, day) for id, reference, day in purchases.iter_rows()}
    fields = ["product_id", "product_qty", "date", "date_deadline", "reference", "purchase_line_id"]
    for id, warehouse in catalogue.warehouses.items():
        inside = "child_of", warehouse["view_location_id"]
        domain = [_PENDING, ["location_dest_id", *inside], "!", ["location_id", *inside]]
        for move in mirror.api.read("stock.move", domain, fields):
            reference, day = placed.get(move["purchase_line_id"], (move["reference"] or None, None))
            due = clock.day(max(move["date"], move["date_deadline"] or ""))
            entry = {"reference": reference, "quantity": move["product_qty"], "due_date": str(due)}
            yield id, move["product_id"], entry | {"order_date": day and str(day)}
