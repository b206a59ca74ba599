"""After any sequence of runs, overrides, undos and placings, the totals, the lines and every download agree."""

import random
from collections import Counter

import pytest

from tests.orders.conftest import item, ok, table

SUPPLIERS = {"A": "Acme", "B": "Acme", "C": "Best", "D": None}
COSTS = {"A": 2, "B": 1, "C": 3, "D": 0}
STOCKS = (0, 25, 400)
COLUMNS = {
    "plain": ("sku", "quantity"),
    "erpnext": ("Item Code (Items)", "Quantity (Items)"),
    "odoo": ("order_line/product_id", "order_line/product_qty"),
    "purchase_order": ("Item", "Quantity"),
}


class Week:
    """Does each thing through the API, and keeps its own account of what should then stand."""

    def __init__(self, shop, seed):
        self.shop, self.http, self.random = shop, shop.http, random.Random(seed)
        dry = {stock: shop.order(*(item(sku, stock) for sku in SUPPLIERS), dry_run=True)["lines"] for stock in STOCKS}
        self.own = {(line["sku"], stock): line["quantity"] for stock, lines in dry.items() for line in lines}
        self.stock, self.overrides, self.placed = {}, {}, {}

    def is_placed(self, sku):
        return any(sku in lines for lines in self.placed.values())

    def expected(self):
        chosen = {sku: quantity for sku, (_, quantity) in self.overrides.items()}
        wanted = {sku: chosen.get(sku, self.own[sku, stock]) for sku, stock in self.stock.items()}
        return {sku: 0 if self.is_placed(sku) else quantity for sku, quantity in wanted.items()}

    def run(self):
        sent = {sku: self.random.choice(STOCKS) for sku in self.random.sample("ABCD", self.random.randint(1, 4))}
        reply = self.shop.order(*(item(*each) for each in sent.items()))
        self.stock |= sent
        assert {line["sku"]: line["quantity"] for line in reply["lines"]}.items() <= self.expected().items()

    def run_again(self):
        assert ok(self.http.post("/orders/current/rerun"))["changed"] == []

    def override(self):
        if not self.is_placed(sku := self.random.choice(list(self.stock))):
            quantity = self.random.choice([0, 7, 500])
            self.overrides[sku] = self.shop.set_quantity(sku, quantity)["id"], quantity

    def undo(self):
        if self.overrides:
            sku = self.random.choice(list(self.overrides))
            reply = self.http.delete(f"/overrides/{self.overrides[sku][0]}")
            assert reply.status_code == (409 if self.is_placed(sku) else 200)
            if reply.is_success:
                del self.overrides[sku]

    def place(self):
        supplier = self.random.choice(["Acme", "Best", None])
        lines = {sku: quantity for sku, quantity in self.expected().items() if quantity and SUPPLIERS[sku] == supplier}
        reply = self.shop.place(supplier)
        assert reply.status_code == (201 if lines else 409)
        if lines:
            self.placed[reply.json()["id"]] = lines

    def unplace(self):
        if self.placed:
            ok(self.http.delete(f"/purchase-orders/{(id := self.random.choice(list(self.placed)))}"))
            del self.placed[id]

    def downloaded(self, path, layout, **filters):
        sku, quantity = COLUMNS[layout]
        wanted = {"layout": layout, "supplier": "Anyone", "warehouse": "Main", **filters}
        rows = table(self.http.get(f"{path}/download", params=wanted))
        rows = [(row[sku], float(row[quantity])) for row in rows if not row.get("superseded_by")]
        assert len(dict(rows)) == len(rows)
        return {sku: quantity for sku, quantity in rows if quantity}

    def check(self):
        expected, current = self.expected(), self.shop.current()
        to_order, totals = {sku: quantity for sku, quantity in expected.items() if quantity}, current["totals"]
        assert self.shop.quantities() == expected
        assert (totals["to_order"], totals["units"]) == (len(to_order), sum(to_order.values()))
        assert (totals["value"] or 0) == sum(COSTS[sku] * quantity for sku, quantity in to_order.items())
        assert totals["placed"] == sum(map(len, self.placed.values()))
        for name, order in self.shop.suppliers().items():
            own = {sku: quantity for sku, quantity in to_order.items() if SUPPLIERS[sku] == name}
            chosen = {"only_supplier": name} if name else {"no_supplier": True}
            assert order["units"] == sum(own.values())
            assert not own or self.downloaded("/orders/current", "purchase_order", **chosen) == own
        for layout in ("plain", "erpnext", "odoo"):
            assert self.downloaded("/orders/current", layout) == to_order
            assert (
                sum((Counter(self.downloaded(f"/orders/{id}", layout)) for id in current["runs"]), Counter())
                == to_order
            )
        for id, lines in self.placed.items():
            assert self.downloaded(f"/purchase-orders/{id}", self.random.choice(list(COLUMNS))) == lines


@pytest.mark.parametrize("seed", range(3))
def test_totals_lines_and_downloads_agree_after_any_sequence(buyer, seed):
    week = Week(buyer, seed)
    week.run()
    actions = [week.run, week.run, week.override, week.override, week.undo, week.place, week.unplace, week.run_again]
    for _ in range(3):
        for action in week.random.sample(actions, len(actions)):
            action()
            week.check()
