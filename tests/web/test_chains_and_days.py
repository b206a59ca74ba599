"""The pages for transfers, lines that are not due, days and events."""

import re
from datetime import date, timedelta

import pytest

from app.web import charts
from app.web.figures import Span
from tests.orders.conftest import Shop, day, item, ok
from tests.orders.test_transfer_desk import chain, order  # noqa: F401
from tests.web.conftest import MARKUP, figures_of, hidden_fields, on_empty_database, words_of


@pytest.fixture
def empty_shop(admin, run_jobs):
    return Shop(admin, run_jobs)


@on_empty_database
def test_a_planner_reviews_places_and_unplaces_transfers_apart_from_purchases(chain, planner):  # noqa: F811
    lines = order(chain, centre=500)
    purchases, transfers = planner.read("/orders", view="all"), planner.read("/orders", kind="transfer", view="all")
    assert "A at Centre" in purchases and "A at North" not in purchases
    assert "Centre to North" in transfers and "A at Centre" not in transfers
    assert "Centre to South" in planner.read("/orders/transfers")

    change = {"kind": "quantity", "location": "North", "sku": "A", "order_date": day(0), "reason": "A fair"}
    assert "has 500" in words_of(planner.send("/overrides", quantity=501, **change))

    seen = hidden_fields(planner.open("/orders", source="Centre", location="North"))
    placed = planner.send("/placed", **{name: seen[name] for name in ("order_date", "source", "location", "version")})
    assert "Transfer order RS-1" in words_of(placed) and f"Units {lines['North']['quantity']:g}" in words_of(placed)
    assert "Centre to all its locations" in words_of(planner.send("/placed/1/undo"))
    assert chain.current()["totals"]["transfers"]["to_order"] == 2


@on_empty_database
def test_lines_that_are_not_due_are_no_exceptions_and_say_when_they_are(empty_shop, planner):
    empty_shop.sell({"A": [5] * 12, "B": [5] * 12}).train()
    empty_shop.describe({"sku": "A", "supplier": "Acme"}, {"sku": "B", "supplier": "Best"})
    supplier = {"supplier": "Acme", "order_days": "thursday", "lead_time_days": 3, "minimum_value": 1}
    ok(empty_shop.http.post("/suppliers", json={"rows": [supplier]}))
    empty_shop.order(item("A", 30), item("B"))
    first = planner.read("/orders")
    assert "Not due until Thu 2 Apr 2026" in first and "A at default" not in first
    assert "Next due Thu 2 Apr 2026" in planner.read("/orders", view="not_due")
    series = planner.read("/series/view", location="default", sku="A")
    assert "Lead time in days 3 From the supplier" in series and "Order days Thursday" in series


@on_empty_database
def test_a_chart_of_days_names_holidays_and_keeps_an_events_name_as_text(empty_shop, planner):
    ok(empty_shop.http.patch("/settings", json={"period": "day", "country": "DE"}))
    rows = [{"sku": "A", "date": day(-days), "quantity": 5} for days in range(1, 200)]
    ok(empty_shop.http.post("/sales", json={"rows": rows}))
    ok(empty_shop.http.post("/events", json={"rows": [{"name": MARKUP, "date": day(-20), "end": day(-18)}]}))
    empty_shop.train()
    (figure,) = figures_of(planner.open("/series/view", location="default", sku="A", wait="true"))
    traces = {trace["name"]: trace for trace in figure["data"]}
    assert len(traces["Sales"]["x"]) == 92 and "%a" in figure["layout"]["xaxis"]["hoverformat"]
    marks = dict(zip(traces["Holiday or event"]["x"], traces["Holiday or event"]["text"], strict=True))
    assert re.match("Good Friday|Karfreitag", marks["2026-04-03"]) and marks[day(-19)].startswith("&lt;b&gt;")
    assert not any("<" in label["text"] for label in figure["layout"]["annotations"])


@pytest.mark.parametrize(("step", "marked"), [(1, "2026-01-09"), (7, "2026-01-05"), (31, "2026-01-05")])
def test_an_event_is_marked_on_the_period_that_holds_it(step, marked):
    periods = [date(2026, 1, 5) + timedelta(step * at) for at in range(10)]
    sales = charts.Sales(periods, [1] * 10, [False] * 10, [False] * 10)
    events = [Span("Fair", date(2026, 1, 9), date(2026, 1, 9)), Span("Long ago", date(2020, 1, 1), date(2020, 1, 1))]
    labels = charts.sales_and_forecasts(sales, [], None, events=events)["layout"]["annotations"]
    assert [(label["text"], label["x"]) for label in labels] == [("Fair", marked)]
