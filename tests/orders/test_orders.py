"""The lines that /orders gives."""

import random

import pytest

from app.services.flags import FLAGS
from tests.orders.conftest import day, item, ok


def due(quantity, days):
    return {"open_orders": [{"reference": "PO-17", "quantity": quantity, "due_date": day(days)}]}


def test_every_item_gets_one_line_in_order_with_its_working(shop):
    run = shop.order(item("B", 100), item("?"), item("A", 3, in_transit=[0, 9]))
    assert [line["sku"] for line in run["lines"]] == ["B", "?", "A"]
    ample, unknown, line = run["lines"]
    assert (ample["quantity"], ample["flags"], ample["stock_at_arrival"]) == (0, [], pytest.approx(60, abs=1))
    assert (unknown["quantity"], "no_history" in unknown["flags"]) == (0, True)
    assert (line["arrival_date"], line["on_order"], line["constraint"]) == (day(14), 9, None)
    assert (line["demand_until_arrival"], line["demand_after_arrival"]) == pytest.approx((10, 5), abs=0.2)
    assert line["quantity"] == round(line["unconstrained_quantity"]) > 0
    assert 0 < line["stockout_chance"] < 0.5
    assert shop.line("A", 3, in_transit=[0, 9]) | {"supersedes": None} == line
    assert {flag for line in run["lines"] for flag in line["flags"]} <= set(FLAGS)


def test_open_orders_and_a_pipeline_say_the_same(shop):
    piped, dated = shop.line(on_hand=3, in_transit=[0, 8]), shop.line(on_hand=3, **due(8, 7))
    assert dated | {"supersedes": None} == piped
    assert shop.line(in_transit=[12])["stock_at_arrival"] == shop.line(on_hand=12)["stock_at_arrival"]
    daily = [{"quantity": 1, "due_date": day(days)} for days in range(300)]
    assert shop.line(open_orders=daily)["on_order"] == 300


def test_parts_of_periods_are_prorated_by_day(shop):
    line = shop.order(item("B", lead_time_days=3, order_every_days=21), order_date=day(3))["lines"][0]
    assert line["arrival_date"] == day(6)
    assert (line["demand_until_arrival"], line["demand_after_arrival"]) == pytest.approx((20 * 3 / 7, 60), rel=0.02)


def test_lead_times_run_from_none_to_a_year(shop):
    today, far = shop.order(item("A", 2, lead_time_days=0), item("B", lead_time_days=365))["lines"]
    assert (today["arrival_date"], today["demand_until_arrival"], today["stock_at_arrival"]) == (day(0), 0, 2)
    assert far["arrival_date"] == day(365)
    assert 20 <= far["quantity"] <= 30
    assert "beyond_horizon" in far["flags"]
    assert "beyond_horizon" not in today["flags"]


def test_months_are_prorated_by_their_own_days(empty_shop):
    ok(empty_shop.http.patch("/settings", json={"period": "month"}))
    rows = [{"sku": "A", "date": f"2025-{month:02}-01", "quantity": 310} for month in range(1, 13)]
    ok(empty_shop.http.post("/sales?grain=period", json={"rows": rows}))
    empty_shop.train()
    line = empty_shop.order(item(lead_time_days=10), order_date="2026-01-11")["lines"][0]
    assert (line["demand_until_arrival"], line["demand_after_arrival"]) == pytest.approx((100, 310), rel=0.02)


def test_only_history_before_the_order_date_is_used(shop):
    before = shop.line()
    shop.sell({"A": [50] * 3, "B": [20] * 3}, until=3)
    assert shop.line() | {"supersedes": None} == before


def test_a_late_delivery_leaves_only_the_gap_to_order_and_is_worth_expediting(shop):
    line = shop.line(lead_time_days=7, **due(50, 21))
    assert 5 <= line["quantity"] <= 10
    assert "expedite" in line["flags"]
    assert "expedite" not in shop.line(on_hand=40, lead_time_days=7, **due(50, 21))["flags"]


def test_odd_stock_is_counted_sensibly_and_flagged(shop):
    overdue, negative = shop.order(item("A", **due(30, -30)), item("B", -3))["lines"]
    assert (overdue["quantity"], overdue["flags"]) == (0, ["overdue_order"])
    assert "negative_stock" in negative["flags"]
    assert negative["quantity"] == shop.line("B")["quantity"]
    assert shop.line(on_hand=20, reserved=8)["quantity"] == shop.line(on_hand=12)["quantity"]


def test_fields_in_the_call_win_over_stored_ones_for_that_call(shop):
    shop.describe({"sku": "B", "service_level": 0.99, "pack_size": 7})
    stored = shop.line("B")
    assert (stored["quantity"] % 7, stored["stockout_chance"] <= 0.01) == (0, True)
    assert shop.line("B", holding_cost=1, shortage_cost=0.3, pack_size=1)["quantity"] < 20
    assert shop.line("B", 1)["quantity"] == stored["quantity"]


def test_limits_are_kept_and_named(shop):
    capped = shop.line("B", max_stock=10, pack_size=4)
    assert (capped["quantity"], capped["constraint"], "max_stock_too_low" in capped["flags"]) == (8, "max_stock", True)
    none_fits = shop.line("B", max_stock=10, pack_size=4, min_order=12)
    assert (none_fits["quantity"], "no_room_for_lot" in none_fits["flags"]) == (0, True)
    over = shop.line("B", 5, max_stock=100, **due(96, 300))
    assert (over["quantity"], "max_stock_exceeded" in over["flags"]) == (0, True)
    assert shop.line("A", min_order=10, pack_size=6)["quantity"] == 12


def test_goods_sold_by_measure_are_ordered_in_decimal_packs(empty_shop):
    empty_shop.sell({"flour": [12.5] * 8, "saffron": [0.25] * 8}).train()
    lines = empty_shop.order(item("flour", pack_size=12.5), item("saffron", pack_size=0.1))["lines"]
    assert [line["quantity"] for line in lines] == [12.5, 0.3]


def test_a_budget_and_a_suppliers_minimum_bind_lines_together(shop):
    shop.describe({"sku": "A", "unit_cost": 2, "supplier": "Acme"}, {"sku": "B", "unit_cost": 1, "supplier": "Best"})
    cut = shop.order(item("A"), item("B"), budget=25)["lines"]
    assert 23 < sum(line["value"] for line in cut) <= 25
    assert cut[0]["constraint"] == "budget"
    raised, free = shop.order(item("A"), item("B"), supplier_minimums={"Acme": 30})["lines"]
    assert (raised["quantity"], raised["constraint"], free["constraint"]) == (15, "supplier_minimum", None)
    assert shop.ask(item("?"), budget=25).json()["field"] == "unit_cost"


def test_a_successor_is_ordered_in_place_of_what_it_replaces_and_a_discontinued_item_is_not(shop):
    named_in_call = shop.line("C", replaces="B")
    shop.describe({"sku": "C", "replaces": "B", "launch_date": day(0)}, {"sku": "A", "discontinue_date": day(10)})
    ended, old, successor = shop.order(item("A"), item("B"), item("C"))["lines"]
    assert [(line["quantity"], line["constraint"]) for line in (ended, old)] == [(0, "discontinued"), (0, "replaced")]
    assert successor["quantity"] == named_in_call["quantity"] >= 20
    assert "inherited_history" in successor["flags"]
    assert "inherited_history" in named_in_call["flags"]


def test_an_item_is_still_ordered_until_its_successor_has_a_launch_date_or_sales(shop):
    before = shop.line("B")["quantity"]
    shop.describe({"sku": "C", "replaces": "B"})
    waiting = shop.line("B")
    assert waiting["quantity"] == before > 0 and "heir_not_launched" in waiting["flags"]
    shop.describe({"sku": "A", "replaces": "B"})
    stopped = shop.line("B")
    assert (stopped["quantity"], stopped["constraint"]) == (0, "replaced")
    assert "heir_not_launched" not in stopped["flags"]


def test_an_order_dated_before_all_sales_says_which_sales_count(shop):
    reply = shop.ask(item("A"), order_date="2020-01-06")
    assert reply.status_code == 409 and "before the order date" in reply.json()["remedy"]


def test_a_freak_sale_leaves_the_order_near_normal_and_is_flagged(empty_shop):
    empty_shop.sell({"usual": [10] * 12, "freak": [10] * 11 + [80_995]}).train()
    usual, freak = empty_shop.order(item("usual"), item("freak"))["lines"]
    assert freak["quantity"] <= 1.5 * usual["quantity"]
    assert "spike_ignored" in freak["flags"]


def test_a_dead_feed_does_not_become_orders(shop):
    shop.sell({"A": [5] * 8}, "two behind", until=-2).sell({"A": [5] * 8}, "three behind", until=-3)
    late, dead = shop.order(item(location="two behind"), item(location="three behind"))["lines"]
    assert (late["quantity"] > 0, "stale_history" in late["flags"]) == (True, False)
    assert (dead["quantity"], dead["constraint"], "stale_history" in dead["flags"]) == (0, "stale_history", True)
    assert shop.ask(item(location="three behind")).status_code == 409
    assert [shop.ask(item(), order_date=day(days)).status_code for days in (14, 15, -900)] == [200, 409, 409]


def test_an_empty_shelf_marks_the_week_before_as_a_stockout_of_that_series_alone(empty_shop):
    shop = empty_shop.sell({"A": [5] * 12, "B": [20] * 12}, flagged=False)
    shop.train()
    before = shop.forecast("A"), shop.forecast("B")

    def stockouts():
        return [(row["sku"], row["period"], row["inferred"]) for row in ok(shop.http.get("/lost-sales"))["items"]]

    shop.order(item("A"), item("B", 9), dry_run=True)
    assert stockouts() == []
    shop.order(item("A"), item("B", 9))
    assert stockouts() == [("A", day(-7), True)]
    assert shop.forecast("A")["mean"][0] > before[0]["mean"][0]
    assert shop.forecast("B") == before[1]


def test_a_name_finds_its_series_however_it_is_padded_and_comes_back_as_sent(empty_shop):
    name = "Cafe\u0301\xa01  "
    empty_shop.sell({name: [5] * 8, "007": [20] * 8, "7": [0] * 8}).train()
    lines = empty_shop.order(item(name), item("007"), item(7))["lines"]
    assert [(line["sku"], round(line["demand_after_arrival"])) for line in lines] == [(name, 5), ("007", 20), ("7", 0)]
    assert empty_shop.forecast(name)["sku"] == name
    empty_shop.override(name, kind="quantity", order_date=day(0), quantity=9)
    assert empty_shop.line(name)["quantity"] == 9


def test_items_at_the_limits_of_every_field_all_get_a_finite_line(shop):
    extremes = {
        "on_hand": [-1e12, 0, 1e-300, 1e12],
        "reserved": [None, 1e12],
        "in_transit": [[], [1e12] * 200],
        "lead_time_days": [0, 0.1, 366],
        "order_every_days": [None, 1, 366],
        "min_order": [None, 1e12],
        "pack_size": [None, 1e-6, 1e12],
        "max_stock": [None, 0, 1e12],
        "unit_cost": [None, 0, 1e-9, 1e12],
        "launch_date": [None, "0001-01-01"],
        "discontinue_date": [None, None, "0001-01-01", "9999-12-31"],
    }
    costs = [{"service_level": level} for level in (None, 1e-300, 1 - 1e-16)]
    costs += [{"holding_cost": holding, "shortage_cost": 1 / holding} for holding in (1e-12, 1e12)]
    pick = random.Random(0).choice
    items = [
        item(str(n), replaces="B", supplier=pick("XY"), **pick(costs)) | {k: pick(v) for k, v in extremes.items()}
        for n in range(200)
    ]
    for money in ({}, {"budget": 1e6, "supplier_minimums": {"X": 1e12, "Y": 5}}):
        lines = shop.order(*items, **money)["lines"]
        assert len(lines) == 200
        assert all(line[name] >= 0 for line in lines for name in ("quantity", "stock_at_arrival", "money_at_stake"))


def test_a_bad_call_names_its_fault_and_stores_nothing(shop):
    faults = {
        "'A'": [item("A"), item("B"), item("A ")],
        "open_orders": [{"sku": "A", "on_hand": 1}],
        "exactly one": [item(in_transit=[], open_orders=[])],
        "on_hand": [{"sku": "A", "in_transit": []}],
        "lead_time": [item(lead_time=3)],
        "in_transit[1]": [item(in_transit=[1, -1])],
        "due_date": [item(open_orders=[{"quantity": 1}])],
        "shortage_cost": [item(holding_cost=1)],
        "service_level": [item(service_level=95)],
        "pack_size": [item(pack_size=0)],
        "sku": [item("A\0")],
        "items": [],
    }
    for named, items in faults.items():
        reply = shop.ask(*items)
        assert (reply.status_code, named in reply.json()["detail"]) == (422, True), reply.text
    assert shop.ask(item(), dryrun=True).status_code == 422
    assert shop.runs() == 0


def test_a_viewer_reads_runs_and_makes_none(shop, viewer):
    run = shop.order(item())
    assert viewer.post("/orders", json={"items": [item()]}).status_code == 403
    assert ok(viewer.get(f"/orders/{run['id']}"))["lines"] == run["lines"]
