"""Draft internal transfers: one for each order date, source and destination.

As with purchase orders, the Source Document is `Restock DATE DESTINATION-SOURCE-DIGEST`, and is written in the same
call as the lines. Odoo lets only its managers delete a move, so a line falls to 0, and an empty draft is cancelled.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date

from app.connectors.erp import Action, Series, Shipment, TransferOutcome
from app.connectors.odoo import seal
from app.connectors.odoo.api import Api, Domain, Record
from app.connectors.odoo.catalogue import Catalogue
from app.connectors.odoo.clock import Clock
from app.connectors.odoo.seal import Slot

_MODEL = "stock.picking"
_CREATE, _UPDATE = 0, 1  # Odoo's commands for a list of lines
Moves = list[tuple[int, float]]
"""Products with their quantities in stock units, in order. None is 0."""


@dataclass(frozen=True)
class Picking:
    """It `is_ours` until someone confirms, edits or cancels it. `move_ids` are by product."""

    id: int
    name: str
    slot: Slot
    moves: Moves
    move_ids: dict[int, int]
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
            moves = wanted.pop(picking.slot, [])
            if picking.is_ours and moves and moves == picking.moves:
                yield self._outcome("unchanged", picking.name, picking.slot, moves)
            # Other transfers were written since this one was read, and someone may have been quicker.
            elif not picking.is_ours or self._find([["id", "=", picking.id]]) != [picking]:
                yield self._outcome("left", picking.name, picking.slot, picking.moves)
            else:
                if not dry_run:
                    self._revise(picking, moves, due.get(picking.slot, day))
                yield self._outcome(
                    "updated" if moves else "removed", picking.name, picking.slot, moves or picking.moves
                )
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
        values = self._places(slot) | {"picking_type_id": self.catalogue.warehouses[slot.origin]["int_type_id"]}
        values |= {"origin": _origin(slot, moves), "move_ids": self._created(slot, moves, due)}
        [picking] = self.api.call(_MODEL, "web_save", ids=[], vals=values, specification={"name": {}})
        return str(picking["name"])

    def _revise(self, picking: Picking, moves: Moves, due: date) -> None:
        quantities, slot = dict(moves), picking.slot
        lines = [[_UPDATE, id, {"product_uom_qty": quantities.pop(key, 0)}] for key, id in picking.move_ids.items()]
        lines += self._created(slot, list(quantities.items()), due)
        self.api.call(_MODEL, "write", ids=[picking.id], vals={"origin": _origin(slot, moves), "move_ids": lines})
        if not moves:
            self.api.call(_MODEL, "action_cancel", ids=[picking.id])

    def _created(self, slot: Slot, moves: Moves, due: date) -> list[list[object]]:
        shared = self._places(slot) | {"date": self.clock.noon(due)}
        return [[_CREATE, 0, shared | {"product_id": id, "product_uom_qty": quantity}] for id, quantity in moves]

    def _places(self, slot: Slot) -> Record:
        source, destination = (self.catalogue.warehouses[id] for id in (slot.origin, slot.warehouse))
        return {"location_id": source["lot_stock_id"], "location_dest_id": destination["lot_stock_id"]}

    def _find(self, domain: Domain) -> list[Picking]:
        """Without those that we have emptied and cancelled."""
        fields = ["name", "origin", "state", "create_uid", "write_uid"]
        records = self.api.read(_MODEL, [["origin", "like", f"{seal.PREFIX} "], *domain], fields)
        rows, within = defaultdict(list), [["picking_id", "in", [record["id"] for record in records]]]
        fields = ["picking_id", "product_id", "product_qty", "write_uid"]
        for move in self.api.read("stock.move", within, fields) if records else []:
            rows[move["picking_id"]].append(move)
        found = []
        for record in records:
            slot, own = seal.slot_in(record["origin"]), rows[record["id"]]
            if not (slot and {slot.warehouse, slot.origin} <= self.catalogue.warehouses.keys()):
                continue
            moves = sorted((move["product_id"], round(move["product_qty"], 6)) for move in own if move["product_qty"])
            untouched = {row["write_uid"] for row in (record, *own)} <= {record["create_uid"], self.user}
            is_ours = record["state"] == "draft" and record["origin"] == _origin(slot, moves) and untouched
            if record["state"] != "cancel" or record["origin"] != _origin(slot, []):
                ids = {move["product_id"]: move["id"] for move in own}
                found.append(Picking(record["id"], record["name"], slot, moves, ids, is_ours))
        return found

    def _outcome(self, action: Action, name: str | None, slot: Slot, moves: Moves) -> TransferOutcome:
        known = self.catalogue
        source, location = (known.warehouses[id]["location"] for id in (slot.origin, slot.warehouse))
        lines = {known.products[id].sku: quantity for id, quantity in moves if id in known.products}
        return TransferOutcome(action, name, slot.day, source, location, lines)


def _origin(slot: Slot, moves: Moves) -> str:
    digest = hashlib.sha256(json.dumps([[id, f"{quantity:.6f}"] for id, quantity in moves]).encode()).hexdigest()
    return seal.stamp(slot, digest)
