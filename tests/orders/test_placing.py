"""A supplier's order: reviewed, placed, downloaded, and counted exactly once until it has come."""

import io

import openpyxl
import pytest

from tests.orders.conftest import day, item, ok, table


def test_the_current_orders_are_grouped_by_supplier(buyer):
    a, b, c, _ = buyer.order(*map(item, "ABCD"), supplier_minimums={"Acme": 20})["lines"]
    found = [(each["supplier"], each["value"], each["minimum"], each["flagged"]) for each in buyer.suppliers().values()]
    assert found == [("Acme", a["value"] + b["value"], 20, 2), ("Best", c["value"], None, 1), (None, None, None, 1)]
    buyer.set_quantity("A", 0)
    buyer.set_quantity("B", 5)
    assert buyer.suppliers()["Acme"]["short_of_minimum"] == 15
    assert [line["sku"] for line in buyer.lines(flag="below_supplier_minimum")] == ["B"]


def test_a_placed_order_is_not_changed_or_ordered_again_by_a_later_run(buyer):
    a, b, c = buyer.order(*map(item, "ABC"))["lines"]
    buyer.set_quantity("A", 3)
    placed = ok(buyer.place("Acme"))
    assert (placed["number"], placed["units"], placed["value"]) == ("RS-1", 3 + b["quantity"], 6 + b["value"])
    file = buyer.http.get("/purchase-orders/1/download?layout=odoo").content

    buyer.describe({"sku": "B", "supplier": "Best", "unit_cost": 9})
    buyer.override("B", kind="forecast", start=day(14), factor=9)
    for lines in (buyer.order(*map(item, "ABC"))["lines"], buyer.lines(sort="sku")):
        assert [(line["quantity"], line["placed_quantity"]) for line in lines] == [
            (0, 3),
            (0, b["quantity"]),
            (c["quantity"], None),
        ]
    assert buyer.http.get("/purchase-orders/1/download?layout=odoo").content == file
    assert [row["Item Code (Items)"] for row in table(buyer.http.get("/orders/2/download?layout=erpnext"))] == ["C"]
    assert (buyer.suppliers()["Acme"]["placed_value"], buyer.place("Acme").status_code) == (placed["value"], 409)
    refused = buyer.http.post(
        "/overrides", json={"kind": "quantity", "sku": "A", "order_date": day(0), "quantity": 1, "reason": "x"}
    )
    assert (refused.status_code, buyer.http.delete("/overrides/1").status_code, a["quantity"] != 3) == (409, 409, True)


def test_undoing_a_placing_puts_its_lines_back_even_after_another_run(buyer):
    buyer.order(*map(item, "ABC"))
    before = buyer.quantities()
    ok(buyer.place("Acme"))
    buyer.order(*map(item, "ABC"))
    assert ok(buyer.http.delete("/purchase-orders/1"))["cancelled_by"] == "admin"
    assert (buyer.quantities(), ok(buyer.http.get("/purchase-orders"))["total"]) == (before, 0)
    assert buyer.http.get("/purchase-orders/1/download").status_code == 409
    assert buyer.order(item("B"), order_date=day(7))["lines"][0]["on_order"] == 0


def test_what_is_placed_counts_against_the_budget_of_a_later_run(buyer):
    buyer.order(item("B"), budget=25)
    spent = ok(buyer.place("Acme"))["value"]
    assert buyer.order(item("B"), item("C"), budget=25)["lines"][1]["value"] <= 25 - spent


def due(quantity, days=None, reference=None):
    return {"quantity": quantity, "due_date": None if days is None else day(days), "reference": reference}


def stock(on_hand, *orders):
    return item("B", on_hand, open_orders=orders)


# The stock when 20 were placed, the stock a week later, and what is then on order. B sells 20 a week.
A_WEEK_LATER = {
    "not shown": (stock(40), stock(20), 20),
    "the same file again": (stock(40, due(20)), stock(40, due(20)), 40),
    "by our number": (stock(40), stock(20, due(5, 14, "rs-1")), 5),
    "by the ERP's number": (stock(40), stock(20, due(20, 15, "P9")), 20),
    "as a total": (stock(40), stock(20, due(20)), 20),
    "in the pipeline": (item("B", 20, in_transit=[20, 20]), item("B", 20, in_transit=[20, 20]), 40),
    "not in the pipeline": (item("B", 20, in_transit=[20, 20]), item("B", 20, in_transit=[20]), 40),
    "beside an older order": (stock(40, due(20, 9, "P1")), stock(20, due(20, 9, "P1"), due(20, 14, "P2")), 40),
    "only an older order, put off": (stock(40, due(20, 3, "P1")), stock(20, due(20, 14, "P1")), 40),
    "in place of an older order": (stock(20, due(20, 3, "P1")), stock(20, due(20, 14, "P2")), 20),
    "a total, the older order received": (stock(30, due(20)), stock(31, due(20)), 20),
    "a total, the older order late": (stock(30, due(20)), stock(11, due(20)), 40),
    "received early": (stock(40), stock(58), 0),
}


@pytest.mark.parametrize("case", A_WEEK_LATER)
def test_a_placed_order_is_on_order_exactly_once(buyer, case):
    then, now, on_order = A_WEEK_LATER[case]
    buyer.order(then)
    buyer.set_quantity("B", 20)
    ok(buyer.place("Acme"))
    (line,) = buyer.order(now, order_date=day(7))["lines"]
    assert line["on_order"] == on_order
    awaited = "placed_not_in_erp" in line["flags"]
    assert ok(buyer.http.get("/purchase-orders/1"))["shown"] == (not awaited)
    assert ("placed as RS-1" in buyer.lines()[0]["why"]) == awaited


def test_an_order_is_planned_the_same_before_and_after_the_erp_shows_it(buyer):
    quantity = buyer.line("B", 40)["quantity"]
    ok(buyer.place("Acme", reference="P7"))
    lines = [
        buyer.order(each, order_date=day(7))["lines"][0] for each in (stock(20), stock(20, due(quantity, 14, "P7")))
    ]
    assert len({(line["quantity"], line["stockout_chance"]) for line in lines}) == 1


def test_only_the_last_stored_call_of_a_date_says_that_the_erp_shows_an_order(buyer):
    def on_order(sent, days, **options):
        return buyer.order(sent, order_date=day(days), **options)["lines"][0]["on_order"]

    quantity = buyer.line("B", 40)["quantity"]
    ok(buyer.place("Acme"))
    shown = stock(40, due(quantity, 14))
    on_order(shown, 1, dry_run=True)
    assert on_order(stock(40), 2) == on_order(shown, 3) == on_order(stock(40), 3) == on_order(stock(40), 4) == quantity
    buyer.sell({"B": [20]}, until=1)
    assert on_order(stock(40), 15, dry_run=True) == 0  # It was due, and is taken to have come.
    on_order(shown, 5)
    assert on_order(stock(40), 6) == 0  # The ERP has closed it.


def test_two_placed_orders_are_told_apart(buyer):
    for days, quantity in ((0, 20), (3, 30)):
        buyer.order(stock(40), order_date=day(days))
        buyer.override("B", kind="quantity", order_date=day(days), quantity=quantity)
        ok(buyer.place("Acme"))
    for shown in ([], [due(20, 14)], [due(30, 17, "RS-2")], [due(20, 14), due(30, 17)]):
        assert buyer.order(stock(40, *shown), order_date=day(5))["lines"][0]["on_order"] == 50, shown


@pytest.mark.parametrize("later", ["B", "C"])
def test_later_orders_are_out_of_date_once_an_earlier_one_is_placed(buyer, later):
    for sku, days in (("B", 0), (later, 7)):
        buyer.order(item(sku), order_date=day(days))
    ok(buyer.place("Acme", order_date=day(0)))
    assert buyer.current()["changed"] == ["purchase_orders"]
    assert ok(buyer.http.post("/orders/current/rerun"))["changed"] == []


def test_placing_an_order_that_has_changed_is_refused_and_says_how(buyer):
    buyer.order(*map(item, "ABC"))
    seen = {name: order["version"] for name, order in buyer.suppliers().items()}
    buyer.set_quantity("A", 7)
    buyer.order(item("B", 500))
    refused = buyer.place("Acme", version=seen["Acme"])
    assert (refused.status_code, refused.json()["changes"]) == (
        409,
        [
            "Run 2, for admin, replaced 1 of its lines.",
            "admin set A at default to 7: Trade fair",
            "The order is now 7 units on 1 line, worth 14.00.",
        ],
    )
    ok(buyer.place("Best", version=seen["Best"]))
    assert buyer.place("Best", version=seen["Best"]).json()["changes"][0] == "admin placed RS-1."


def test_a_purchase_order_is_fit_to_send(buyer):
    buyer.describe({"sku": "A", "description": "=Axe", "uom": "Box"})
    buyer.order(item("A"), item("B"), item("C"), item("D", supplier="Acme", selling_price=10))
    for sku, quantity in zip("ABD", (3, 10, 1), strict=True):
        buyer.set_quantity(sku, quantity)
    assert buyer.http.get("/orders/current/download?layout=purchase_order").status_code == 422
    ok(buyer.place("Acme", reference="P7"))
    file = buyer.http.get("/purchase-orders/1/download?layout=purchase_order&format=xlsx&company=Us")
    sheet = openpyxl.load_workbook(io.BytesIO(file.content)).active
    rows = [[str(cell)[:10] for cell in row if cell is not None] for row in sheet.values if any(row)]
    assert rows[1:5] == [["Order", "P7"], ["Date", day(0)], ["Supplier", "Acme"], ["From", "Us"]]
    assert rows[-4:] == [
        ["A", "=Axe", day(14), "3", "Box", "2", "6"],
        ["B", day(14), "10", "1", "10"],
        ["D", day(14), "1"],
        ["Total of t", "16"],
    ]
    assert {cell.data_type for row in sheet for cell in row} == {"s", "n", "d"}
