"""Backtests, promotion and monitoring by the day, and with expiry, backorders, order costs and a centre."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from app.core.calendar import Calendar
from app.core.evaluation.backtest import Experiment
from app.core.evaluation.costs import saving
from app.core.evaluation.metrics import scaled_errors
from app.core.evaluation.segments import seasonal_peaks
from app.core.generated import businesses
from tests.platform.shop import load
from tests.validation.conftest import Shop

DAY = date(2025, 7, 14)
QUICK = {"forecasters": ["moving_average"], "policies": ["newsvendor"], "scenarios": ["rolling"]}
PARTS = ("holding_cost", "shortage_cost", "write_off_cost", "waste_cost", "order_cost")


@pytest.fixture
def shop(admin, run_jobs):
    """With no sales yet."""
    return Shop(admin, run_jobs)


def backtest(shop):
    number = shop.finish("/backtests", QUICK)["backtest"]
    report = shop.get(f"/backtests/{number}")
    for costs in (report["costs"]["recipes"][0], report["costs"]["plain_rule"]):
        assert costs["cost"] == pytest.approx(sum(costs[part] for part in PARTS), abs=0.01)
    return report, shop.http.get(f"/app/backtests/{number}/report.html").raise_for_status().text


def test_a_grocers_backtest_hides_whole_weeks_and_counts_waste(shop):
    load(shop.http, businesses.grocer(8, DAY, 56))
    report, page = backtest(shop)
    assert [(each["first"], each["last"]) for each in report["windows"]] == [
        ("2025-06-16", "2025-06-29"),
        ("2025-06-30", "2025-07-13"),
    ]
    [accuracy], [recipe] = report["accuracy"], report["costs"]["recipes"]
    assert len(accuracy["by_weekday"]) == 7
    assert accuracy["by_segment"]["event"]["points"] <= 2 * 8  # Juneteenth and Independence Day
    assert min(recipe["waste_cost"], recipe["expired"], report["terms"]["perishable"]) > 0
    assert ">Waste<" in page and ">Ordering<" not in page


def test_a_suppliers_order_cost_and_customers_waiting_are_in_the_costs(shop):
    load(shop.http, businesses.retailer(12, DAY, 40))
    shop.http.patch("/settings", json={"unmet_demand": "backorder"}).raise_for_status()
    report, page = backtest(shop)
    assert report["terms"]["backorders"] == 12
    assert report["costs"]["plain_rule"]["order_cost"] % 25 == pytest.approx(0, abs=0.01)
    assert report["costs"]["plain_rule"]["order_cost"] > 0
    assert ">Ordering<" in page


def test_a_centre_with_no_sales_takes_part_and_its_transfers_are_no_purchases(shop):
    load(shop.http, businesses.chain(10, DAY, 50))
    report, page = backtest(shop)
    [recipe] = report["costs"]["recipes"]
    assert (report["series"], report["costs"]["series"], report["terms"]["transferred"]) == (10, 12, 10)
    assert recipe["purchased"] == pytest.approx(recipe["transferred"], rel=0.5)
    assert "transferred" in page
    model = shop.train()["model"]
    assert shop.get(f"/models/{model}")["backtest"]["model"]["transferred"] > 0
    assert "transferred" in shop.http.get(f"/app/models/{model}").raise_for_status().text


def test_a_sample_is_of_whole_families():
    source = np.array([*np.arange(30) % 10 + 30, *[-1] * 10])
    rows = Experiment([], [], [], 1, 1).sample(30, 9, source)
    assert (len(rows), set(source[rows[:9]])) == (12, set(rows[9:]))


def test_a_centre_and_its_stores_are_one_draw_of_luck():
    source, yardstick = np.array([-1, 0] * 6) + np.array([0, 2] * 6) * np.arange(6).repeat(2), np.full((12, 1), 10.0)
    moved = np.tile([[5], [-6]], (6, 1))  # from each store to its centre, with a gain
    assert saving(yardstick + moved, yardstick, source).is_gain
    assert not saving(yardstick + moved, yardstick).is_gain


def test_a_day_is_set_against_its_own_weekday():
    weeks = np.tile([1.0, 1, 1, 1, 2, 9, 0], 60)[None]
    assert not seasonal_peaks(weeks, Calendar("day")).any()
    weeks[0, 40] = 30
    assert np.flatnonzero(seasonal_peaks(weeks, Calendar("day"))).tolist() == [40 + 364]
    rising = np.tile([1.0, 1, 1, 1, 2, 9, 0], 3)[None] + np.arange(3).repeat(7)
    assert scaled_errors(np.array([[5.0]]), np.array([[3.0]]), rising, 7) == 2


@pytest.mark.parametrize(("factor", "drift"), [(1, False), (3, True)])
def test_daily_forecasts_are_scored_for_a_week_and_weekdays_are_no_drift(shop, factor, drift):
    whole = businesses.grocer(20, date(2025, 8, 25), 91)
    load(shop.http, replace(whole, chain=replace(whole.chain, panel=whole.chain.panel.cut(77))))
    shop.train()
    for start in (77, 84):
        shop.http.post("/forecast", json={}).raise_for_status()
        week = whole.chain.sales(start, start + 7).with_columns(pl.col("quantity") * factor)
        shop.http.post("/sales", content=week.write_csv()).raise_for_status()
    report = shop.get("/monitoring")
    assert (len(report["periods"]), len(report["by_horizon"]), report["drift"]) == (14, 7, drift)
    assert shop.http.get("/app/monitoring", params={"wait": True}).is_success
