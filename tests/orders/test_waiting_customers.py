"""Backorders in the order call."""

import pytest

from tests.orders.conftest import day, item, ok


def test_negative_stock_is_what_customers_wait_for_only_under_backorders(shop):
    lost, none, owed = (
        shop.line("B", on_hand, unmet_demand=unmet)
        for on_hand, unmet in ((-30, "lost"), (0, "backorder"), (-30, "backorder"))
    )
    assert owed["quantity"] == none["quantity"] + 30 > lost["quantity"] + 60
    assert ("negative_stock" in lost["flags"], "negative_stock" in owed["flags"]) == (True, False)
    assert "backordered" in owed["flags"]
    assert (owed["expected_lost_sales"], owed["expected_backorders"]) == (0, pytest.approx(40, abs=2))


def test_the_projected_stock_starts_with_those_who_wait(shop):
    run = shop.order(item("B", -7, unmet_demand="backorder"))
    stock = ok(shop.http.get(f"/orders/{run['id']}/stock", params={"sku": "B"}))
    assert (stock["with_order"][0], stock["without_order"][-1]) == (-7, pytest.approx(-67, abs=1))
    assert stock["with_order"][-1] > 0


def test_the_setting_is_the_default_and_an_unknown_word_is_named(shop):
    plain = shop.line("B", -30)["quantity"]
    ok(shop.http.patch("/settings", json={"unmet_demand": "backorder"}))
    assert shop.line("B", -30)["quantity"] > plain + 60
    shop.describe({"sku": "B", "unmet_demand": "Lost"})
    assert shop.line("B", -30)["quantity"] == plain
    refused = shop.http.post("/items", json={"rows": [{"sku": "B", "unmet_demand": "later"}]}).json()
    assert (refused["field"], "lost or backorder" in refused["remedy"]) == ("unmet_demand", True)


def test_under_money_a_wait_of_30_days_costs_the_margin(shop):
    ok(shop.http.patch("/settings", json={"holding_cost": None, "unmet_demand": "backorder"}))
    by_money = shop.line("B", unit_cost=100, selling_price=130)
    by_costs = shop.line("B", holding_cost=25 * 7 / 365, shortage_cost=7)
    assert by_money["quantity"] == by_costs["quantity"]


def test_an_empty_shelf_hides_no_demand_where_customers_wait(empty_shop):
    shop = empty_shop.sell({"A": [5] * 12, "B": [5] * 12}, flagged=False)
    shop.describe({"sku": "B", "unmet_demand": "backorder"})
    shop.train()
    shop.order(item("A", 0), item("B", -2), order_date=day(0))
    assert [row["sku"] for row in ok(shop.http.get("/lost-sales"))["items"]] == ["A"]
