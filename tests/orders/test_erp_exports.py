"""Odoo's and ERPNext's exports. Odoo's have the shapes of Odoo 19's, and ERPNext's the columns of its source."""

import pytest

from tests.orders.conftest import day, ok

ODOO_SALES = "Order Date,Order,Product Variant,Customer,Warehouse,Qty Ordered,Unit,Status\n" + "".join(
    f"{day(-7 * week + 1)} 12:00:00,S{week},{product},Customer,My Company,{quantity},{unit},Sales Order\n"
    for week in range(1, 13)
    for product, quantity, unit in (("[A] Axe", 5, "Units"), ("[B] Bolt (M6)", 20, "Units"), ("", 0, ""))
)
ODOO_STOCK = {
    "by code": "Internal Reference,Name,Quantity On Hand,Incoming\nA,Axe,7,0\nB,Bolt,3,0\n",
    "by display name": (
        "Display Name,Cost,Quantity On Hand,Free To Use Quantity,Incoming,Outgoing,Forecasted Quantity,Unit\n"
        "[A] Axe,4,7,5,0,2,5,Units\n[B] Bolt (M6),0,3,3,0,0,3,Units\n"
    ),
    "grouped twice": (
        "Display Name,Quantity On Hand,Incoming,Unit\nGoods (2),10,0,\n    Tools (1),7,0,\n[A] Axe,7,0,Units\n"
        "    Undefined (1),3,0,\n[B] Bolt (M6),3,0,Units\n"
    ),
    "by lot": (
        "Location,Product,Lot/Serial Number,Quantity,Reserved Quantity,Unit\nWH/Stock,[A] Axe,L1,2,1,Units\n"
        "WH/Stock,[A] Axe,L2,2,1,Units\nWH/Stock/Shelf 1,[A] Axe,L2,3,0,Units\nWH/Stock,[B] Bolt (M6),,3,0,Units\n"
    ),
    "by lot and grouped": (
        "Warehouse,Location,Product,Lot/Serial Number,Quantity,Reserved Quantity\n[A] Axe (2),,,,7,0\n"
        "My Company,WH/Stock,[A] Axe,L1,4,0\nMy Company,WH/Input,[A] Axe,L1,3,0\n"
        "[B] Bolt (M6) (1),,,,3,0\nMy Company,WH/Stock,[B] Bolt (M6),,3,0\n"
    ),
}
ERPNEXT_STOCK = """Item Code,Item Name,Warehouse,UOM,Actual Qty,Requested Qty,Ordered Qty,Reserved Qty,Projected Qty
A,Apples,Shop - X,Kg,1,0,0,0,1
A,Apples,Stores - X,Kg,3,-2,6,0,7
A,Apples,Rejected - X,Kg,90,0,0,0,90
B,Bolt,Rejected - X,Box,50,0,0,0,50
"""


def order(shop, text):
    return ok(shop.http.post("/orders", content=text, params={"order_date": day(0)}))


def sold(shop, text):
    ok(shop.http.post("/sales", content=text, params={"grain": "day", "through": day(-1), "mode": "replace"}))
    rows = ok(shop.http.get("/sales"))["items"]
    return {sku: sum(row["quantity"] for row in rows if row["sku"] == sku) for sku in {row["sku"] for row in rows}}


def test_odoos_exports_name_one_sku_however_they_show_it(empty_shop):
    assert sold(empty_shop, ODOO_SALES) == {"A": 60, "B": 240}
    empty_shop.train()
    for name, export in ODOO_STOCK.items():
        lines = order(empty_shop, export)["lines"]
        found = [(line["location"], line["sku"], line["on_hand"], line["quantity"] > 0) for line in lines]
        assert found == [("My Company", "A", 7, True), ("My Company", "B", 3, True)], name


@pytest.mark.parametrize(
    ("rows", "totals"),
    [
        (["[A] Axe (2),,7", "    March 2026 (2),,7", "[A] Axe,{},3", "[A] Axe,{},4"], {"A": 7}),
        (["Pens (1),{},3", "Pens (12),{},4", "Ink,{},1"], {"Pens (1)": 3, "Pens (12)": 4, "Ink": 1}),
        (["[Sale] Mug,{},3", "[Sale] Jug,{},4"], {"[Sale] Mug": 3, "[Sale] Jug": 4}),
    ],
    ids=["groups", "names with a count", "a tag that is no code"],
)
def test_only_real_groups_and_codes_are_taken_for_such(empty_shop, rows, totals):
    export = "\n".join(["Product Variant,Order Date,Qty Ordered", *(row.format(day(-3)) for row in rows)])
    assert sold(empty_shop, export) == totals


def test_history_that_is_stored_under_a_display_name_goes_on(empty_shop):
    empty_shop.sell({"[A] Axe": [5] * 4}, "My Company", until=-13)
    assert sold(empty_shop, ODOO_SALES) == {"[A] Axe": 80, "B": 240}
    empty_shop.train()
    assert [line["sku"] for line in order(empty_shop, ODOO_STOCK["by code"])["lines"]] == ["[A] Axe", "B"]


def test_an_erpnext_invoice_line_with_no_item_is_left_out(empty_shop):
    export = f"Item Code,Invoice,Posting Date,Stock Qty,Stock UOM\nA,S1,{day(-3)},4,Kg\n,S1,{day(-3)},1,Nos\n"
    assert sold(empty_shop, export) == {"A": 4}


def test_erpnexts_rejected_stock_and_negative_requests_do_not_count(shop):
    lines = order(shop, ERPNEXT_STOCK)["lines"]
    assert [(line["sku"], line["on_hand"], line["on_order"]) for line in lines] == [("A", 4, 6), ("B", 0, 0)]
    shop.sell({"A": [5] * 12}, "Stores - X")
    assert [line["location"] for line in order(shop, ERPNEXT_STOCK)["lines"]] == ["Shop - X", "Stores - X"]


def test_the_zeros_of_an_erps_item_export_are_unset(empty_shop):
    export = "Item Code,Default Unit of Measure,Lead Time in days,Valuation Rate,Standard Selling Rate\n"
    ok(empty_shop.http.post("/items", content=export + "A,Kg,0,0.0,0\nB,Nos,10,0.5,2\n"))
    ok(empty_shop.http.post("/items", content="sku,lead_time_days,unit_cost\nC,0,0\n"))
    items = ok(empty_shop.http.get("/items"))["items"]
    terms = [(item["lead_time_days"], item["unit_cost"], item["selling_price"]) for item in items]
    assert terms == [(None, None, None), (10, 0.5, 2), (0, 0, None)]
