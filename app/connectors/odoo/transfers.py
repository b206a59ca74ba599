"""Draft internal transfers: one for each order date, source and destination.

As with purchase orders, the Source Document is `Restock DATE DESTINATION-SOURCE-DIGEST`. A draft that is to change is
deleted and written anew, so a sync that stops in between leaves only work for the next.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date

from app.connectors.erp import Action, Series, Shipment, TransferOutcome
from app.connectors.odoo import seal
from app.connectors.odoo.api import Api, Domain
from app.connectors.odoo.catalogue import Catalogue
from app.connectors.odoo.clock import Clock
from app.connectors.odoo.seal import Slot

_MODEL = "stock.picking"
_CREATE = 0  # Odoo's command for a new line
Moves = list[tuple[int, float]]
"""Products with their quantities in stock units, in order."""


@dataclass(frozen=True)
class Picking:
    """One that we made. It `is_ours` until someone confirms, edits or cancels it."""

    id: int
    name: str
    slot: Slot
    moves: Moves
    is_ours: bool


@dataclass(frozen=True)
class Transfers:
    api: Api
    user: int
    catalogue: Catalogue
    clock: Clock

    def dates(self) -> set[date]:
        return {each.slot.day for each in self._find([["state", "=", "draft"]]) if each.is_ours}

    def of(self, day: date) -> list[Picking]:
        return self._find([["origin", "like", f"{seal.PREFIX} {day}"]])

    def write(self, day: date, shipments: Mapping[Series, Shipment], dry_run: bool) -> Iterator[TransferOutcome]:
        wanted, due = self._wanted(day, shipments)
        for picking in sorted(self.of(day), key=lambda each: each.is_ours):  # A twin finds its slot gone.
            moves = wanted.pop(picking.slot, None)
            # Other transfers were written since this one was read, and someone may have been quicker.
            if not picking.is_ours or (moves != picking.moves and self._find([["id", "=", picking.id]]) != [picking]):
                yield self._outcome("left", picking.name, picking.slot, picking.moves)
            elif moves == picking.moves:
                yield self._outcome("unchanged", picking.name, picking.slot, moves)
            else:
                name = picking.name
                if not dry_run:
                    self.api.call(_MODEL, "unlink", ids=[picking.id])
                    name = self._create(picking.slot, moves, due[picking.slot]) if moves else name
                yield self._outcome("updated" if moves else "removed", name, picking.slot, moves or picking.moves)
        for slot, moves in wanted.items() if day == self.clock.order_date else ():
            yield self._outcome("created", None if dry_run else self._create(slot, moves, due[slot]), slot, moves)

    def _wanted(self, day: date, shipments: Mapping[Series, Shipment]) -> tuple[dict[Slot, Moves], dict[Slot, date]]:
        """With the first day on which each is expected."""
        known, wanted, due = self.catalogue, defaultdict(list), dict[Slot, date]()
        for (location, sku), shipment in shipments.items():
            if (
                shipment.quantity > 0
                and sku in known.by_sku
                and {location, shipment.source} <= known.by_location.keys()
            ):
                slot = Slot(day, known.by_location[location]["id"], known.by_location[shipment.source]["id"])
                product = known.by_sku[sku]
                step = known.units[product.unit]["rounding"]
                wanted[slot].append((product.id, round(round(shipment.quantity / step) * step, 6)))
                due[slot] = min(shipment.arrival_date, due.get(slot, date.max))
        return {slot: sorted(moves) for slot, moves in sorted(wanted.items())}, due

    def _create(self, slot: Slot, moves: Moves, due: date) -> str:
        source, destination = (self.catalogue.warehouses[id] for id in (slot.origin, slot.warehouse))
        places = {"location_id": source["lot_stock_id"], "location_dest_id": destination["lot_stock_id"]}
        lines = [
            [_CREATE, 0, places | {"product_id": id, "product_uom_qty": quantity, "date": self.clock.noon(due)}]
            for id, quantity in moves
        ]
        values = places | {"picking_type_id": source["int_type_id"], "origin": _origin(slot, moves), "move_ids": lines}
        [picking] = self.api.call(_MODEL, "web_save", ids=[], vals=values, specification={"name": {}})
        return str(picking["name"])

    def _find(self, domain: Domain) -> list[Picking]:
        """Odoo's receipts of our purchase orders have those orders' names for their origin, and are not found."""
        fields = ["name", "origin", "state", "create_uid", "write_uid"]
        records = self.api.read(_MODEL, [["origin", "like", f"{seal.PREFIX} "], *domain], fields)
        rows, within = defaultdict(list), [["picking_id", "in", [record["id"] for record in records]]]
        fields = ["picking_id", "product_id", "product_qty", "write_uid"]
        for move in self.api.read("stock.move", within, fields) if records else []:
            rows[move["picking_id"]].append(move)
        found = []
        for record in records:
            slot, own = seal.slot_in(record["origin"]), rows[record["id"]]
            if slot and {slot.warehouse, slot.origin} <= self.catalogue.warehouses.keys():
                moves = sorted((move["product_id"], round(move["product_qty"], 6)) for move in own)
                untouched = {row["write_uid"] for row in (record, *own)} <= {record["create_uid"], self.user}
                is_ours = record["state"] == "draft" and record["origin"] == _origin(slot, moves) and untouched
                found.append(Picking(record["id"], record["name"], slot, moves, is_ours))
        return found

    def _outcome(self, action: Action, name: str | None, slot: Slot, moves: Moves) -> TransferOutcome:
        known = self.catalogue
        source, location = (known.warehouses[id]["location"] for id in (slot.origin, slot.warehouse))
        lines = {known.products[id].sku: quantity for id, quantity in moves if id in known.products}
        return TransferOutcome(action, name, slot.day, source, location, lines)


def _origin(slot: Slot, moves: Moves) -> str:
    digest = hashlib.sha256(json.dumps([[id, f"{quantity:.6f}"] for id, quantity in moves]).encode()).hexdigest()
    return seal.stamp(slot, digest)
