"""Planners' overrides."""

import pytest

from tests.orders.conftest import day, item, ok


def test_a_quantity_applies_to_one_order_date_and_outlives_the_model(shop):
    made = shop.override(kind="quantity", order_date=day(0), quantity=500)
    shop.train()
    line = shop.line()
    assert (line["quantity"], line["constraint"], line["stockout_chance"]) == (500, "override", 0)
    assert line["override"] == {
        "id": made["id"],
        "quantity": 500,
        "factor": None,
        "author": "admin",
        "reason": "Trade fair",
        "expires": day(0),
    }
    assert shop.order(item(), order_date=day(7))["lines"][0]["quantity"] < 20


def test_a_quantity_shows_in_the_stored_run_until_it_is_withdrawn(shop):
    run = shop.order(item("B"), item(unit_cost=2, pack_size=4))
    shop.override(kind="quantity", order_date=day(0), quantity=12)
    edit = shop.override(kind="quantity", order_date=day(0), quantity=13)
    other, line = ok(shop.http.get(f"/orders/{run['id']}"))["lines"]
    assert (other, line["quantity"], line["value"]) == (run["lines"][0], 13, 26)
    assert {"quantity_override", "override_breaks_limits"} <= set(line["flags"])
    assert ok(shop.http.get(f"/orders/{run['id']}/totals"))["value"] == 26
    assert "admin: Trade fair" in shop.http.get(f"/orders/{run['id']}/download").text
    ok(shop.http.delete(f"/overrides/{edit['id']}"))
    assert ok(shop.http.get(f"/orders/{run['id']}"))["lines"] == run["lines"]
    assert [ok(shop.http.get("/overrides", params={"withdrawn": all}))["total"] for all in (False, True)] == [0, 2]


def test_a_forecast_override_spans_periods_and_the_latest_wins(shop):
    usual = shop.line(on_hand=1)
    shop.override(kind="forecast", start=day(9), end=day(15), factor=2)
    shop.override(kind="forecast", start=day(14), quantity=40, reason="Tender")
    forecast = shop.forecast()
    assert forecast["mean"] == pytest.approx([5, 10, 40, 5], abs=0.2)
    assert forecast["quantiles"]["0.1"][2] < 40 < forecast["quantiles"]["0.9"][2]
    line, other = shop.order(item(on_hand=1), item("B"))["lines"]
    assert line["quantity"] > 40 > usual["quantity"]
    assert [note["reason"] for note in line["forecast_overrides"]] == ["Trade fair", "Tender"]
    assert ("forecast_override" in line["flags"], other["forecast_overrides"]) == (True, [])
    assert shop.forecast(horizon=1)["forecast_overrides"] == []


def test_an_override_is_not_used_after_it_expires(shop):
    shop.override(kind="forecast", start=day(0), end=day(60), quantity=0, expires=day(3))
    quantities = [shop.order(item(), order_date=day(days))["lines"][0]["quantity"] for days in (3, 4)]
    assert quantities[0] == 0 < quantities[1]


def test_an_override_that_makes_no_sense_is_refused(operator):
    faults = {
        "end": {"kind": "quantity", "order_date": day(0), "end": day(30), "quantity": 500},
        "order_date": {"kind": "quantity", "quantity": 500},
        "quantity": {"kind": "forecast", "start": day(0), "quantity": 5, "factor": 2},
        "expires": {"kind": "quantity", "order_date": day(0), "quantity": 5, "expires": day(-1)},
        "reason": {"kind": "forecast", "start": day(0), "factor": 2, "reason": " "},
    }
    for field, body in faults.items():
        reply = operator.post("/overrides", json={"sku": "A", "reason": "Why"} | body)
        assert (reply.status_code, reply.json()["field"]) == (422, field)
