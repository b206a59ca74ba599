"""Stock health, as a caller sees it."""

import numpy as np
import pytest

from app.core.planning.rescheduling import shortages
from app.store import stock
from tests.orders.conftest import day, item, ok, table


def health(shop, part="", run="current", **query):
    return ok(shop.http.get(f"/orders/{run}/health{part}", params=query))


def order(reference, quantity, due):
    return {"reference": reference, "quantity": quantity, "due_date": day(due)}


@pytest.mark.parametrize(
    ("sales", "on_hand", "terms", "flagged"),
    [
        ([10] * 52, 5200, {}, True),
        ([10] * 52, 520, {}, True),
        ([10] * 52, 80, {}, False),
        ([10] * 52, 1000, {"min_order": 1000}, False),
        ([10] * 52, 600, {"min_stock": 500}, False),
        ([1, *[0] * 12] * 4, 1, {}, False),
        ([1, *[0] * 12] * 4, 24, {"pack_size": 24}, False),
        ([1, *[0] * 12] * 4, 40, {}, True),
    ],
)
def test_years_of_stock_are_excess_and_a_lot_or_a_slow_movers_unit_is_not(shop, sales, on_hand, terms, flagged):
    shop.sell({"E": sales})
    assert ("excess" in shop.line("E", on_hand, unit_cost=3, **terms)["flags"]) == flagged
    assert len(health(shop, "/stock", only="excess")["items"]) == flagged


def test_excess_dead_and_expiring_stock_is_ranked_by_money(shop):
    shop.sell({"E": [5] * 20 + [0] * 40})
    shop.describe({"sku": "E", "unit_cost": 10}, {"sku": "C", "shelf_life_days": 14})
    expiring = item("C", 100, batches=[{"quantity": 100, "expiry_date": day(6)}])
    run = shop.order(item("A", 36_400), item("B", 280), expiring, item("D", 9000), item("E", 50))

    lines = health(shop, "/stock", run["id"])["items"]
    assert [line["sku"] for line in lines] == ["A", "E", "C", "D"]
    assert lines[0]["cover_days"] == pytest.approx(3640, rel=0.01)
    assert 34_000 < lines[0]["excess"] == lines[0]["money"] / 2 < 36_400 - 15 * 70
    assert (lines[1]["dead_value"], lines[1]["excess"], lines[1]["idle_days"]) == (500, 0, 280)
    assert lines[2]["expiring"] == pytest.approx(65, abs=3)
    assert lines[3]["money"] is None

    found = health(shop)
    assert (found["stock_value"], found["without_cost"]) == (72_800 + 280 + 400 + 500, 1)
    assert found["problems"]["excess"] == {"count": 2, "money": lines[0]["money"]}
    assert found["problems"]["dead"] == {"count": 1, "money": 500}
    assert sum(each["stock_value"] for each in found["classes"].values()) == found["stock_value"]
    one = health(shop, sku="B")
    assert (one["cover_days"], one["turns"]) == pytest.approx((14, 26), rel=0.02)
    rows = table(shop.http.get("/orders/current/health/download", params={"only": "dead"}))
    assert [(row["sku"], row["dead"]) for row in rows] == [("E", "50")]
    assert shop.http.get("/orders/current/health/open-orders?supplier=Nobody").status_code == 404


def test_open_orders_are_cancelled_put_off_or_expedited_by_reference(shop):
    shop.order(
        item("A", 5000, open_orders=[order("PO-1", 300, 7), order("PO-2", 200, 14)]),
        item("B", 1500, open_orders=[order("PO-3", 280, 7)]),
        item("C", 20, open_orders=[order("PO-4", 100, 12), order("PO-5", 30, -400)]),
        item("D", 30, in_transit=[0, 14]),
    )
    advice = {each["reference"]: each for each in health(shop, "/open-orders")["items"]}
    assert [(name, each["action"], each["quantity"]) for name, each in advice.items()] == [
        ("PO-1", "cancel", 300),
        ("PO-2", "cancel", 200),
        ("PO-3", "put_off", 280),
        ("PO-4", "expedite", pytest.approx(40, abs=1)),
        ("PO-5", "cancel", 30),
    ]
    assert day(49) < advice["PO-3"]["new_date"] < day(75)
    assert advice["PO-4"]["new_date"] in (day(3), day(4))
    assert advice["PO-4"]["money"] == pytest.approx(160, abs=2)
    assert health(shop)["open_orders"]["cancel"] == {"count": 3, "money": 1120}
    assert len(table(shop.http.get("/orders/current/health/download?only=open_orders&supplier=Acme"))) == 3


def test_only_the_last_whole_packs_of_an_order_are_excess(shop):
    line = shop.line("A", 100, pack_size=50, open_orders=[order("PO-1", 3000, 7)])
    [advice] = health(shop, "/open-orders")["items"]
    assert advice["quantity"] == line["excess_stock"] // 50 * 50 > 1000


def test_sales_that_were_lost_before_a_delivery_take_nothing_from_it():
    line, quantity, due = np.array([0, 0, 0, 1]), np.array([50.0, 5, 10, 10]), np.array([3.0, 5, 10, 1])
    assert shortages(line, quantity, due, np.full(4, 10.0), np.full(4, 10.0)).tolist() == [20, 0, 15, 0]


def test_the_trend_follows_the_reported_stock_and_the_stockouts(shop, db):
    row = {"sku": "B", "date": day(-14), "quantity": 70, "in_stock": False}
    ok(shop.http.post("/sales", json={"rows": [row]}, params={"grain": "period", "mode": "correct"}))
    shop.order(item("A", 100), item("B", 100), order_date=day(-21))
    shop.order(item("A", 50), order_date=day(-7))
    stock.compact(db)
    db.commit()
    shop.order(item("A", 140), item("B", 280))

    trend = health(shop, "/trend")
    assert (len(trend["periods"]), trend["periods"][-1]) == (53, day(0))
    assert trend["stock_value"][-5:] == [None, 300, 300, 200, 560]
    assert trend["cover_days"][-4] == pytest.approx(7.5)
    assert trend["fill_rate"][-4:] == [1, pytest.approx(0.75, abs=0.02), 1, None]
    assert health(shop, "/trend", sku="A")["fill_rate"][-3] == 1
    assert trend["classes"]["A"]["stock_value"] == trend["stock_value"]


def test_stock_for_a_coming_peak_is_neither_excess_nor_to_be_cancelled(shop):
    stock = item("A", 700, open_orders=[order("PO-1", 2000, 60)])
    shop.order(stock)
    assert health(shop)["open_orders"]["cancel"]["count"] == health(shop)["problems"]["excess"]["count"] == 1
    shop.override(kind="forecast", start=day(70), end=day(97), quantity=600)
    assert health(shop, "/open-orders")["total"] == health(shop, "/stock")["total"] == 0
