"""Goods that expire, in the order call. B sells 20 a week."""

import pytest

from tests.orders.conftest import day, item, ok

NAMED = {"expired_stock", "batches_mismatch", "ages_estimated"}


@pytest.fixture
def grocer(shop):
    shop.describe({"sku": "B", "shelf_life_days": 28, "lead_time_days": 7, "unit_cost": 1})
    return shop


def line(shop, on_hand, *batches, **options):
    sent = [{"quantity": quantity, "expiry_date": day(days)} for quantity, days in batches]
    return shop.order(item("B", on_hand, batches=sent), dry_run=True, **options)["lines"][0]


def figures(line):
    return line["quantity"], line["stock_at_arrival"], line["expected_waste"]


def test_stock_that_expires_soon_is_not_counted_on(grocer):
    fresh, old = line(grocer, 60, (60, 27)), line(grocer, 60, (60, 6))
    assert (fresh["quantity"], old["stock_at_arrival"]) == (0, 0)
    assert old["quantity"] >= 20
    assert old["expected_waste"] == pytest.approx(40, abs=2)
    assert "will_expire" in old["flags"]
    assert not NAMED & {*fresh["flags"], *old["flags"]}


@pytest.mark.parametrize(
    ("sent", "counted", "flags"),
    [
        ((30, (20, -1), (10, 20)), (10, (10, 20)), {"expired_stock"}),
        ((10, (20, -1), (10, 20)), (10, (10, 20)), {"expired_stock", "batches_mismatch"}),
        ((40, (30, 20), (30, 3)), (40, (10, 20), (30, 3)), {"batches_mismatch"}),
        ((60, (20, 20), (10, 3)), (60, (20, 20), (40, 3)), {"batches_mismatch"}),
        ((50,), (50, (50, 13)), {"batches_mismatch", "ages_estimated"}),
        ((-5, (10, 20)), (0,), {"batches_mismatch"}),
    ],
)
def test_batches_at_fault_are_named_and_handled_on_the_safe_side(grocer, sent, counted, flags):
    found = line(grocer, *sent)
    assert figures(found) == figures(line(grocer, *counted))
    assert NAMED & set(found["flags"]) == flags


def test_batches_count_with_no_shelf_life_too(shop):
    assert line(shop, 100, (100, 0))["stock_at_arrival"] == 0
    assert line(shop, 100, (70, -1))["stock_at_arrival"] == shop.line("B", 30)["stock_at_arrival"]


def test_ages_come_from_earlier_runs_and_receipts_win(grocer):
    ordered = grocer.order(item("B", 0), order_date=day(-28))["lines"][0]["quantity"]
    estimated = grocer.line("B", ordered)
    assert "ages_estimated" in estimated["flags"]
    assert figures(estimated) == figures(line(grocer, ordered, (ordered, 6)))
    receipts = [
        {"sku": "B", "order_date": day(came - 7), "received_date": day(came), "quantity": 50} for came in (-20, -2)
    ]
    ok(grocer.http.post("/receipts", json={"rows": receipts}))
    assert figures(grocer.line("B", 90)) == figures(line(grocer, 90, (50, 25), (40, 7)))


def test_a_stored_line_keeps_its_batches_for_overrides_and_running_again(grocer):
    batches = [{"quantity": 60, "expiry_date": day(6)}]
    run = grocer.order(item("B", 60, batches=batches))
    assert ok(grocer.http.get(f"/orders/{run['id']}"))["items"][0]["batches"] == batches
    note = grocer.set_quantity("B", 200)
    assert grocer.lines()[0]["expected_waste"] > 140
    ok(grocer.http.delete(f"/overrides/{note['id']}"))
    grocer.describe({"sku": "A", "pack_size": 2})
    assert ok(grocer.http.post("/orders/current/rerun"))["runs"] != [run["id"]]
    assert figures(grocer.lines()[0]) == figures(run["lines"][0])
