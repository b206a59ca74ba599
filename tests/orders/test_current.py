"""The orders that stand: the last call, with undo, filters, reasons and running again."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.services.orders import planning
from app.store import orders
from tests.orders.conftest import day, item, ok, table


def test_the_last_call_stands_even_if_it_repeats_an_earlier_one(shop):
    first, wrong, again = (shop.order(item(on_hand=stock)) for stock in (3, 0, 3))
    assert (again["id"], again["lines"][0]["supersedes"]) == (wrong["id"] + 1, wrong["id"])
    assert shop.quantities() == {"A": first["lines"][0]["quantity"]}
    assert len(table(shop.http.get(f"/orders/{again['id']}/download?layout=erpnext"))) == 1
    assert shop.order(item(on_hand=3))["id"] == again["id"]


def test_a_repeat_of_a_run_that_is_partly_superseded_is_a_new_run(shop):
    first = shop.order(item("A"), item("B"))
    shop.order(item("B", 500))
    assert shop.order(item("A"), item("B"))["id"] == 3
    assert shop.quantities() == {line["sku"]: line["quantity"] for line in first["lines"]}


def test_the_stockout_of_a_wrong_stock_file_goes_with_it(empty_shop):
    shop = empty_shop.sell({"A": [5] * 11 + [1]}, flagged=False)
    shop.train()
    stockouts = []
    for stock in (9, 0, 9):
        shop.line(on_hand=stock)
        stockouts.append(len(ok(shop.http.get("/lost-sales"))["items"]))
    assert stockouts == [0, 1, 0]


def test_after_a_rollback_the_old_champions_orders_stand_and_download(shop):
    first = shop.order(item("B", 30))
    shop.train(policy="base_stock")
    assert shop.current()["changed"] == ["champion"]
    shop.order(item("B", 30))
    ok(shop.http.post("/models/rollback"))
    last = shop.order(item("B", 30))
    assert (last["model"], shop.current()["runs"], shop.current()["changed"]) == (first["model"], [3], [])
    for path in ("/orders/3", "/orders/current"):
        (row,) = table(shop.http.get(f"{path}/download?layout=erpnext"))
        assert float(row["Quantity (Items)"]) == first["lines"][0]["quantity"]


def test_after_a_forecast_override_is_withdrawn_the_first_orders_stand(shop):
    usual = shop.line()["quantity"]
    change = shop.override(kind="forecast", start=day(14), factor=9)
    assert shop.line()["quantity"] > usual
    ok(shop.http.delete(f"/overrides/{change['id']}"))
    assert shop.line()["quantity"] == shop.quantities()["A"] == usual


@pytest.mark.parametrize("money", [{}, {"budget": 20}, {"supplier_minimums": {"Acme": 60}}])
def test_undo_brings_back_restocks_quantity_even_after_another_run(buyer, money):
    def line():
        return {name: value for name, value in buyer.lines(search="B")[0].items() if name not in ("run", "supersedes")}

    buyer.order(item("A"), item("B"), **money)
    before, change = line(), buyer.set_quantity("B", 500)
    assert buyer.order(item("A"), item("B"), **money)["lines"][1]["quantity"] == line()["quantity"] == 500
    ok(buyer.http.delete(f"/overrides/{change['id']}"))
    assert line() == before
    assert float(table(buyer.http.get("/orders/2/download?search=B"))[0]["quantity"]) == before["quantity"]


def test_a_one_item_or_back_dated_call_leaves_the_other_lines_standing(buyer):
    full = buyer.order(item("A"), item("B"), item("C"))
    buyer.order(item("B", 500))
    buyer.order(item("A", 500), order_date=day(-7))
    assert buyer.quantities() == {line["sku"]: line["quantity"] for line in full["lines"]} | {"B": 0}
    assert (buyer.current()["order_date"], buyer.current()["runs"]) == (day(0), [1, 2])
    assert buyer.quantities(order_date=day(-7)) == {"A": 0}
    assert buyer.http.get("/orders/current", params={"order_date": day(1)}).status_code == 404


@pytest.mark.parametrize("path", ["/orders/1", "/orders/current"])
def test_a_download_holds_what_the_filters_show_and_is_named_for_it(buyer, path):
    buyer.order(item("A"), item("B"), item("C"), item("D"))

    def skus(**query):
        return [row["sku"] for row in table(buyer.http.get(f"{path}/download", params=query))]

    assert skus(only_supplier="Acme") == ["A", "B"]
    assert skus(only_supplier="Acme", sort="quantity") == ["B", "A"]
    assert (skus(no_supplier=True), skus(search="best"), skus(flag="dormant")) == (["D"], ["C"], [])
    file = buyer.http.get(f"{path}/download", params={"only_supplier": "Acme", "layout": "odoo", "supplier": "Acme"})
    assert [row["order_line/product_id"] for row in table(file)] == ["A", "B"]
    assert "Acme-odoo.csv" in file.headers["content-disposition"]


def test_a_suppliers_name_stays_text_in_the_name_of_a_file(buyer):
    buyer.order(item(supplier='Łódź "/x\r\n'))
    named = buyer.http.get("/orders/1/download", params={"only_supplier": 'Łódź "/x'}).headers["content-disposition"]
    assert named.endswith("filename*=UTF-8''orders-1-%C5%81%C3%B3d%C5%BA-x-plain.csv")


def test_totals_follow_the_filters_and_count_the_lines_that_have_no_cost(buyer):
    a, b, _ = buyer.order(item("A"), item("B"), item("D"))["lines"]
    assert buyer.current()["totals"]["without_cost"] == 1
    for totals in (buyer.current(supplier="Acme")["totals"], ok(buyer.http.get("/orders/1/totals?supplier=Acme"))):
        assert (totals["lines"], totals["value"], totals["without_cost"]) == (2, a["value"] + b["value"], 0)


REASONS = {
    "reserved": (item("B", 600, reserved=550), "600 on hand, less 550 reserved"),
    "owed": (item("B", 10, reserved=80, in_transit=[0, 30]), f"30 is in transit due {day(7)}"),
    "late": (item("B", open_orders=[{"quantity": 1000, "due_date": day(60)}]), f"due {day(60)}, which is too late"),
    "in the cycle": (item("B", open_orders=[{"quantity": 9, "due_date": day(16), "reference": "P1"}]), "order P1 due"),
    "abandoned": (item("B", open_orders=[{"quantity": 90, "due_date": day(-300)}]), "too long overdue"),
    "undated": (item("B", open_orders=[{"quantity": 9, "due_date": None}]), f"no due date, expected {day(7)}"),
    "packs": (item("B", pack_size=50, service_level=0.9), "whole packs of 50"),
    "plenty": (item("B", 900), "Order nothing"),
}


@pytest.mark.parametrize("case", REASONS)
def test_a_planner_can_redo_the_sum_of_a_quantity(shop, case):
    sent, said = REASONS[case]
    shop.order(sent)
    (line,) = shop.lines()
    assert said in line["why"]
    end = next(at for at, step in enumerate(line["working"]) if step["total"]) + 1
    for steps, result in ((line["working"][:end], "stock_at_arrival"), (line["working"][end:], "quantity")):
        sums = itertools.accumulate(0 if step["total"] else step["amount"] for step in steps)
        assert all(step["amount"] == pytest.approx(sum) for step, sum in zip(steps, sums, strict=True) if step["total"])
        assert steps[-1]["amount"] == pytest.approx(line[result], abs=0.05)
    lost = sum(step["amount"] for step in line["working"] if "is lost" in step["label"])
    assert -0.5 < lost <= line["demand_until_arrival"] + 0.1
    assert sum(step["amount"] for step in line["working"] if step["label"].startswith("Safety")) < 40


def test_cutting_an_order_raises_its_risk_and_what_is_at_stake(buyer):
    before = buyer.line("B")
    buyer.set_quantity("B", 0)
    (cut,) = buyer.lines()
    assert cut["stockout_chance"] > 0.99 > before["stockout_chance"]
    assert cut["money_at_stake"] > before["money_at_stake"]
    assert (cut["suggested_quantity"], "high_stockout_chance" in cut["flags"]) == (before["quantity"], True)
    assert buyer.line("B")["expected_lost_sales"] == cut["expected_lost_sales"] > before["expected_lost_sales"]


def test_the_risk_of_an_override_is_its_own_lines_in_a_large_run(shop):
    shop.order(*(item(f"unknown {n}") for n in range(1500)), item("B"), item("A"))
    for sku in ("A", "B", "unknown 3"):
        shop.set_quantity(sku, 6)
    risks = {line["sku"]: line["stockout_chance"] for line in shop.lines(flag="quantity_override")}
    assert risks == {sku: shop.order(item(sku), dry_run=True)["lines"][0]["stockout_chance"] for sku in risks}
    assert risks["unknown 3"] < risks["A"] < risks["B"]


def test_opening_one_line_does_not_read_its_whole_run(shop, monkeypatch):
    shop.order(*(item(f"unknown {n}") for n in range(1500)), item("B", 7))
    monkeypatch.delattr(orders, "lines")
    shop.set_quantity("B", 6)
    assert ok(shop.http.get("/orders/1/stock", params={"sku": "B"}))["with_order"][0] == 7


def test_raising_an_order_past_the_budget_is_warned_of(buyer):
    assert "cut_by_budget" in buyer.order(item("B"), budget=10)["lines"][0]["flags"]
    buyer.set_quantity("B", 30)
    assert {"over_budget", "cut_by_budget"} & set(buyer.lines()[0]["flags"]) == {"over_budget"}
    assert (buyer.current()["totals"]["over_budget"], buyer.current()["changed"]) == (20, ["overrides"])


CHANGES = {
    "data": lambda shop: shop.sell({"C": [9] * 12}),
    "settings": lambda shop: ok(shop.http.patch("/settings", json={"lead_time_days": 21})),
    "overrides": lambda shop: shop.override(kind="forecast", start=day(14), factor=3),
    "champion": lambda shop: shop.train(policy="base_stock"),
    "receipts": lambda shop: ok(
        shop.http.post(
            "/receipts", json={"rows": [{"sku": "A", "order_date": day(-40), "received_date": day(-9), "quantity": 1}]}
        )
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_orders_say_what_made_them_out_of_date_and_run_again_on_the_same_stock(shop, change):
    sent = item("A", 4, reserved=1, in_transit=[0, 2]), item("B", 9, pack_size=7, supplier="Acme")
    shop.order(*sent)
    shop.order(sent[1])
    shop.set_quantity("B", 14)
    assert shop.current()["changed"] == []
    CHANGES[change](shop)
    assert shop.current()["changed"] == [change]
    again = ok(shop.http.post("/orders/current/rerun"))
    assert (again["changed"], again["runs"]) == ([], [3])
    assert shop.order(*sent)["id"] == 3


def test_running_again_keeps_the_budget_and_takes_new_terms(buyer):
    buyer.order(item("A"), item("B"), budget=15)
    buyer.describe({"sku": "B", "unit_cost": 2})
    assert ok(buyer.http.post("/orders/current/rerun"))["totals"]["value"] <= 15
    assert buyer.lines(search="B")[0]["unit_cost"] == 2


def test_running_again_never_puts_old_stock_over_newer(shop, monkeypatch):
    shop.order(item())
    shop.describe({"sku": "A", "pack_size": 2})
    plan = planning.plan

    def overtaken(*arguments):
        monkeypatch.setattr(planning, "plan", plan)
        with ThreadPoolExecutor() as pool:
            pool.submit(shop.order, item(on_hand=500)).result()
        return plan(*arguments)

    monkeypatch.setattr(planning, "plan", overtaken)
    assert shop.http.post("/orders/current/rerun").status_code == 409
    assert shop.lines()[0]["on_hand"] == 500


def test_of_two_planners_who_change_one_line_at_once_one_is_told_what_the_other_did(shop):
    body = {"kind": "quantity", "sku": "A", "order_date": day(0), "seen_quantity": shop.line()["quantity"]}
    with ThreadPoolExecutor() as pool:
        replies = pool.map(
            lambda n: shop.http.post("/overrides", json=body | {"quantity": n, "reason": "Mine"}), (70, 80)
        )
        won, lost = sorted(replies, key=lambda reply: reply.status_code)
    assert (won.status_code, lost.status_code, shop.quantities()["A"]) == (201, 409, won.json()["quantity"])
    assert lost.json()["changes"] == [f"admin set it to {won.json()['quantity']:g}: Mine"]


def test_undoing_a_change_that_another_has_replaced_is_refused(shop):
    shop.line()
    first, _ = shop.set_quantity("A", 70), shop.set_quantity("A", 80)
    refused = shop.http.delete(f"/overrides/{first['id']}")
    assert (refused.status_code, refused.json()["quantity"], shop.quantities()) == (409, 80, {"A": 80})
