"""What /orders buys on default settings, for a business that sends what an ERP has."""

import numpy as np
import pytest
import sqlalchemy as sa

from app.services.flags import FLAGS
from app.store.tables.data import items
from tests.orders.conftest import Shop, day, item, ok

PRICED = {"unit_cost": 6, "selling_price": 10}


def poisson(rate, weeks, seed=0):
    return np.random.default_rng(seed).poisson(rate, weeks).tolist()


@pytest.fixture
def business(admin, run_jobs):
    return Shop(admin, run_jobs)


@pytest.fixture
def shop(business):
    """A and B each sell about 100 a week, and there is a champion."""
    business.sell({"A": poisson(100, 30), "B": poisson(100, 30, 1)}).train()
    return business


def settle(shop, **settings):
    return ok(shop.http.patch("/settings", json=settings))


def test_a_long_cycle_is_covered_whatever_is_known_of_cost_and_price(shop):
    known = ({}, {"unit_cost": 7}, {"selling_price": 10}, {"unit_cost": 7, "selling_price": 10})
    lines = [shop.line(order_every_days=56, **fields) for fields in known]

    assert {(line["objective"], line["quantity"]) for line in lines} == {("money", lines[0]["quantity"])}
    assert lines[0]["demand_after_arrival"] < lines[0]["quantity"] < 1.2 * lines[0]["demand_after_arrival"]
    assert lines[0]["stockout_chance"] < 0.25
    assert [line["value"] for line in lines] == [None, *[pytest.approx(7 * lines[0]["quantity"])] * 3]


def test_more_margin_buys_more_and_dearer_carrying_less(shop):
    usual, rich = (shop.line(unit_cost=6, selling_price=price)["quantity"] for price in (6.5, 60))
    assert shop.line(unit_cost=6, selling_price=6.5, carrying_rate=2)["quantity"] < usual < rich


def test_the_objective_is_the_first_that_exists(shop):
    def objectives():
        calls = ({"service_level": 0.9}, {"holding_cost": 1, "shortage_cost": 2}, {})
        return [shop.line(**fields)["objective"] for fields in calls]

    assert objectives() == ["service_level", "costs", "money"]
    by_money = shop.line()["quantity"]
    settle(shop, holding_cost=1, shortage_cost=1)
    assert objectives() == ["service_level", "costs", "costs"]
    settle(shop, service_level=0.6)
    assert objectives() == ["service_level", "costs", "service_level"]
    assert 0.3 < shop.line()["stockout_chance"] <= 0.4
    settle(shop, service_level=None, holding_cost=None)
    assert shop.line()["quantity"] == by_money


def test_a_cheap_fast_mover_is_worth_a_large_minimum_but_not_one_that_would_be_written_off(shop):
    assert shop.line(unit_cost=0.1, min_order=1500)["quantity"] == 1500
    assert shop.line(unit_cost=0.1, min_order=50_000)["quantity"] == 0


def test_a_sooner_write_off_buys_less(shop):
    usual = shop.line(min_order=1500)["quantity"]
    settle(shop, write_off_days=21)
    assert (usual, shop.line(min_order=1500)["quantity"]) == (1500, 0)


@pytest.mark.parametrize(("dear_price", "cheap_keeps"), [(200, (0.6, 0.85)), (120, (0.85, 1)), (400, (0, 0.2))])
def test_a_budget_goes_to_the_most_margin_for_the_money(shop, dear_price, cheap_keeps):
    lines = item("A", unit_cost=100, selling_price=dear_price), item("B", unit_cost=10, selling_price=20)
    free = shop.order(*lines)["lines"]
    dear, cheap = shop.order(*lines, budget=0.7 * sum(line["value"] for line in free))["lines"]

    assert cheap_keeps[0] <= cheap["quantity"] / free[1]["quantity"] <= cheap_keeps[1]
    assert (dear["constraint"], "high_stockout_chance" in dear["flags"]) == ("budget", dear["stockout_chance"] > 0.5)


def test_a_price_below_cost_is_flagged_and_not_bought_for(shop):
    line = shop.line(unit_cost=6, selling_price=5, reserved=3)
    assert (line["quantity"], line["constraint"], "price_below_cost" in line["flags"]) == (3, "price_below_cost", True)
    assert shop.line(unit_cost=6, selling_price=5, service_level=0.9)["quantity"] > 100


def test_an_impossible_price_is_named_by_row_and_nothing_is_stored(shop):
    rows = [{"sku": "A", "selling_price": 4}, {"sku": "B", "selling_price": -4}]
    problem = shop.http.post("/items", json={"rows": rows}).json()
    assert (problem["status"], problem["row"], problem["field"]) == (422, 2, "selling_price")
    assert ok(shop.http.get("/items"))["total"] == 0


@pytest.mark.parametrize("status", ["on_demand", "obsolete"])
def test_an_item_that_is_not_stocked_buys_only_what_is_reserved(shop, status):
    shop.describe({"sku": "A", "status": status, "min_stock": 50})
    nothing, owed = shop.line(), shop.line(on_hand=2, reserved=9, pack_size=4)

    assert (nothing["quantity"], nothing["constraint"], nothing["flags"]) == (0, "status", [])
    assert owed["quantity"] == 8
    assert shop.line(status="stocked")["quantity"] > 100


def test_a_floor_raises_an_order_and_a_cover_caps_it(shop):
    floored, capped = shop.line(min_stock=500), shop.line(max_cover_days=3.5)
    demand = floored["demand_after_arrival"]

    assert (floored["quantity"], floored["constraint"]) == (pytest.approx(500 + demand, abs=1), "min_stock")
    assert (capped["quantity"], capped["constraint"]) == (pytest.approx(demand / 2, abs=1), "max_cover")
    assert shop.line(min_stock=500, max_cover_days=3.5)["quantity"] == floored["quantity"]
    assert shop.line(min_stock=500, max_stock=300)["quantity"] == 300
    assert shop.line(on_hand=1000, min_stock=500)["quantity"] == 0
    assert shop.line("never sold", min_stock=4)["quantity"] == 4


def test_service_levels_are_right_far_into_the_tail(business):
    lumpy = np.random.default_rng(0).negative_binomial(1.5, 0.07, 60).tolist()
    business.sell({"A": lumpy}).train()
    levels = [0.997, 0.999, 0.9999]
    exact = [quantiles[2] for quantiles in business.forecast(quantiles=levels)["quantiles"].values()]
    lines = [business.line(service_level=level) for level in levels]

    assert [line["quantity"] for line in lines] == pytest.approx(exact, rel=0.03)
    assert [line["stockout_chance"] for line in lines] == pytest.approx([0.003, 0.001, 0.0001], rel=0.2)


def test_an_order_that_is_far_overdue_is_not_counted_on(shop):
    line = shop.line(open_orders=[{"quantity": 2000, "due_date": day(-200)}])
    assert (line["quantity"], line["on_order"]) == (shop.line()["quantity"], 0)
    assert "abandoned_order" in line["flags"] and set(line["flags"]) <= set(FLAGS)


def test_orders_are_planned_on_what_deliveries_really_took_with_no_retraining(shop):
    shop.describe({"sku": "A", "supplier": "Slow", "lead_time_days": 14}, {"sku": "B", "supplier": "Prompt"})
    before = shop.order(item("A", 300), item("B", 300))
    receipts = [
        {"sku": "A", "order_date": day(-7 * week), "received_date": day(21 + week % 3 * 7 - 7 * week), "quantity": 9}
        for week in range(6, 36)
    ]
    ok(shop.http.post("/receipts", json={"rows": receipts}))
    late, prompt = shop.order(item("A", 300), item("B", 300))["lines"]

    assert late["planned_lead_time_days"] == pytest.approx(28, abs=3)
    assert late["arrival_date"] == day(late["planned_lead_time_days"])
    assert late["quantity"] > before["lines"][0]["quantity"] + 100
    assert prompt["planned_lead_time_days"] >= 14
    assert ok(shop.http.get(f"/orders/{before['id'] + 1}/stock", params={"sku": "A"}))["dates"][-1] > day(28)


def test_the_stock_of_a_replaced_item_sells_first(shop):
    shop.describe({"sku": "C", "replaces": "B", "launch_date": day(0)})
    alone = shop.line("C")["quantity"]
    ample, scant = (shop.order(item("B", left), item("C"))["lines"][1] for left in (3000, 250))

    assert (ample["quantity"], "predecessor_stock" in ample["flags"]) == (0, True)
    assert 0 < scant["quantity"] < alone


def test_a_dormant_item_is_flagged_and_bought_only_where_that_pays(business):
    rng = np.random.default_rng(0)
    ends = rng.integers(20, 200, 300)
    sales = {str(n): (rng.poisson(3, 80) * (np.arange(80) < end)).tolist() for n, end in enumerate(ends)}
    business.sell(sales).train(forecaster="lightgbm", policy="newsvendor")
    lines = business.order(*(item(sku, **PRICED) for sku in sales))["lines"]
    bought, dormant = np.array([(line["quantity"] > 0, "dormant" in line["flags"]) for line in lines]).T

    assert dormant[ends <= 67].all() and not dormant[ends >= 80].any()
    assert bought[ends >= 80].all() and bought[dormant].mean() < 0.1


def test_unexplained_zeros_are_a_stockout_once_sales_resume_or_the_shelf_is_empty(business):
    steady = poisson(100, 40)
    sales = {"peer": steady, "resumed": steady[:26] + [0] * 10 + steady[36:], "stopped": steady[:30] + [0] * 10}
    business.sell(sales, flagged=False).train()
    peer, resumed, stopped = business.order(*map(item, sales))["lines"]

    assert [resumed["quantity"], stopped["quantity"]] == pytest.approx([peer["quantity"]] * 2, rel=0.1)
    assert ["unexplained_zeros" in line["flags"] for line in (peer, resumed, stopped)] == [False, True, True]
    assert business.line("stopped", on_hand=900)["demand_after_arrival"] < 60


def test_columns_that_steer_an_erps_ordering_are_used_or_refused(shop):
    ok(shop.http.post("/items", content="sku,Safety Stock,selling_price,Status,Disabled\nA,40,9,Active,0\nB,,9,,1\n"))
    first, second = ok(shop.http.get("/items"))["items"]
    assert (first["min_stock"], first["selling_price"], first["status"], first["categories"]) == (40, 9, "stocked", {})
    assert second["status"] == "obsolete"

    for column, value in (("reorder_point", 30), ("status", "Seasonal")):
        table = f"sku,{column}\nA,{value}\n"
        assert shop.http.post("/items", content=table).json()["field"] == column
        ok(shop.http.post("/items", content=table, params={"ignore": column}))
    ok(shop.http.post("/items?map=min_stock:reorder_point", content="sku,reorder_point\nA,30\n"))
    assert ok(shop.http.get("/items"))["items"][0]["min_stock"] == 30


def test_a_category_that_was_stored_under_a_fields_name_stays_a_category(shop, db):
    db.execute(sa.insert(items).values(location="", sku="A", categories={"status": "Seasonal", "min_stock": "9"}))
    db.commit()
    shop.describe({"sku": "B"})
    shop.describe({"sku": "A", "status": "on_demand"})
    stored = ok(shop.http.get("/items"))["items"][0]

    assert (stored["status"], stored["categories"]) == ("on_demand", {"status": "Seasonal", "min_stock": "9"})
    assert shop.line()["quantity"] == 0


def test_a_preview_shows_what_a_setting_does_and_stores_nothing(shop):
    shop.describe({"sku": "A", **PRICED}, {"sku": "B", **PRICED})
    preview = ok(shop.http.post("/settings/preview", json={"service_level": 0.5}))

    assert preview["changed"]["fill_rate"] < preview["now"]["fill_rate"]
    assert preview["changed"]["stock_value"] < preview["now"]["stock_value"]
    assert preview["now"]["stock_value"] == pytest.approx(6 * preview["now"]["average_stock"], rel=1e-3)
    assert ok(shop.http.get("/settings"))["service_level"] is None
    assert shop.http.post("/settings/preview", json={"period": "month"}).status_code == 409
