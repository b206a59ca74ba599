"""Orders and forecasts for a shop that sends daily sales, on a calendar of weeks or of days."""

from datetime import date, timedelta

import holidays
import numpy as np
import polars as pl
import pytest

from tests.orders.conftest import TODAY, Shop, day, item, ok

WEEKDAYS = np.array([0.6, 0.6, 0.7, 0.8, 1.3, 3.0, 0])  # closed on Sundays
BLACK_FRIDAYS = [date(2021, 11, 26), date(2022, 11, 25), date(2023, 11, 24), date(2024, 11, 29)]


@pytest.fixture
def store(admin, run_jobs):
    return Shop(admin, run_jobs)


def configure(store, **settings):
    ok(store.http.patch("/settings", json=settings))


def sell(store, sales, until=TODAY, **params):
    """(n, days) sales of the SKUs "0", "1" and so on, which end the day before `until`."""
    skus, days = np.indices(np.shape(sales)).reshape(2, -1)
    dates = np.datetime64(until) + days - np.shape(sales)[1]
    rows = pl.DataFrame({"sku": skus, "date": dates, "quantity": np.ravel(sales)})
    ok(store.http.post("/sales", content=rows.write_csv(), params={"grain": "day"} | params))


def stockouts(store):
    return [row["period"] for row in ok(store.http.get("/sales/periods?sku=0"))["items"] if row["stockout"]]


@pytest.mark.parametrize("period", ["week", "day"])
def test_a_shop_with_daily_deliveries_is_served_on_saturdays_too(store, period):
    rng, skus = np.random.default_rng(0), list(map(str, range(20)))
    configure(store, period=period, service_level=0.95, lead_time_days=0)
    sell(store, rng.poisson(20 * np.tile(WEEKDAYS, (len(skus), 12))))
    store.train()
    for weekday in (1, 5):
        lines = store.order(*(item(sku, order_every_days=1) for sku in skus), order_date=day(weekday))["lines"]
        stock = np.array([line["quantity"] for line in lines])
        demand = rng.poisson(20 * WEEKDAYS[weekday], (500, len(skus)))
        assert 0.9 <= (demand <= stock).mean() <= 0.995
        assert np.minimum(demand, stock).sum() / demand.sum() > 0.98


def test_part_of_a_week_follows_the_weekdays_in_overrides_and_launches(store):
    sell(store, 100 * np.tile(WEEKDAYS, (1, 12)))
    store.train()
    store.override("0", kind="forecast", start=day(4), end=day(5), factor=2)
    assert store.forecast("0")["mean"][:2] == pytest.approx([1130, 700], rel=0.02)
    store.describe({"sku": "0", "discontinue_date": day(12)})
    assert store.forecast("0")["mean"][1] == pytest.approx(400, rel=0.02)


@pytest.mark.parametrize("period", ["week", "day"])
def test_black_friday_is_forecast_where_it_falls_as_soon_as_its_date_is_sent(store, period):
    first, until = date(2021, 9, 6), date(2024, 11, 18)
    means = np.full((12, (until - first).days), 10.0)
    means[:, [(friday - first).days for friday in BLACK_FRIDAYS[:-1]]] = 250
    configure(store, period=period)
    sell(store, np.random.default_rng(0).poisson(means), until)
    ok(
        store.http.post(
            "/events", json={"rows": [{"name": "Black Friday", "date": str(each)} for each in BLACK_FRIDAYS[:-1]]}
        )
    )
    store.train()
    ok(store.http.post("/events", json={"rows": [{"name": "Black Friday", "date": str(BLACK_FRIDAYS[-1])}]}))
    lines = ok(store.http.post("/forecast", json={"horizon": 2 if period == "week" else 14}))["lines"]
    mean = np.mean([line["mean"] for line in lines], axis=0)
    assert mean.reshape(2, -1).sum(axis=1) == pytest.approx([70, 310], rel=0.2)
    assert period == "week" or mean.argmax() == 11


def test_a_shop_that_sends_no_rows_when_it_is_closed_is_forecast_to_close_at_easter(store):
    configure(store, period="day", country="DE")
    closed = holidays.country_holidays("DE")
    dates = [each for ago in range(1, 420) if (each := TODAY - timedelta(ago)).weekday() < 6 and each not in closed]
    rows = pl.DataFrame({"date": dates}).join(pl.DataFrame({"sku": list("ABCDEF")}), how="cross")
    rows = rows.with_columns(quantity=np.random.default_rng(0).poisson(20, len(rows)))
    assert ok(store.http.post("/sales", content=rows.write_csv()))["gaps"] == []
    store.train()
    from_sunday = store.forecast(horizon=10)["mean"]
    assert from_sunday == pytest.approx([0, 20, 20, 20, 20, 0, 20, 0, 0, 20], abs=4)


@pytest.fixture
def grocer(store):
    configure(store, period="day", lead_time_days=0)
    sell(store, np.random.default_rng(0).poisson(20, (2, 56)))
    store.train()
    return store


@pytest.mark.parametrize(("left", "ran_out"), [(0, True), (3, False)])
def test_a_shelf_that_expiry_emptied_is_no_stockout_and_one_that_sold_out_is(grocer, left, ran_out):
    delivered = grocer.line("0", shelf_life_days=1)["quantity"]
    sell(grocer, [[delivered - left], [20]], TODAY + timedelta(1))
    grocer.order(item("0", shelf_life_days=1), order_date=day(1))
    assert stockouts(grocer) == [day(0)] * ran_out


def test_a_line_whose_customers_wait_shows_no_stockout(grocer):
    grocer.line("0", on_hand=-4, unmet_demand="backorder")
    assert stockouts(grocer) == []
    grocer.line("0")
    assert stockouts(grocer) == [day(-1)]


def test_a_holiday_break_does_not_stop_orders_and_a_dead_feed_does(grocer):
    assert grocer.order(item("0"), order_date=day(10))["lines"][0]["quantity"] > 0
    refusal = grocer.ask(item("0"), order_date=day(15))
    assert (refusal.status_code, "14 days" in refusal.json()["detail"]) == (409, True)


def test_days_are_forecast_a_year_ahead(grocer):
    assert len(grocer.forecast("0", horizon=366)["mean"]) == 366


def test_a_centre_with_no_sales_has_no_demand_of_its_own_and_lacks_nothing(grocer):
    shops = {"location": "default", "sku": "0", "source": "DC"}
    grocer.describe(
        {"sku": "0", "aisle": "1"}, {"sku": "1", "aisle": "1"}, shops, {"location": "DC", "sku": "0", "pack_size": 6}
    )
    (line,) = ok(grocer.http.get("/forecast?location=DC&sku=0&horizon=2"))["lines"]
    assert (line["mean"], line["flags"]) == ([0, 0], [])
    assert ok(grocer.http.get("/sales/check"))["counts"]["no_history"] == 0
