"""What /forecast serves."""

import csv
import io
import math
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from app.core.forecasting.forecaster import Forecaster
from app.core.forecasting.models import FORECASTERS
from tests.orders.conftest import day, item, ok


def test_without_items_every_series_is_forecast_from_the_period_after_the_history(shop):
    reply = ok(shop.http.post("/forecast", json={"horizon": 2, "quantiles": [0.9, 0.5]}))
    assert reply["periods"] == [day(0), day(7)]
    assert [(line["location"], line["sku"]) for line in reply["lines"]] == [("default", "A"), ("default", "B")]
    assert reply["lines"][0]["mean"] == pytest.approx([5, 5], abs=0.2)
    assert reply["lines"][0]["quantiles"]["0.5"] == [5, 5]
    assert min(reply["lines"][0]["quantiles"]["0.9"]) > 5
    assert len(ok(shop.http.post("/forecast"))["periods"]) == 13
    assert shop.forecast(quantiles=[])["quantiles"] == {}


def test_get_and_csv_give_the_same_forecast(shop, viewer):
    posted = shop.forecast("B", horizon=2, quantiles=[0.5, 0.9])
    for levels in ([0.5, 0.9], "0.5,0.9"):
        assert ok(viewer.get("/forecast", params={"sku": "B", "horizon": 2, "quantiles": levels}))["lines"] == [posted]
    page = ok(viewer.get("/forecast", params={"location": "default", "limit": 1, "offset": 1}))
    assert (page["total"], [line["sku"] for line in page["lines"]]) == (2, ["B"])
    assert ok(viewer.get("/forecast", params={"offset": 2}))["lines"] == []
    text = viewer.get("/forecast", params={"horizon": 2}, headers={"Accept": "text/csv"}).text
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [(row["sku"], row["period"]) for row in rows] == [(sku, day(n)) for sku in "AB" for n in (0, 7)]
    assert [float(row["q0.9"]) for row in rows[2:]] == posted["quantiles"]["0.9"]


def test_bad_options_are_refused_by_name(shop):
    for body in ({"quantiles": [-0.05]}, {"quantiles": [95]}, {"horizon": 0}, {"horizon": 9999}, {"horizn": 2}):
        reply = shop.http.post("/forecast", json=body)
        assert reply.status_code == 422
        assert reply.json()["field"].startswith(next(iter(body)))


def test_with_no_champion_the_reply_says_to_train(empty_shop):
    empty_shop.sell({"A": [5] * 4})
    for reply in (empty_shop.http.post("/forecast", json={}), empty_shop.ask(item())):
        assert reply.status_code == 409
        assert "/train" in reply.json()["remedy"]


def test_a_named_model_serves_in_place_of_the_champion_and_flags_what_is_past_its_horizon(shop):
    short = shop.train(horizon=2, promote="never")
    assert ok(shop.http.post("/forecast", json={"model": short}))["model"] == short != shop.order(item())["model"]
    assert shop.forecast(model=short, horizon=2)["flags"] == []
    far = shop.forecast(model=short, horizon=30)
    assert (far["flags"], far["mean"][-1]) == (["beyond_horizon"], pytest.approx(5, abs=0.3))
    assert "beyond_horizon" in shop.order(item(), model=short)["lines"][0]["flags"]
    assert shop.ask(item(), model=99).status_code == 404


def test_new_sales_and_new_series_are_used_with_no_retraining(shop):
    before = shop.forecast()["mean"][0]
    shop.sell({"A": [15, 15], "B": [20, 20], "C": [8, 8]}, until=2)
    assert shop.forecast()["mean"][0] > before + 1
    newcomer = shop.forecast("C")
    assert (newcomer["mean"][0], newcomer["flags"]) == (pytest.approx(8, abs=1), ["short_history"])


def test_every_forecaster_serves_the_smallest_histories_and_names_its_fallback(empty_shop):
    empty_shop.sell({"none": [0, 0, 0, 0], "once": [0, 0, 3, 0], "steady": [4, 4, 5, 4], "young": [2, 2]})
    for forecaster in FORECASTERS:
        empty_shop.train(forecaster=forecaster)
        lines = ok(empty_shop.http.post("/forecast"))["lines"]
        for line in lines:
            low, middle, high = np.array(list(line["quantiles"].values()))
            assert min(line["mean"]) >= 0
            assert ((low >= 0) & (low <= middle) & (middle <= high)).all()
        assert "short_history" in lines[-1]["flags"]
        learns = forecaster not in ("moving_average", "croston_sba")
        assert ("fallback_moving_average" in empty_shop.line("steady")["flags"]) == learns


def test_gaps_are_zeros_and_every_forecast_starts_together(empty_shop):
    rows = [{"sku": "A", "date": when, "quantity": 4} for when in ("2026-03-02", "2026-03-23")]
    rows.append({"sku": "OLD", "date": day(-7 * 21), "quantity": 4})
    ok(empty_shop.http.post("/sales?grain=period", json={"rows": rows}))
    empty_shop.train()
    reply = ok(empty_shop.http.post("/forecast", json={"horizon": 1}))
    assert reply["periods"] == ["2026-03-30"]
    assert [line["mean"][0] for line in reply["lines"]] == [pytest.approx(2, abs=0.5), pytest.approx(0, abs=0.2)]


def test_weeks_out_of_stock_do_not_lower_the_forecast_and_their_lost_sales_are_reported(empty_shop):
    weeks = enumerate([10, 10, 0, 0, 10])
    rows = [{"sku": "A", "date": day(7 * (n - 5)), "quantity": sold, "in_stock": sold > 0} for n, sold in weeks]
    ok(empty_shop.http.post("/sales?grain=period", json={"rows": rows}))
    empty_shop.train()
    assert empty_shop.forecast()["mean"][0] == pytest.approx(10, abs=0.5)
    lost = ok(empty_shop.http.get("/lost-sales"))
    assert [(row["period"], row["sales"], row["inferred"]) for row in lost["items"]] == [
        (day(n), 0, False) for n in (-14, -21)
    ]
    assert lost["lost_sales"] == pytest.approx(20, abs=1)
    assert ok(empty_shop.http.get("/lost-sales", params={"since": day(-14)}))["total"] == 1
    assert ok(empty_shop.http.get("/lost-sales", params={"sku": "other"}))["total"] == 0


def test_a_new_item_borrows_from_its_predecessor_or_its_narrowest_category(shop):
    shop.describe(
        {"sku": "A", "family": "tools", "line": "saws"},
        {"sku": "B", "family": "tools", "line": "drills"},
        {"sku": "SAW", "family": "tools", "line": "saws"},
        {"sku": "TOOL", "family": "tools", "line": "axes"},
        {"sku": "HEIR", "replaces": "B"},
    )
    skus = ["SAW", "A", "TOOL", "HEIR", "TYPO"]
    lines = ok(shop.http.post("/forecast", json={"items": [{"sku": sku} for sku in skus]}))["lines"]
    assert [line["mean"][0] for line in lines] == pytest.approx([5, 5, 12.5, 20, 0], abs=0.3)
    flags = [["no_history"], [], ["no_history"], ["inherited_history"], ["no_history", "nothing_to_borrow"]]
    assert [line["flags"] for line in lines] == flags
    assert lines[2]["quantiles"]["0.9"][0] > 20
    assert shop.forecast(items=[{"location": "new shop", "sku": "B"}])["mean"][0] == pytest.approx(20, abs=0.5)


def test_there_is_no_demand_before_the_launch_or_after_the_end(shop):
    shop.describe({"sku": "A", "launch_date": day(7), "discontinue_date": day(17)})
    line = shop.forecast()
    assert line["mean"] == pytest.approx([0, 5, 5 * 3 / 7, 0], abs=0.1)
    assert line["flags"] == ["discontinued", "not_launched"]


def test_a_forecast_does_not_depend_on_the_longest_that_was_asked_for(empty_shop):
    seasonal = [round(50 + 40 * math.sin(week * 2 * math.pi / 52)) for week in range(120)]
    empty_shop.sell(dict.fromkeys("ABC", seasonal)).train(horizon=4)
    before = empty_shop.forecast()
    empty_shop.forecast(horizon=40)
    assert empty_shop.forecast() == before


def test_a_forecast_is_computed_once_however_many_ask(shop, monkeypatch):
    horizons, original = [], Forecaster.pool

    def slowly(forecaster, panel, horizon, *others):
        horizons.append(horizon)
        time.sleep(0.1)
        return original(forecaster, panel, horizon, *others)

    monkeypatch.setattr(Forecaster, "pool", slowly)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda sku: shop.forecast(sku, horizon=6), "ABAB"))
    shop.order(item(on_hand=3))
    shop.forecast(horizon=13)
    assert horizons == [13]
