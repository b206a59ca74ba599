"""A company's stock, reservations and open orders, as the items of a call for orders."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from typing import Any, NamedTuple

from app.connectors.erp import Series
from app.connectors.odoo import expiry
from app.connectors.odoo.api import Api, Record
from app.connectors.odoo.catalogue import Catalogue
from app.connectors.odoo.clock import Clock
from app.connectors.odoo.history import purchase_lines
from app.connectors.odoo.mirror import Mirror

_UNCONFIRMED = ["state", "in", ["draft", "sent", "to approve"]]
_PENDING = ["state", "in", ["waiting", "confirmed", "partially_available", "assigned"]]
_ENDS = ("location_id", "location_dest_id")

Entry = tuple[int, int, Record]
"""A warehouse, a product, and one of its `open_orders`."""


class Replaced(NamedTuple):
    """The ids of the drafts that do not count."""

    purchases: list[int]
    transfers: list[int]


def stock(
    mirror: Mirror, catalogue: Catalogue, clock: Clock, selling: set[Series], replaced: Replaced, expires: bool
) -> list[dict[str, Any]]:
    """With `batches` if Odoo tracks what `expires`.

    Odoo gives no snapshot. So goods are read in the order in which they move, from draft to delivery to shelf, and
    what moves on meanwhile is not missed and bought again.
    """
    open_orders, promised = defaultdict(list), defaultdict[tuple[int, int], float](float)
    drafted = list(_draft_transfers(mirror.api, clock, replaced.transfers))
    for source, (_, product_id, entry) in drafted:
        promised[source, product_id] += entry["quantity"]
    for warehouse_id, product_id, entry in (
        *_unconfirmed(mirror.api, clock, replaced.purchases),
        *(entry for _, entry in drafted),
        *_incoming(mirror, catalogue, clock),
    ):
        if entry["quantity"] > 0:
            open_orders[warehouse_id, product_id].append(entry)
    items = []
    bought = [id for id, product in catalogue.products.items() if product.is_bought]
    for id, warehouse in catalogue.warehouses.items():
        there = mirror.api.within(warehouse_id=id)
        batches = expiry.batches(mirror.api, warehouse, clock) if expires else {}
        for row in there.read_ids("product.product", bought, ["qty_available", "outgoing_qty"]):
            series = warehouse["location"], catalogue.products[row["id"]].sku
            figures = {
                "on_hand": row["qty_available"],
                "reserved": max(row["outgoing_qty"], 0) + promised[id, row["id"]],
            }
            figures["open_orders"] = open_orders[id, row["id"]]
            figures |= {"batches": batches[row["id"]]} if batches.get(row["id"]) else {}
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


def _draft_transfers(api: Api, clock: Clock, replaced: list[int]) -> Iterator[tuple[int, Entry]]:
    """Each with the warehouse that it is to leave. Odoo counts a draft as neither incoming nor outgoing."""
    inner = [[f"{end}.usage", "=", "internal"] for end in _ENDS]
    fields = ["product_id", "product_qty", "date", "reference", *_ENDS]
    moves = api.read("stock.move", [["state", "=", "draft"], ["picking_id", "not in", replaced], *inner], fields)
    places = api.read_ids("stock.location", (move[end] for move in moves for end in _ENDS), ["warehouse_id"])
    warehouses = {place["id"]: place["warehouse_id"] for place in places}
    for move in moves:
        source, destination = (warehouses[move[end]] for end in _ENDS)
        if source != destination:
            due = max(clock.day(move["date"]), clock.order_date)
            entry = {"reference": move["reference"] or None, "quantity": move["product_qty"], "due_date": str(due)}
            yield source, (destination, move["product_id"], entry)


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
