"""Draft purchase orders: one for each order date, warehouse and vendor. Each change is one call, so whole or absent."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from app.connectors.erp import Action, DraftLine, Outcome, Series
from app.connectors.odoo import seal
from app.connectors.odoo.api import Api, Record
from app.connectors.odoo.catalogue import Catalogue, Product
from app.connectors.odoo.clock import Clock
from app.connectors.odoo.seal import Header, Line, Order, Slot

_MODEL = "purchase.order"
_CREATE, _KEEP_ONLY = 0, 6  # Odoo's commands for a list of lines
_FROM_THE_VENDOR = ("fiscal_position_id", "payment_term_id", "user_id")


@dataclass(frozen=True)
class Draft:
    slot: Slot
    header: Header
    lines: list[Line]

    @property
    def source(self) -> str:
        return seal.source(self.slot, self.header, self.lines)


@dataclass(frozen=True)
class Drafts:
    api: Api
    user: int
    catalogue: Catalogue
    clock: Clock

    def dates(self) -> set[date]:
        unfinished = ["|", ["state", "=", "draft"], "&", ["state", "=", "cancel"], ["order_line", "=", False]]
        return {order.slot.day for order in seal.find(self.api, self.user, unfinished) if order.is_ours}

    def of(self, day: date) -> list[Order]:
        found = seal.find(self.api, self.user, [["origin", "like", f"{seal.PREFIX} {day}"]])
        return [order for order in found if order.slot.day == day and order.slot.warehouse in self.catalogue.warehouses]

    def write(self, day: date, quantities: Mapping[Series, float], dry_run: bool) -> Iterator[Outcome]:
        found = self.of(day)
        theirs = [order for order in found if not order.is_ours]
        yield from (self._outcome("left", order.name, order) for order in theirs)
        wanted = self._wanted(day, quantities, theirs)
        for order in found:
            if order.is_ours:  # A twin finds its slot gone, and is removed.
                yield self._revise(order, wanted.pop(order.slot, None), dry_run)
        if day == self.clock.order_date and wanted:
            bar = self.api.bars.add_task("Writing drafts", total=len(wanted))
            for draft in wanted.values():
                yield self._outcome("created", None if dry_run else self._create(draft), draft)
                self.api.bars.advance(bar)
            self.api.bars.remove_task(bar)
            yield from () if dry_run else self._remove_twins(day)

    def _wanted(self, day: date, quantities: Mapping[Series, float], theirs: list[Order]) -> dict[Slot, Draft]:
        """An order that someone has taken over is the last word for that date, on its vendor and on its products."""
        closed = {order.slot for order in theirs}
        bought = {(order.slot.warehouse, line.product_id) for order in theirs for line in order.lines.values()}
        amounts: dict[Slot, list[tuple[Product, float]]] = defaultdict(list)
        for (location, sku), quantity in sorted(quantities.items()):
            warehouse, product = self.catalogue.by_location.get(location), self.catalogue.by_sku.get(sku)
            if quantity > 0 and warehouse and product and product.is_bought and product.prices:
                slot = Slot(day, warehouse["id"], product.prices[0].vendor)
                if slot not in closed and (slot.warehouse, product.id) not in bought:
                    amounts[slot].append((product, quantity))
        return {slot: self._draft(slot, each) for slot, each in amounts.items()}

    def _draft(self, slot: Slot, amounts: list[tuple[Product, float]]) -> Draft:
        currency = amounts[0][0].prices[0].currency
        receipts = self.catalogue.warehouses[slot.warehouse]["in_type_id"]
        header = Header(slot.origin, receipts, currency, self.clock.noon(slot.day))
        return Draft(slot, header, [self._line(product, quantity, slot.day, currency) for product, quantity in amounts])

    def _line(self, product: Product, quantity: float, day: date, currency: int) -> Line:
        """Left to price a line that comes through its API, Odoo goes by the vendor's least quantity and its unit.

        A planner's quantity that makes no whole packs is in stock units, so that it is not rounded.
        """
        price = product.price_for(quantity)
        whole = (each for each in (price, product.prices[0]) if round(quantity / each.pack, 6).is_integer())
        unit, pack = next(((each.unit, each.pack) for each in whole), (product.unit, 1))
        step = self.catalogue.units[unit]["rounding"]
        amount = price.amount * pack / price.pack * self.catalogue.currencies[currency]["rate"] / price.rate
        due = self.clock.noon(day + timedelta(price.delay))
        return Line(
            product.id, round(round(quantity / pack / step) * step, 6), unit, round(amount, 6), price.discount, due
        )

    def _create(self, draft: Draft) -> str:
        """Odoo fills in a vendor's payment terms, tax position and buyer only for a form, so we ask as a form does."""
        values = draft.header._asdict() | {"company_id": self.catalogue.company["id"]}
        form = {"values": values, "fields_spec": {name: {} for name in (*values, *_FROM_THE_VENDOR)}}
        filled = self.api.call(_MODEL, "onchange", ids=[], field_names=["partner_id"], **form)["value"]
        values |= {name: filled[name] for name in _FROM_THE_VENDOR if name in filled}
        values |= {"origin": draft.source, "order_line": _created(draft.lines)}
        [order] = self.api.call(_MODEL, "web_save", ids=[], vals=values, specification={"name": {}})
        return str(order["name"])

    def _revise(self, order: Order, draft: Draft | None, dry_run: bool) -> Outcome:
        if draft and draft.source == order.source:
            return self._outcome("unchanged", order.name, order)
        if not dry_run:
            # Other orders were written since this one was read, and a buyer may have been quicker.
            if seal.find(self.api, self.user, [["id", "=", order.id]]) != [order]:
                return self._outcome("left", order.name, order)
            self.api.call(_MODEL, "write", ids=[order.id], vals=_changes(order, draft))
            if not draft:
                self.api.call(_MODEL, "unlink", ids=[order.id])
        return self._outcome("updated" if draft else "removed", order.name, draft or order)

    def _remove_twins(self, day: date) -> Iterator[Outcome]:
        """A killed sync's last call may have ended in Odoo after we had looked, or another machine may be syncing."""
        seen = set()
        for order in sorted(self.of(day), key=lambda order: order.is_ours):
            if order.is_ours and order.slot in seen:
                yield self._revise(order, None, dry_run=False)
            seen.add(order.slot)

    def _outcome(self, action: Action, reference: str | None, order: Order | Draft) -> Outcome:
        known, slot = self.catalogue, order.slot
        lines = [
            DraftLine(
                sku=known.products[line.product_id].sku,
                quantity=line.product_qty,
                unit=known.units[line.product_uom_id]["name"],
                price=round(line.price_unit * (1 - line.discount / 100), 6),
                currency=known.currencies[order.header.currency_id]["name"],
                due_date=self.clock.day(line.date_planned),
            )
            for line in (order.lines.values() if isinstance(order, Order) else order.lines)
            if line.product_id in known.products
        ]
        vendor = known.vendors.get(slot.origin, f"Vendor {slot.origin}")
        return Outcome(action, reference, slot.day, vendor, known.warehouses[slot.warehouse]["location"], lines)


def _changes(order: Order, draft: Draft | None) -> Record:
    """They say what the lines are to be, not what to add, so that a call which Odoo runs twice doubles none."""
    if not draft:
        return {
            "state": "cancel",
            "origin": seal.source(order.slot, order.header, []),
            "order_line": [[_KEEP_ONLY, 0, []]],
        }
    wanted, present = set(draft.lines), set(order.lines.values())
    kept = [id for id, line in order.lines.items() if line in wanted]
    lines = [[_KEEP_ONLY, 0, kept], *_created(line for line in draft.lines if line not in present)]
    header = {name: value for name, value in draft.header._asdict().items() if value != getattr(order.header, name)}
    return header | {"origin": draft.source, "order_line": lines}


def _created(lines: Iterable[Line]) -> list[list[Any]]:
    return [[_CREATE, 0, line._asdict()] for line in lines]
