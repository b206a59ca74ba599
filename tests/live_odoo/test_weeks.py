"""Restock beside a company that trades for eight weeks."""

import time
from collections import Counter
from datetime import date, timedelta

import numpy as np

from app.connectors.odoo import api, mirror
from tests.live_odoo.company import Company, monday
from tests.live_odoo.conftest import WEEKLY, demand, trading


def totals(rows, amount):
    total = Counter()
    for row in rows:
        total[row["location"], row["sku"]] += amount(row)
    return {series: value for series, value in total.items() if value}


def test_stock_open_orders_and_sales_equal_odoos_own_in_each_of_eight_weeks(cron_for):
    company, rng = trading(monday(8)), np.random.default_rng(2)
    cron, deliveries, seen = cron_for(company), [], Counter()
    for warehouse in company.warehouses:
        company.count(warehouse, {code: 2 * mean for code, mean in WEEKLY.items()})
    for week in range(9):
        day = monday(8 - week)
        waiting = company.drafted()
        report = cron.sync(day)
        assert bool(report["trained"]) == (week == 0)

        run = cron.get(f"/orders/{report['run']}")
        on_order = Counter(company.own_figures("incoming_qty")) + Counter(waiting)
        assert totals(run["items"], lambda item: item["on_hand"]) == company.own_figures("qty_available")
        assert totals(run["items"], lambda item: item["reserved"]) == company.own_figures("outgoing_qty")
        assert totals(run["lines"], lambda line: line["on_order"]) == on_order
        assert totals(cron.rows("/sales"), lambda sale: sale["quantity"]) == company.sold(day)
        ordered = totals(run["lines"], lambda line: line["quantity"])
        assert company.drafted(["origin", "like", str(day)]) == ordered
        assert all(quantity % 12 == 0 for (_, sku), quantity in ordered.items() if sku == "BOLT")
        seen.update(reserved=bool(company.own_figures("outgoing_qty")), waiting=bool(waiting), ordered=bool(ordered))
        if week < 8:
            trade_for_a_week(company, rng, week, day, deliveries)
    assert seen["reserved"] and seen["waiting"] and seen["ordered"] >= 6

    received = company.read("purchase.order.line", [["qty_received", ">", 0]], "qty_received", "product_uom_id")
    units = sum(line["qty_received"] * (12 if line["product_uom_id"] == company.dozens else 1) for line in received)
    assert sum(receipt["quantity"] for receipt in cron.rows("/receipts")) == units
    measured = {row["supplier"]: row for row in cron.rows("/lead-times")}
    assert (measured["Tardy"]["quoted_days"], measured["Tardy"]["median_days"]) == (7, 17)
    assert measured["Acme"]["median_days"] < 14


def trade_for_a_week(company, rng, week, day, deliveries):
    """Acme delivers in two parts, and Tardy ten days late. In week 3 the buyer is away, and confirms nothing."""
    for order in company.orders(["state", "=", "draft"]) if week != 3 else []:
        company.confirm(order["id"], day)
        parts = [(17, 1.0)] if "CUP" in order["lines"] else [(5, 0.6), (9, 1.0)]
        deliveries += [(day + timedelta(days), order["id"], share) for days, share in parts]
    for due, order, share in sorted(deliveries):
        if day <= due < day + timedelta(7):  # In week 5, Acme writes off the rest.
            company.move([["purchase_id", "=", order]], due, share, backorder=week != 5)
    company.move([["sale_id", "!=", False]], day)
    for warehouse in company.warehouses:
        early = company.sell(warehouse, day, demand(rng))
        late = company.sell(warehouse, day + timedelta(3), demand(rng) | {"BOLT": (2, company.dozens)})
        company.move([["sale_id", "=", early]], day + timedelta(1))
        company.move([["sale_id", "=", late]], day + timedelta(4), share=0.5)
    if week == 2:
        company.call("sale.order", "action_cancel", ids=[company.history[5]])
    if week == 4:
        [line, *_] = company.read("sale.order.line", [["order_id", "=", late]], "product_uom_qty")
        company.write("sale.order.line", line["id"], product_uom_qty=line["product_uom_qty"] + 3)


def test_later_corrections_reach_restock_and_only_they_are_pulled(company, cron, monkeypatch):
    monkeypatch.setattr(mirror, "OVERLAP", timedelta(0))
    company.product("RARE", "Acme")
    [only_sale] = company.past_sales([("North", monday(30), {"RARE": 4})])
    cron.sync(monday())
    [purchase, *_] = company.orders()
    company.confirm(purchase["id"], monday(2))
    company.move([["purchase_id", "=", purchase["id"]]], monday(1))
    time.sleep(1.1)
    cron.sync(monday())

    company.call("sale.order", "action_cancel", ids=[only_sale, company.history[0]])
    company.call("sale.order", "unlink", ids=[company.history[0]])
    company.write("sale.order", company.history[1], date_order=f"{monday(5) + timedelta(1)} 09:00:00")
    [move, *_] = company.read("stock.move", [["purchase_line_id", "!=", False]], "id")
    company.write("stock.move", move["id"], date=f"{monday(1) + timedelta(2)} 09:00:00")
    before, pulled, call = cron.rows("/receipts"), Counter(), api.Api.call

    def counting(self, model, method, **arguments):
        reply = call(self, model, method, **arguments)
        pulled[model] += len(reply) if method == "search_read" and arguments["fields"] != ["id"] else 0
        return reply

    monkeypatch.setattr(api.Api, "call", counting)
    cron.sync(monday())
    assert pulled["sale.order.line"] == 4
    sales = cron.rows("/sales")
    assert totals(sales, lambda sale: sale["quantity"]) == company.sold(monday())
    assert str(monday(5) + timedelta(1)) in {sale["date"] for sale in sales}
    receipts = cron.rows("/receipts")
    assert len(receipts) == len(before)
    assert date.fromisoformat(receipts[0]["received_date"]) == monday(1) + timedelta(2)


def test_companies_warehouses_and_variants_stay_apart(company, cron_for):
    other = Company("North")
    other.product("AXE", "Elsewhere", price=7)
    colour = other.create("product.attribute", name="Colour", value_ids=[[0, 0, {"name": n}] for n in ("Red", "Blue")])
    values = [row["id"] for row in other.read("product.attribute.value", [["attribute_id", "=", colour]], "id")]
    hat = {"name": "Hat", "is_storable": True, "company_id": other.id, "list_price": 20}
    hat = other.create(
        "product.template", **hat, attribute_line_ids=[[0, 0, {"attribute_id": colour, "value_ids": values}]]
    )
    variants = other.read("product.product", [["product_tmpl_id", "=", hat]], "id")
    for code, variant, price in zip(("RED", "BLUE"), variants, (8, 9), strict=True):
        other.write("product.product", variant["id"], default_code=code)
        other.create("product.supplierinfo", product_id=variant["id"], partner_id=other.partner("Hatter"), price=price)
        other.products[code] = variant["id"]
    other.past_sales([("North", monday(week), {"AXE": 5, "RED": 10, "BLUE": 40}) for week in range(1, 17)])
    cron = cron_for(company, others=[other])
    cron.start(monday())

    cron.sync(monday(), "--company", other.name)
    assert not company.orders()
    cron.sync(monday())
    renamed = {(f"North ({other.name})", sku): sold for (_, sku), sold in other.sold(monday()).items()}
    assert totals(cron.rows("/sales"), lambda sale: sale["quantity"]) == company.sold(monday()) | renamed
    prices = {code: line["price_unit"] for order in other.orders() for code, line in order["lines"].items()}
    assert prices == {"AXE": 7, "RED": 8, "BLUE": 9}
    assert other.drafted()["North", "RED"] < other.drafted()["North", "BLUE"]
    assert len(company.orders()) == 4
