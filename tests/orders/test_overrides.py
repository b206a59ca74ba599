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


def test_a_change_for_a_few_days_is_prorated(shop):
    made = shop.override(kind="forecast", start=day(5), end=day(7), factor=8)
    shop.override(kind="forecast", start=day(14), end=day(23), quantity=12, prorate=True)
    assert (made["start"], made["end"]) == (day(5), day(7))
    assert shop.forecast()["mean"] == pytest.approx([15, 10, 12, 8], abs=0.3)


def test_a_change_that_no_order_would_use_is_refused(shop):
    body = {"kind": "forecast", "sku": "A", "factor": 2, "reason": "Why", "start": day(-14)}
    for field, dates in {"end": {"end": day(-1)}, "expires": {"end": day(20), "expires": day(-1)}}.items():
        reply = shop.http.post("/overrides", json=body | dates)
        assert (reply.status_code, reply.json()["field"]) == (422, field)


def test_one_change_covers_a_category_and_is_undone_at_once(shop):
    def means():
        return [round(shop.forecast(sku)["mean"][0]) for sku in "ABC"]

    shop.sell({"C": [8] * 12}).describe(*({"sku": sku, "group": "Toys" if sku < "C" else "Tools"} for sku in "ABC"))
    change = {"kind": "forecast", "start": day(0), "factor": 2, "category": "group", "reason": "Fair"}
    assert shop.http.post("/overrides", json=change | {"category_value": "Toy"}).status_code == 422
    made = ok(shop.http.post("/overrides", json=change | {"category_value": "Toys"}))
    ok(shop.http.post("/overrides", json=change | {"category_value": "Tools", "location": "Elsewhere"}))
    assert (means(), shop.line()["forecast_overrides"][0]["id"]) == ([10, 40, 8], made["id"])
    ok(shop.http.delete(f"/overrides/{made['id']}"))
    assert means() == [5, 20, 8]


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
