from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from app.services.forecasts import monitoring
from app.services.models import schedule


def serve(shop, **body):
    return shop.http.post("/forecast", json={"horizon": 4} | body).raise_for_status().json()


def test_a_served_forecast_is_scored_once_its_sales_arrive(shop):
    model = shop.train()["model"]
    served = np.array([line["mean"][0] for line in serve(shop)["lines"]])
    assert shop.get("/monitoring")["periods"] == []
    sold = np.array([8, 12, 10, 9, 11, 10])
    shop.sell(sold[:, None])
    report = shop.get("/monitoring")
    (week,) = report["periods"]
    assert (week["period"], week["model"], week["demand"], report["drift"]) == ("2024-06-17", model, 60, False)
    assert week["wape"] == pytest.approx(np.abs(served - sold).sum() / 60, abs=1e-3)


def test_a_shift_in_demand_is_flagged_with_the_series_behind_it(shop):
    shop.train()
    serve(shop, horizon=1)
    serve(shop)
    shop.sell([[10] * 4] * 4 + [[40] * 4, [60] * 4])
    report = shop.get("/monitoring")
    assert len(report["periods"]) == 4 and report["drift"] and "well above the forecast" in report["signs"][0]
    assert [suspect["sku"] for suspect in report["suspicious"]] == ["5", "4"]


def test_each_period_is_scored_against_the_last_forecast_served_for_it(shop):
    first = shop.train()["model"]
    serve(shop)
    shop.sell_about(10, 3)
    second = shop.train(promote="always")["model"]
    serve(shop)
    shop.sell_about(10, 2)
    report = shop.get("/monitoring")
    assert [week["model"] for week in report["periods"]] == [first] * 3 + [second] * 2
    assert (report["earlier"]["points"], report["recent"]["points"]) == (6, 24)
    assert {ahead: each["points"] for ahead, each in report["by_horizon"].items()} == {"1": 12, "2": 12, "3": 6, "4": 6}


def test_a_challengers_forecasts_and_backdated_ones_are_not_scored(shop):
    shop.train()
    serve(shop, model=shop.train(promote="never")["model"])
    backdated = {"order_date": "2024-06-03", "items": [{"sku": "0", "on_hand": 1, "in_transit": []}]}
    shop.http.post("/orders", json=backdated).raise_for_status()
    shop.sell_about(10, 1)
    assert shop.get("/monitoring")["periods"] == []


def test_what_is_kept_is_bounded(shop, monkeypatch):
    monkeypatch.setattr(monitoring, "MAX_SERIES", 2)
    monkeypatch.setattr("app.store.served.KEPT", 2)
    shop.train()
    for _ in range(3):
        serve(shop)
        shop.sell_about(10, 1)
    assert [week["series"] for week in shop.get("/monitoring")["periods"]] == [2, 2]


def test_a_schedule_runs_in_the_business_time_zone(shop):
    shop.http.patch("/settings", json={"timezone": "Asia/Tokyo"}).raise_for_status()
    next_run = shop.http.put("/schedule", json={"cron": "0 3 * * mon"}).json()["next_run"]
    assert datetime.fromisoformat(next_run).astimezone(UTC).strftime("%a %H:%M") == "Sun 18:00"
    assert shop.http.delete("/schedule").status_code == 204 and shop.http.get("/schedule").status_code == 404


def test_missed_runs_are_made_up_once_and_never_pile_up(shop, engine):
    train = {"forecaster": "moving_average", "policy": "base_stock"}
    due = datetime.fromisoformat(
        shop.http.put("/schedule", json={"cron": "0 3 * * *", "train": train}).json()["next_run"]
    )

    def jobs_after(**wait):
        with engine.begin() as db:
            schedule.tick(db, due + timedelta(**wait))
        return shop.get("/jobs")["total"]

    assert [jobs_after(minutes=-1), jobs_after(days=5), jobs_after(days=6)] == [0, 1, 1]
    shop.run_jobs()
    assert jobs_after(days=6) == 2
    shop.run_jobs()
    assert jobs_after(days=6, hours=23) == 2
    assert shop.get("/models/history")["items"][0]["asked_by"] == "the schedule set by admin"


@pytest.mark.parametrize("cron", ["weekly", "* * * * * *", "61 * * * *", "0 0 30 2 *", "0 0 1 * mon#5"])
def test_a_cron_that_names_no_time_is_refused(admin, cron):
    reply = admin.put("/schedule", json={"cron": cron})
    assert (reply.status_code, reply.json()["field"]) == (422, "cron")
