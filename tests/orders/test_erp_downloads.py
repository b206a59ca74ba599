"""The files for Odoo's and ERPNext's importers. tests/live_odoo imports Odoo's into a real one."""

import pytest

from tests.orders.conftest import day, item, ok
from tests.orders.test_erp_exports import ERPNEXT_STOCK, order
from tests.orders.test_runs import table


@pytest.fixture
def buyer(shop):
    for location in ("North", "South"):
        shop.sell({"A": [5] * 12, "B": [20] * 12}, location)
    shop.describe(*({"sku": sku, "supplier": "Acme", "unit_cost": 2} for sku in "AB"))
    return shop


def download(shop, layout, path="/orders/current", **options):
    return table(shop.http.get(f"{path}/download", params={"layout": layout} | options))


def quantities(rows):
    return {row["order_line/id"]: float(row["order_line/product_qty"]) for row in rows}


def test_odoo_gets_an_order_for_each_supplier_and_warehouse_with_its_dates(buyer):
    buyer.order(*(item(sku, location=location) for sku in "AB" for location in ("North", "South")))
    rows = download(buyer, "odoo")
    assert [(row["partner_id"], row["picking_type_id"], row["date_order"][:10]) for row in rows] == [
        *(("Acme", "North: Receipts", day(0)), ("", "", "")),
        *(("Acme", "South: Receipts", day(0)), ("", "", "")),
    ]
    assert rows[0]["id"] != rows[2]["id"]
    assert {(row["order_line/date_planned"][:10], row["order_line/product_uom_id"]) for row in rows} == {
        (day(14), "Units")
    }


def test_odoo_is_left_to_price_the_lines_if_one_has_no_cost(shop):
    shop.order(item("A", supplier="Acme", unit_cost=2), item("B", supplier="Best", selling_price=9))
    assert download(shop, "odoo", only_supplier="Acme")[0]["order_line/price_unit"] == "2"
    assert "order_line/price_unit" not in download(shop, "odoo")[0]


def test_a_line_with_no_supplier_is_said_at_the_download_for_odoo(shop):
    shop.order(item("A", supplier="Acme"), item("B"))
    refusal = shop.http.get("/orders/current/download?layout=odoo")
    assert (refusal.status_code, refusal.json()["field"], "'B'" in refusal.json()["detail"]) == (422, "supplier", True)
    assert [row["partner_id"] for row in download(shop, "odoo", supplier="Best")] == ["Acme", "Best"]


def test_a_line_that_an_earlier_file_for_odoo_had_is_set_to_zero(buyer):
    buyer.order(item("A"), item("B"), item("A", 999, location="North"), item("B", 999, location="North"))
    raised = buyer.override("A", location="North", kind="quantity", order_date=day(0), quantity=7)
    first = quantities(download(buyer, "odoo"))
    assert len(first) == 3

    ok(buyer.http.delete(f"/overrides/{raised['id']}"))
    buyer.override("A", kind="quantity", order_date=day(0), quantity=0)
    for on_hand in (998, 999):
        buyer.order(item("B", on_hand))
    assert quantities(download(buyer, "odoo")) == dict.fromkeys(first, 0)
    assert download(buyer, "erpnext") == []


def test_a_line_that_changes_supplier_leaves_the_first_ones_order(buyer):
    buyer.order(item("A"))
    [(line, quantity)] = quantities(download(buyer, "odoo")).items()
    buyer.order(item("A", supplier="Best"))
    second = quantities(download(buyer, "odoo"))
    assert (second.pop(line), list(second.values())) == (0, [quantity])


def test_a_line_that_is_placed_or_on_order_by_now_is_not_set_to_zero(buyer):
    buyer.order(item("A"), item("B", supplier="Best"))
    ok(buyer.http.post("/purchase-orders", json={"supplier": "Acme"}))
    buyer.order(item("A"), item("B", supplier="Best", in_transit=[500]))
    assert download(buyer, "odoo") == []


def test_erpnext_gets_the_unit_and_the_warehouse_of_its_stock_report_and_the_suppliers_name(shop):
    shop.describe(*({"sku": sku, "supplier": "Acme"} for sku in "AB"))
    order(shop, ERPNEXT_STOCK)
    ok(shop.http.post("/items", json={"rows": [{"sku": "A", "unit_cost": 3}]}))
    ok(shop.http.post("/orders/current/rerun"))
    rows = download(shop, "erpnext")
    names = ("Title", "UOM (Items)", "Target Warehouse (Items)")
    assert [[row[name] for name in names] for row in rows] == [["Acme", "Kg", "Stores - X"], ["", "Box", "Stores - X"]]
    assert download(shop, "erpnext", warehouse="Shop - X")[0]["Target Warehouse (Items)"] == "Shop - X"
    placed = ok(shop.http.post("/purchase-orders", json={"supplier": "Acme"}))
    assert download(shop, "erpnext", f"/purchase-orders/{placed['id']}") == rows


def test_an_erpnext_request_has_no_item_twice_and_the_same_id_in_every_download(buyer):
    buyer.order(item("A", location="North"), item("A", location="South"))
    ids = [row["ID"] for row in download(buyer, "erpnext")]
    buyer.order(item("A", 1, location="North"))
    assert len(set(ids)) == 2 and {row["ID"] for row in download(buyer, "erpnext")} == set(ids)
    assert download(buyer, "erpnext", location="South")[0]["ID"] == ids[1]


@pytest.mark.parametrize("layout", ["odoo", "erpnext"])
def test_a_placed_order_is_not_ordered_again_while_the_erp_counts_no_draft(buyer, layout):
    buyer.order(item("B"))
    placed = ok(buyer.http.post("/purchase-orders", json={"supplier": "Acme"}))
    assert len(download(buyer, layout, f"/purchase-orders/{placed['id']}")) == 1
    buyer.order(item("B"))
    assert download(buyer, layout) == []
    [next_day] = buyer.order(item("B"), order_date=day(1))["lines"]
    assert next_day["on_order"] == placed["units"] > 3 * next_day["quantity"]
