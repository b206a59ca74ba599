"""An ERP sends its whole stock on any day, and Restock decides what is due."""

import pytest

from tests.orders.conftest import day, item, ok


@pytest.fixture
def acme(shop):
    """A and B come from Acme, in a week. Sales are stored until five weeks after the first order."""
    shop.sell({"A": [5] * 5, "B": [20] * 5}, until=5)
    shop.describe(*({"sku": sku, "supplier": "Acme", "unit_cost": 2} for sku in "AB"))
    return set_terms(shop, lead_time_days=7)


def set_terms(shop, **terms):
    ok(shop.http.post("/suppliers", json={"rows": [{"supplier": "Acme"} | terms]}))
    return shop


def close(shop, start, end):
    ok(
        shop.http.post(
            "/suppliers/closures", json={"rows": [{"supplier": "Acme", "start": day(start), "end": day(end)}]}
        )
    )


def on(shop, days, *items, **options):
    lines = shop.order(*items, order_date=day(days), **options)["lines"]
    return lines[0] if len(lines) == 1 else lines


def awaiting(quantity, ordered, on_hand=20):
    return item(
        "B", on_hand, open_orders=[{"quantity": quantity, "order_date": day(ordered), "due_date": day(ordered + 7)}]
    )


def test_the_suppliers_terms_lie_under_the_items_own_and_the_calls(acme):
    set_terms(acme, order_every_days=14)
    acme.describe({"sku": "A", "lead_time_days": 3})
    a, b = on(acme, 0, item("A"), item("B"), dry_run=True)
    assert (a["arrival_date"], b["arrival_date"], b["next_order_date"]) == (day(3), day(7), day(14))
    assert on(acme, 0, item("B", order_every_days=21))["next_order_date"] == day(21)
    other = on(acme, 0, item("B", supplier="Best"))
    assert (other["arrival_date"], other["next_order_date"]) == (day(14), day(7))


def test_an_item_with_no_cycle_is_always_due(acme):
    assert on(acme, 0, item("B", 20))["quantity"] > 0
    assert on(acme, 1, awaiting(5, 0))["quantity"] > 0


def test_an_item_waits_for_its_cycle_but_not_on_the_same_date(acme):
    set_terms(acme, order_every_days=28)
    first = on(acme, 0, item("B", 20))
    assert on(acme, 0, item("B", 19))["quantity"] >= first["quantity"] > 60
    for days in (7, 21):
        line = on(acme, days, item("B", 100 - 2 * days))
        assert (line["quantity"], line["constraint"], line["next_order_date"]) == (0, "not_due", day(28))
        assert "not_due" in line["flags"]
    assert on(acme, 28, item("B", 20))["quantity"] > 60


def test_an_item_that_would_run_out_is_ordered_to_last_until_the_regular_order(acme):
    set_terms(acme, order_every_days=28)
    on(acme, 0, item("B", 200))
    early = on(acme, 14, item("B", 0))
    assert (early["flags"].count("ordered_early"), early["next_order_date"]) == (1, day(28))
    assert early["demand_after_arrival"] == pytest.approx(40, abs=1)
    assert 30 < early["quantity"] < 55
    assert "not_due" not in on(acme, 28, awaiting(5, 14))["flags"]


def test_dry_runs_later_dates_and_orders_that_nobody_placed_start_no_cycle(acme):
    set_terms(acme, order_every_days=28)
    on(acme, 0, item("B", 500), dry_run=True)
    on(acme, 20, item("B", 500))
    first = on(acme, 1, item("B", 20))
    again = on(acme, 2, item("B", 18))
    assert again["quantity"] >= first["quantity"] > 60
    assert again["next_order_date"] == day(30)
    assert acme.current(order_date=day(20))["changed"] == ["other_runs"]
    ok(acme.place("Acme", order_date=day(2)))
    assert on(acme, 3, item("B", 16))["constraint"] == "not_due"


def test_open_orders_and_receipts_tell_when_it_was_last_ordered(acme):
    set_terms(acme, order_every_days=28)
    assert on(acme, 0, awaiting(100, -3), dry_run=True)["next_order_date"] == day(25)
    assert "not_due" not in on(acme, 0, awaiting(100, 0), dry_run=True)["flags"]
    receipt = {"sku": "B", "order_date": day(-10), "received_date": day(-3), "quantity": 100}
    ok(acme.http.post("/receipts", json={"rows": [receipt]}))
    assert on(acme, 0, item("B", 100))["next_order_date"] == day(18)


def test_a_weekly_call_may_be_a_day_early_and_a_daily_one_may_not(acme):
    acme.describe({"sku": "A", "order_every_days": 7}, {"sku": "B", "order_every_days": 7})
    on(acme, 0, item("A", 50), item("B", 50))
    on(acme, 5, item("A", 50))
    assert ["not_due" in line["flags"] for line in on(acme, 6, item("A", 50), item("B", 60))] == [True, False]


def test_a_mistyped_cycle_is_undone_by_correcting_it(acme):
    set_terms(acme, order_every_days=70)
    on(acme, 0, item("B", 500))
    run = acme.order(item("B", 480), order_date=day(7))
    assert run["lines"][0]["next_order_date"] == day(70)
    assert acme.order(item("B", 480), order_date=day(7))["id"] == run["id"]
    set_terms(acme, order_every_days=7)
    assert acme.current()["changed"] == ["data"]
    ok(acme.http.post("/orders/current/rerun"))
    assert [(line["constraint"], line["next_order_date"]) for line in acme.lines()] == [(None, day(14))]


def test_a_new_item_joins_its_suppliers_cycle(acme):
    set_terms(acme, order_every_days=28)
    on(acme, 0, item("B", 500))
    assert {line["next_order_date"] for line in on(acme, 7, item("A", 100), item("B", 480))} == {day(28)}


def test_order_days_decide_what_is_due_and_how_long_it_lasts(acme):
    set_terms(acme, order_days="tuesday, friday")
    assert on(acme, 0, item("B", 40))["constraint"] == "not_due"
    tuesday, friday = on(acme, 1, item("B", 10)), on(acme, 4, item("B", 10))
    assert (tuesday["next_order_date"], friday["next_order_date"]) == (day(4), day(8))
    assert (tuesday["demand_after_arrival"], friday["demand_after_arrival"]) == pytest.approx((60 / 7, 80 / 7), abs=0.3)


def test_the_last_order_before_a_closure_lasts_through_it_and_none_is_taken_in_it(acme):
    close(acme, 7, 23)
    before = on(acme, 0, item("B", 20))
    assert (before["next_order_date"], "ahead_of_closure" in before["flags"]) == (day(24), True)
    assert before["demand_after_arrival"] == pytest.approx(24 * 20 / 7, abs=1)
    during = on(acme, 7, item("B", 0))
    assert (during["quantity"], during["constraint"], during["next_order_date"]) == (0, "supplier_closed", day(24))
    on(acme, -7, item("B", 50))
    assert on(acme, 0, item("B", 20))["next_order_date"] == day(28), "A weekly ERP is back on its own weekday."
    ok(acme.http.delete("/suppliers/closures", params={"supplier": "Acme"}))
    assert on(acme, 7, item("B", 0))["quantity"] > 0


def test_a_stored_minimum_counts_other_calls_and_yields_to_the_calls_own(acme):
    set_terms(acme, minimum_value=100)
    assert on(acme, 0, item("B", 20), dry_run=True, supplier_minimums={"Acme": 0})["value"] < 60
    assert on(acme, 0, item("B", 20))["value"] == 100
    assert 0 < on(acme, 0, item("A", 5))["value"] < 20
    assert acme.current()["changed"] == ["other_runs"]
    assert ok(acme.http.post("/orders/current/rerun"))["changed"] == []
    assert acme.suppliers()["Acme"]["value"] == 100


def test_an_order_cost_makes_orders_larger_and_one_that_waits_stays_due(acme):
    set_terms(acme, order_cost=15, order_every_days=7)
    waits = on(acme, 0, item("B", 42))
    assert (waits["quantity"], waits["constraint"], waits["next_order_date"]) == (0, "order_cost", day(1))
    line = on(acme, 1, item("B", 10))
    assert line["quantity"] > 50
    assert "ordered_early" not in line["flags"]
