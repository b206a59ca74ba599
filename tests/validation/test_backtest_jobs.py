import pytest

from app.services.models import backtests

QUICK = {"forecasters": ["moving_average"], "policies": ["base_stock"]}


def test_a_backtest_is_a_job_whose_report_has_its_id(shop):
    job = shop.http.post("/backtests", json=QUICK | {"windows": 2, "periods": 4}).json()
    early = shop.http.get(f"/backtests/{job['id']}")
    assert early.status_code == 409 and "queued" in early.json()["detail"]
    shop.run_jobs()
    report = shop.get(f"/backtests/{job['id']}")
    assert [window["first"] for window in report["windows"]] == ["2024-04-22", "2024-05-20"]
    assert [each["scenario"] for each in report["accuracy"]] == ["smoke", "semi_strict", "strict", "rolling"]
    assert shop.get("/backtests")["items"][0]["summary"] == report["summary"]
    assert shop.get("/models")["total"] == 0


def test_a_series_chart_has_the_sales_and_each_forecast_with_its_band(shop):
    backtest = shop.finish("/backtests", QUICK | {"scenarios": ["strict"]})["backtest"]
    chart = shop.get(f"/backtests/{backtest}/series", sku="2")
    assert len(chart["periods"]) == len(chart["sales"]) == 24
    line = next(line for line in chart["lines"] if line["scenario"] == "semi_strict")
    assert line["periods"] == chart["periods"][-16:] and line["seen"] == [True] * 8 + [False] * 8
    assert all(low < mean < high for low, mean, high in zip(line["low"], line["mean"], line["high"], strict=True))
    assert shop.http.get(f"/backtests/{backtest}/series", params={"sku": "absent"}).status_code == 404


def test_old_backtests_keep_their_reports_and_lose_their_charts(shop, monkeypatch):
    monkeypatch.setattr(backtests, "_KEEP_CHARTS", 1)
    old, new = (shop.finish("/backtests", QUICK)["backtest"] for _ in range(2))
    assert shop.get(f"/backtests/{old}")["costs"] == shop.get(f"/backtests/{new}")["costs"]
    assert [shop.http.get(f"/backtests/{each}/series?sku=0").status_code for each in (old, new)] == [404, 200]


def test_items_lots_change_the_replayed_cost(shop):
    def holding_cost():
        return shop.get(f"/backtests/{shop.finish('/backtests', QUICK)['backtest']}")["costs"]["plain_rule"][
            "holding_cost"
        ]

    loose = holding_cost()
    shop.http.post("/items", json={"rows": [{"sku": str(row), "pack_size": 100} for row in range(6)]})
    assert holding_cost() > 2 * loose


def test_a_service_level_prices_lost_sales_at_the_cost_that_it_implies(shop):
    def shortage_cost():
        """For the same share of demand lost: the rule orders more under a service level."""
        rule = shop.get(f"/backtests/{shop.finish('/backtests', QUICK)['backtest']}")["costs"]["plain_rule"]
        return rule["shortage_cost"] / (1 - rule["fill_rate"])

    shop.sell([[60]] * 6)
    at_one_a_unit = shortage_cost()
    shop.http.post("/items", json={"rows": [{"sku": str(row), "service_level": 0.99} for row in range(6)]})
    assert at_one_a_unit and shortage_cost() == pytest.approx(at_one_a_unit * 0.2 * 99, rel=1e-5)


@pytest.mark.parametrize("weeks", [3, 7, 12])
def test_the_defaults_shrink_to_fit_a_short_history(empty_shop, weeks):
    empty_shop.sell_about(4, weeks, series=2)
    report = empty_shop.get(f"/backtests/{empty_shop.finish('/backtests', QUICK)['backtest']}")
    assert report["windows"][0]["trained_periods"] >= weeks / 2 and report["accuracy"][-1]["overall"]["points"]


def test_windows_that_do_not_fit_the_history_are_refused_at_once(shop):
    reply = shop.http.post("/backtests", json={"windows": 6, "periods": 8})
    assert (reply.status_code, reply.json()["field"]) == (422, "windows") and "there are 24" in reply.json()["detail"]


def test_with_no_history_the_reply_says_to_upload_sales(admin):
    reply = admin.post("/backtests")
    assert reply.status_code == 409 and "POST /sales" in reply.json()["remedy"]
