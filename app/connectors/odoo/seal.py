"""How our purchase orders are known again, and how an edit shows.

An order's Source is `Restock DATE WAREHOUSE-VENDOR-DIGEST`, where the digest is of what we wrote. It is written in the
same call as the lines, so Odoo alone always tells which drafts are ours and whether anyone has changed them.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from app.connectors.odoo.api import Api, Domain, Record

PREFIX = "Restock"
_SOURCE = re.compile(rf"{PREFIX} (\d{{4}}-\d\d-\d\d) (\d+)-(\d+)-")
_STAMP = ("write_uid", "write_date")
_LEFT_EMPTY = ("partner_ref", "note", "incoterm_id", "dest_address_id")


class Slot(NamedTuple):
    """There is at most one order for each. The `origin` is a vendor, or the warehouse that a transfer leaves."""

    day: date
    warehouse: int
    origin: int


class Header(NamedTuple):
    partner_id: int
    picking_type_id: int
    currency_id: int
    date_order: str


class Line(NamedTuple):
    product_id: int
    product_qty: float
    product_uom_id: int
    price_unit: float
    discount: float
    date_planned: str


def source(slot: Slot, header: Header, lines: Iterable[Line]) -> str:
    rows = sorted([f"{cell:.6f}" if isinstance(cell, int | float) else cell for cell in line] for line in lines)
    return stamp(slot, hashlib.sha256(json.dumps([header, rows]).encode()).hexdigest())


def stamp(slot: Slot, digest: str) -> str:
    return f"{PREFIX} {slot.day} {slot.warehouse}-{slot.origin}-{digest[:8]}"


def slot_in(source: str) -> Slot | None:
    match = _SOURCE.search(source)
    return Slot(date.fromisoformat(match[1]), int(match[2]), int(match[3])) if match else None


@dataclass(frozen=True)
class Order:
    """One that we made. It `is_ours` until someone confirms, sends, edits or cancels it. `lines` are by their ids."""

    id: int
    name: str
    slot: Slot
    source: str
    header: Header
    lines: dict[int, Line]
    is_ours: bool


def find(api: Api, user: int, domain: Domain) -> list[Order]:
    """By id. `user` is the key's."""
    fields = ["name", "origin", "state", "create_uid", *_STAMP, *Header._fields, *_LEFT_EMPTY]
    records = api.read("purchase.order", [["origin", "like", f"{PREFIX} "], *domain], fields)
    lines = defaultdict(list)
    within = [["order_id", "in", [record["id"] for record in records]]]
    for line in api.read("purchase.order.line", within, ["order_id", *_STAMP, *Line._fields]) if records else []:
        lines[line["order_id"]].append(line)
    return [order for record in records if (order := _order(record, lines[record["id"]], user))]


def _order(record: Record, rows: list[Record], user: int) -> Order | None:
    if not (slot := slot_in(record["origin"])):
        return None
    header = Header(*(record[name] for name in Header._fields))
    lines = {row["id"]: Line(*(row[name] for name in Line._fields)) for row in rows}
    is_ours = (
        # We empty and cancel an order in one call, and delete it in the next.
        record["state"] == ("draft" if lines else "cancel")
        and record["origin"] == source(slot, header, lines.values())
        and not any(record[name] for name in _LEFT_EMPTY)
        and {row["write_uid"] for row in (record, *rows)} <= {record["create_uid"], user}
        and all(row["write_date"] <= record["write_date"] for row in rows)  # We write no line without its order.
    )
    return Order(record["id"], record["name"], slot, record["origin"], header, lines, is_ours)
