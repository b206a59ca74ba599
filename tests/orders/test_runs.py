"""Reading a stored run: its inputs, its lines, its stock over time, and its files."""

import io

import openpyxl
import pytest

from tests.orders.conftest import day, item, ok, table


@pytest.fixture
def run(shop):
    shop.sell({"=1+1": [8] * 12}, "North")
    shop.describe(
        {"sku": "A", "supplier": "Acme", "unit_cost": 100, "uom": "Box"},
        {"sku": "B", "supplier": "Acme", "unit_cost": 1},
    )
    items = item("B", 70), item("A", 12, in_transit=[0, 2]), item("=1+1", location="North", supplier="Best")
    return f"/orders/{shop.order(*items, item('B', location='North', reserved=2))['id']}"


def test_a_run_keeps_its_inputs_and_the_terms_of_its_day(shop, run):
    shop.describe({"sku": "A", "lead_time_days": 3})
    kept = ok(shop.http.get(run))["items"][1]
    assert (kept["on_hand"], kept["in_transit"], kept["lead_time_days"], kept["unit_cost"]) == (12, [0, 2], 14, 100)
    assert [(each["line_count"], each["requested_by"]) for each in ok(shop.http.get("/orders"))["items"]] == [
        (4, "admin")
    ]
    assert shop.http.get("/orders/99").status_code == 404


def test_lines_are_ranked_by_money_searched_filtered_and_explained(shop, run):
    def skus(**query):
        return [line["sku"] for line in ok(shop.http.get(f"{run}/lines", params=query))["items"]]

    assert skus(limit=1) == ["A"]
    assert skus(sort="sku", offset=1) == ["A", "B", "B"]
    assert skus(search="=1+") == skus(supplier="Best") == skus(search="bEST") == ["=1+1"]
    assert skus(flag="no_history") == ["B"]
    assert skus(only="to_order", location="default") == ["A"]
    line = ok(shop.http.get(f"{run}/lines"))["items"][0]
    assert line["why"].startswith(f"Order {line['quantity']:g}: with 12 on hand, 2 on order and about 10 ")
    totals = ok(shop.http.get(f"{run}/totals"))
    assert (totals["lines"], totals["to_order"], totals["flags"]["no_history"]) == (4, 3, 1)
    assert (totals["locations"], totals["suppliers"]) == (["North", "default"], ["Acme", "Best"])


def test_projected_stock_agrees_with_the_line(shop, run):
    line, stock = ok(shop.http.get(run))["lines"][1], ok(shop.http.get(f"{run}/stock", params={"sku": "A"}))
    assert stock["dates"] == [day(n) for n in (0, 7, 7, 14, 14, 21)]
    assert (stock["with_order"][0], stock["without_order"][4]) == (12, pytest.approx(line["stock_at_arrival"]))
    assert stock["with_order"][4] == pytest.approx(line["stock_at_arrival"] + line["quantity"])
    assert shop.http.get(f"{run}/stock", params={"sku": "?"}).status_code == 404


def test_a_sku_like_a_formula_stays_text_in_spreadsheets(shop, run):
    rows = table(shop.http.get(run, headers={"Accept": "text/csv"}))
    assert [row["sku"] for row in rows] == ["B", "A", "'=1+1", "B"]
    sheet = openpyxl.load_workbook(io.BytesIO(shop.http.get(f"{run}/download?format=xlsx").content)).active
    assert (sheet["B4"].value, sheet["B4"].data_type, sheet["C4"].value) == ("=1+1", "s", float(rows[2]["quantity"]))


def test_erpnext_gets_a_request_for_each_supplier(shop, run):
    rows = table(shop.http.get(f"{run}/download", params={"layout": "erpnext", "company": "Co", "warehouse": "Main"}))
    assert [(row["Company"], row["Transaction Date"]) for row in rows] == [("Co", day(0)), ("", ""), ("Co", day(0))]
    names = ("Item Code", "Required By", "UOM", "Target Warehouse")
    assert [[row[f"{name} (Items)"] for name in names] for row in rows[:2]] == [
        ["A", day(14), "Box", "Main"],
        ["B", day(14), "Nos", "North"],
    ]


def test_odoo_gets_stable_ids_and_no_superseded_line(shop, run):
    first = table(shop.http.get(f"{run}/download?layout=odoo"))
    assert [(row["partner_id"], row["picking_type_id"]) for row in first] == [
        ("Acme", "Receipts"),
        ("Acme", "North: Receipts"),
        ("Best", "North: Receipts"),
    ]
    priced = table(shop.http.get(f"{run}/download?layout=odoo&only_supplier=Acme"))
    assert [row["order_line/price_unit"] for row in priced] == ["100", "1"]
    (again,) = table(shop.http.get(f"/orders/{shop.order(item())['id']}/download?layout=odoo"))
    assert (again["id"], again["order_line/id"]) == (first[0]["id"], first[0]["order_line/id"])
    assert [row["order_line/product_id"] for row in table(shop.http.get(f"{run}/download?layout=odoo"))] == [
        "B",
        "'=1+1",
    ]
    assert table(shop.http.get(f"{run}/download?layout=odoo&location=nowhere")) == []
