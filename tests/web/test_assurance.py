"""Backtests, models, jobs, monitoring, the data check and the settings."""

import re
from datetime import timedelta

import polars as pl
import pytest

from tests.web.conftest import QUICK_RECIPE, SALES, figures_of, on_empty_database, words_of


@pytest.fixture
def manager(signed_in):
    return signed_in("admin")


@on_empty_database
def test_an_empty_database_has_pages_that_say_what_comes_next(planner):
    expected = {
        "/orders": "Upload your sales",
        "/orders/runs": "No runs yet",
        "/series": "No sales yet",
        "/backtests": "No reports yet",
        "/monitoring": "Nothing to score yet",
        "/models": "No models yet",
        "/jobs": "No jobs yet",
        "/data-check": "No sales yet",
    }
    for path, words in expected.items():
        assert words in planner.read(path, wait="true")


def test_the_report_has_the_figures_of_the_api(planner, viewer):
    report = viewer.get("/backtests/2").json()
    costs = planner.read("/backtests/2")
    assert report["summary"].replace("moving_average", "Moving average").split(" with ")[0] in planner.read(
        "/backtests"
    )
    for recipe in [*report["costs"]["recipes"], report["costs"]["plain_rule"]]:
        assert f"{recipe['cost']:,.2f} {recipe['holding_cost']:,.2f} {recipe['shortage_cost']:,.2f}" in costs
    accuracy = planner.read("/backtests/2", part="accuracy")
    for result in report["accuracy"]:
        assert f"Moving average {result['overall']['wape']['pooled']:.1%}" in accuracy
    assert accuracy.count("Includes periods seen in training") == 2
    exceptions = planner.open("/backtests/2", part="exceptions")
    assert report["suspicious"][0]["series"][0]["sku"] in words_of(exceptions) and figures_of(exceptions)


def test_a_program_can_save_the_report_with_its_key(viewer, client_for):
    reply = viewer.get("/app/backtests/2/report.html")
    assert reply.headers["content-disposition"] == 'attachment; filename="backtest-2.html"'
    markup = re.sub(r"<script>.*?</script>", "", reply.text, flags=re.DOTALL)
    assert "Suspicious series" in markup and not re.search(r"(src|href|action)=", markup)
    assert viewer.get("/app/backtests/99/report.html").json()["status"] == 404
    assert client_for("wrong").get("/app/backtests/2/report.html").json()["status"] == 401


def test_a_backtest_is_started_followed_and_cancelled(manager, admin):
    page = manager.send("/backtests", **{"forecasters[]": ["moving_average", "auto"], "windows": 1, "periods": ""})
    assert "Waiting for a worker" in words_of(page)
    assert admin.get("/jobs/3").json()["params"]["forecasters"] == ["moving_average", "auto"]
    assert "Job 3 Cancelled" in words_of(manager.send("/jobs/3/cancel"))
    assert "periods of history" in words_of(manager.send("/backtests", windows=26, periods=8))


def test_a_model_is_trained_promoted_and_rolled_back(manager, admin, run_jobs):
    manager.send("/models/train", **QUICK_RECIPE, promote="never").raise_for_status()
    run_jobs()
    assert "Model 2 , not promoted" in manager.read("/jobs")
    held_out = admin.get("/models/2").json()["backtest"]
    assert f"Textbook rule {held_out['plain_rule']['cost']:,.2f}" in manager.read("/models/2")
    assert "Champion Model 2" in words_of(manager.send("/models/2/promote"))
    page = words_of(manager.send("/models/rollback"))
    assert "Champion Model 1" in page and "by admin Rolled back to model 1" in page
    assert manager.send("/models/rollback").status_code == 409


def test_a_model_shows_what_auto_compared(planner, admin, run_jobs):
    admin.post("/train", json={"forecaster": "moving_average"})
    run_jobs()
    candidates, page = admin.get("/models/2").json()["choice"]["policy_candidates"], planner.read("/models/2")
    assert len(candidates) > 1
    for candidate in candidates:
        assert f"{candidate['cost']:,.2f} {candidate['share']:.0%}" in page


def test_a_surge_shows_as_drift_and_in_the_data_check(planner, operator):
    last = SALES.filter(pl.col("date") == pl.col("date").max())
    surge = last.with_columns(pl.col("date") + timedelta(weeks=1), pl.col("quantity") * 30 + 50, in_stock=True)
    operator.post("/sales?grain=period", content=surge.write_csv()).raise_for_status()
    page = planner.open("/monitoring", wait="true")
    assert "Demand has drifted" in words_of(page)
    assert figures_of(page)[0]["data"][0]["y"] == [surge["quantity"].sum()]
    assert "Spike 5 Jan 2026 Sales were" in planner.read("/data-check", kind="spike", wait="true")


def test_settings_are_saved_or_refused_whole(manager, admin):
    assert "The settings are saved" in words_of(manager.send("/settings", lead_time_days=0, period="week"))
    assert "Not a known time zone" in words_of(manager.send("/settings", lead_time_days=5, timezone="Mars"))
    assert manager.send("/settings", lead_time_days=5, period="month").status_code == 409
    assert admin.get("/settings").json()["lead_time_days"] == 0


def test_a_remedy_names_its_call_in_the_api_and_not_in_a_page(planner, admin):
    assert admin.get("/models/99").json()["remedy"] == "Choose one from the list of models (GET /models)."
    assert "Choose one from the list of models." in words_of(planner.http.get("/app/models/99"))
