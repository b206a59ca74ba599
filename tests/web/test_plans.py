"""The pages of the forward plan and of stock health."""

import pytest
from playwright.sync_api import expect

from app.services.plans import stored
from tests.web.conftest import LOCATION, MARKUP, figures_of, on_empty_database, words_of


def test_the_plan_comes_after_its_page_and_is_then_there_at_once(signed_in, viewer):
    visitor = signed_in("viewer")
    assert "Playing the orders forward" in visitor.read("/plan", days=28)
    visitor.open("/plan", days=28, wait="true")

    page = visitor.open("/plan", days=28, location=LOCATION, by="item")
    plan = viewer.get("/orders/current/plan", params={"days": 28, "location": LOCATION}).json()
    assert f"Purchases {plan['totals']['purchases']:,.0f}" in words_of(page)
    assert [trace["y"] for trace in figures_of(page)[1]["data"]] == [
        each["stock_value"] for each in (plan["low"], plan["high"], plan)
    ]
    assert MARKUP in words_of(page) and MARKUP not in page.text
    assert visitor.open("/plan/download", days=28, layout="items").text.startswith("location,sku,supplier")


def test_a_large_plan_shows_its_job_and_is_not_started_again_unasked(planner, admin, run_jobs, monkeypatch):
    monkeypatch.setattr(stored, "AT_ONCE", 10)
    assert "Waiting for a worker" in planner.read("/plan", days=14)
    [job] = admin.get("/jobs?kind=plan").json()["items"]
    admin.post(f"/jobs/{job['id']}/cancel").raise_for_status()
    assert "The job was cancelled" in planner.read("/plan", days=14)
    assert "Waiting for a worker" in planner.read("/plan", days=14, again="true")
    run_jobs()
    assert "Average stock" in planner.read("/plan", days=14)


@on_empty_database
@pytest.mark.parametrize("path", ["/plan", "/stock-health"])
def test_before_the_first_run_the_pages_say_where_to_start(planner, path):
    assert "No orders yet" in planner.read(path)


@pytest.mark.parametrize(("path", "charts"), [("/plan?days=28", 3), ("/stock-health?only=all", 4)])
def test_the_charts_are_drawn_and_fit_a_phone(page, path, charts):
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(f"/app{path}")
    expect(page.locator(".chart .main-svg .cartesianlayer")).to_have_count(charts)
    assert page.evaluate("document.documentElement.scrollWidth") == 320
