"""The forward plan, as a caller sees it."""

import io

import numpy as np
import openpyxl
import pytest
import sqlalchemy as sa

from app.core.planning.forward import play
from app.services.plans import stored
from app.store.tables.orders import order_runs
from app.store.tables.plans import plan_parts
from tests.orders.conftest import day, item, ok, table
from tests.plans.conftest import Wholesaler

MEASURES = ("purchases", "receipts", "stock_value", "lost_margin", "waste", "transfers")


def test_a_steady_business_buys_what_it_sells_starting_with_todays_orders(shop):
    run = shop.stocked(A={"on_hand": 0})
    plan = shop.plan(run["id"])

    assert plan["periods"] == [day(7 * week) for week in range(26)]
    assert (plan["through"], plan["lines"], plan["without_cost"]) == (day(181), 4, 1)
    assert plan["purchases"][0] == pytest.approx(sum(line["value"] or 0 for line in run["lines"]))
    assert np.mean(plan["purchases"][4:]) == pytest.approx(70 * 2 + 140 * 1 + 35 * 4, rel=0.05)
    assert plan["lost_margin"][0] == pytest.approx(70 * 2, rel=0.05)
    assert max(plan["lost_margin"][1:]) < 10
    for name in MEASURES:
        assert np.all(np.less_equal(plan["low"][name], plan[name]) & np.less_equal(plan[name], plan["high"][name]))
    totals = plan["totals"]
    assert totals["purchases"] == pytest.approx(sum(plan["purchases"]), abs=0.2)
    assert totals["stock_value"] == pytest.approx(np.mean(plan["stock_value"]), abs=0.2)
    assert totals["low"]["purchases"] < 0.97 * totals["purchases"] < 0.94 * totals["high"]["purchases"]


def test_orders_are_received_a_lead_time_later_with_the_open_ones(shop):
    shop.order(item("C", 100, open_orders=[{"quantity": 30, "due_date": day(8)}]))
    plan = shop.plan()
    assert plan["receipts"][:2] == [0, 120]
    assert plan["receipts"][2:] == pytest.approx(plan["purchases"][:-2], abs=0.02)


def test_filters_and_breakdowns_are_parts_of_the_whole(shop):
    shop.sell({"A": [10] * 12}, "north")
    shop.order(item("A", 200), item("B", 400), item("C", 100), item("A", 30, location="north"))
    whole = shop.plan()
    for by, names in (("supplier", ["supplier"]), ("location", ["location"]), ("item", ["location", "sku"])):
        shares = shop.shares(by)
        parts = [shop.plan(**{name: share[name] for name in names}) for share in shares]
        for name in MEASURES:
            assert np.sum([part[name] for part in parts], axis=0) == pytest.approx(whole[name], abs=0.05)
        for share, part in zip(shares, parts, strict=True):
            assert share["purchases"] == pytest.approx(part["totals"]["purchases"], abs=0.02)
            assert share["high"] == pytest.approx(part["totals"]["high"], abs=0.02)
        assert [share["purchases"] for share in shares] == sorted((s["purchases"] for s in shares), reverse=True)
    assert shop.plan(sku="A")["lines"] == 2


def test_the_plan_follows_overrides_and_placed_orders(shop):
    shop.stocked()
    before = shop.plan(sku="A")
    change = shop.set_quantity("A", 700)
    after = shop.plan(sku="A")
    assert after["purchases"][0] == after["receipts"][1] == 1400
    assert sum(after["purchases"][1:5]) == 0

    ok(shop.place("Acme"))
    assert shop.plan(sku="A")["purchases"] == after["purchases"]
    order = ok(shop.http.get("/purchase-orders"))["items"][0]
    shop.http.delete(f"/purchase-orders/{order['id']}").raise_for_status()
    shop.http.delete(f"/overrides/{change['id']}").raise_for_status()
    assert shop.plan(sku="A") == before

    shop.override(kind="forecast", start=day(140), end=day(153), factor=3)
    assert shop.plan(sku="A")["totals"]["purchases"] - before["totals"]["purchases"] == pytest.approx(560, rel=0.2)


def test_it_buys_ahead_of_a_closure_and_nothing_during_it(shop):
    ok(shop.http.post("/suppliers/closures", json={"rows": [{"supplier": "Acme", "start": day(70), "end": day(97)}]}))
    shop.stocked()
    plan = shop.plan(supplier="Acme")
    assert plan["purchases"][10:14] == [0] * 4
    assert plan["purchases"][9] > 4.5 * 280
    assert sum(plan["lost_margin"]) < 0.01 * 26 * 280


def test_launches_and_ends_bound_what_is_bought(shop):
    shop.describe({"sku": "A", "launch_date": day(70)}, {"sku": "B", "discontinue_date": day(70)})
    shop.stocked(A={"on_hand": 0})
    launched, ended = shop.plan(sku="A")["purchases"], shop.plan(sku="B")
    assert sum(launched[:8]) <= 2 < 100 < launched[9]
    assert sum(ended["purchases"][9:]) == 0
    assert ended["stock_value"][-1] < 50


def test_expired_stock_is_waste_and_customers_who_wait_lose_no_margin(shop):
    shop.describe({"sku": "A", "shelf_life_days": 14}, {"sku": "B", "unmet_demand": "backorder"})
    batches = [{"quantity": 300, "expiry_date": day(6)}]
    shop.order(item("A", 300, batches=batches), item("B", -50))
    assert shop.plan(sku="A")["waste"][0] == pytest.approx(2 * 230, rel=0.02)
    waiting = shop.plan(sku="B")
    assert waiting["totals"]["lost_margin"] == 0
    assert waiting["totals"]["purchases"] > 50 + 27 * 140


def test_transfers_are_not_purchases(shop):
    shop.sell({"A": [30] * 12}, "north")
    shop.describe(*({"location": place, "sku": "A", "source": "centre"} for place in ("default", "north")))
    shop.order(item("A", 200), item("A", 90, location="north"), item("A", 300, location="centre"))
    centre, store = shop.plan(location="centre"), shop.plan(location="north")
    assert centre["totals"]["transfers"] == store["totals"]["purchases"] == store["totals"]["receipts"] == 0
    assert np.mean(store["transfers"][6:]) == pytest.approx(60, rel=0.1)
    assert np.mean(centre["purchases"][6:]) == pytest.approx(200, rel=0.1)


@pytest.mark.parametrize(("period", "periods", "days"), [("day", 63, 1), ("month", 3, 30)])
def test_days_and_months_are_planned_as_weeks_are(admin, run_jobs, period, periods, days):
    ok(admin.patch("/settings", json={"period": period}))
    rows = [{"sku": "A", "date": day(-ago), "quantity": 10, "in_stock": True} for ago in range(1, 300)]
    ok(admin.post("/sales", json={"rows": rows}, params={"grain": "day"}))
    shop = Wholesaler(admin, run_jobs)
    shop.describe({"sku": "A", "unit_cost": 1, "lead_time_days": 3, "order_every_days": 2})
    shop.train()
    shop.order(item("A", 60))
    plan = shop.plan(days=63)
    assert len(plan["periods"]) == periods
    assert np.mean(plan["purchases"][1:]) == pytest.approx(10 * days, rel=0.1)
    assert 10 < plan["totals"]["stock_value"] < 80


def test_a_suppliers_forecast_has_only_its_own_units(shop):
    shop.stocked()
    reply = shop.http.get("/orders/current/plan/download", params={"supplier": "Acme", "days": 28})
    rows = table(reply)
    assert list(rows[0]) == ["Item", day(0), day(7), day(14), day(21), "Total"]
    assert [row["Item"] for row in rows] == ["A", "B"]
    assert float(rows[1]["Total"]) == round(shop.plan(sku="B", days=28)["totals"]["purchases"])
    assert f"forecast-{day(0)}-Acme.csv" in reply.headers["content-disposition"]

    book = shop.http.get("/orders/current/plan/download", params={"supplier": "Best", "format": "xlsx"}).content
    assert [row[0] for row in openpyxl.load_workbook(io.BytesIO(book)).active.values] == ["Item", "C"]
    assert shop.http.get("/orders/current/plan/download", params={"layout": "supplier"}).json()["field"] == "supplier"


def test_money_downloads_by_period_and_by_item(shop):
    shop.stocked()
    periods = table(shop.http.get("/orders/current/plan/download"))
    assert [float(row["purchases_high"]) for row in periods] == shop.plan()["high"]["purchases"]
    items = {row["sku"]: row for row in table(shop.http.get("/orders/current/plan/download?layout=items"))}
    assert float(items["C"]["purchases"]) == pytest.approx(shop.plan(sku="C")["totals"]["purchases"], abs=0.02)
    assert items["D"]["purchases"] == "" and float(items["D"]["units"]) > 300


def test_a_large_plan_is_one_job_whose_result_goes_with_its_run(shop, viewer, db, monkeypatch):
    monkeypatch.setattr(stored, "AT_ONCE", 10)
    path = f"/orders/{shop.stocked()['id']}/plan"
    first, second = viewer.get(path), viewer.get(f"{path}/breakdown")
    assert (first.status_code, second.status_code) == (202, 202)
    assert first.headers["location"] == second.headers["location"]

    shop.run_jobs()
    assert ok(viewer.get(first.headers["location"]))["status"] == "succeeded"
    assert len(ok(viewer.get(path))["periods"]) == 26
    db.execute(order_runs.delete())
    assert db.scalar(sa.select(sa.func.count()).select_from(plan_parts)) == 0


@pytest.mark.parametrize(
    ("query", "status"), [("days=0", 422), ("days=367", 422), ("supplier=Nobody", 404), ("suplier=Acme", 422)]
)
def test_a_mistaken_request_is_refused(shop, query, status):
    assert shop.http.get(f"/orders/{shop.stocked()['id']}/plan?{query}").status_code == status


@pytest.mark.parametrize("tabled", [False, True])
def test_odd_lines_are_planned_by_either_method(shop, monkeypatch, tabled):
    monkeypatch.setattr(play.Method, "affordable", lambda forward: play.Method(8, tabled))
    shop.sell({"Flour": [2.5, 3.25] * 6, "Old": [20] * 12})
    shop.describe({"sku": "New", "replaces": "Old", "launch_date": day(14), "unit_cost": 1})
    shop.order(
        item("A", 100, reserved=300, lead_time_days=0),
        item("B", 0, lead_time_days=360),
        item("C", 50, status="obsolete"),
        item("Flour", 5.5, unit_cost=2, pack_size=0.25),
        item("Old", 400, unit_cost=1),
        item("Unknown", 7, unit_cost=1),
    )
    shop.order(item("D", 10))
    found = {share["sku"]: share for share in shop.shares("item", days=91)}
    assert found["A"]["units"] == pytest.approx(200 + 13 * 70, rel=0.15)
    assert (found["B"]["receipts"], found["B"]["lost_margin"]) == (0, pytest.approx(13 * 140, rel=0.05))
    assert found["C"]["units"] == found["Old"]["units"] == found["Unknown"]["units"] == 0
    assert found["Flour"]["units"] == pytest.approx(13 * 2.875, rel=0.25)
    assert (found["Unknown"]["stock_value"], found["D"]["without_cost"]) == (7, 1)
    assert shop.plan(days=1)["periods"] == [day(0)]

    shop.order(item("Old", 400, unit_cost=1), item("New", 0))
    stock = np.add(*(shop.plan(sku=sku, days=28)["stock_value"] for sku in ("Old", "New")))
    assert stock == pytest.approx([380, 360, 340, 320], abs=8)


def test_a_centre_that_is_sent_alone_buys_for_its_stores(shop):
    shop.describe({"location": "default", "sku": "A", "source": "centre"})
    shop.order(item("A", 200))
    run = shop.order(item("A", 300, location="centre"))
    plan = shop.plan(run["id"], days=70)
    assert (plan["lines"], plan["totals"]["transfers"]) == (1, 0)
    assert np.mean(plan["purchases"][6:]) == pytest.approx(140, rel=0.15)
    assert shop.plan(days=70)["totals"]["transfers"] > 1000
