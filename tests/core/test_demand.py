from dataclasses import replace

import numpy as np
import pytest

from app.core.calendar import Calendar
from app.core.history.outliers import winsorised
from tests.core.cases import next_mean, panel_of, train


def test_weeks_with_nothing_to_sell_do_not_lower_the_forecast():
    assert next_mean(panel_of([10, 10, 0, 0, 10], stockouts=[(0, 2), (0, 3)])) == pytest.approx(10, abs=0.1)


def test_sales_capped_by_stock_are_lower_bounds():
    demand = np.random.default_rng(0).poisson(8, (60, 60))
    capped = replace(panel_of(*np.minimum(demand, 9)), stockout=demand >= 9)
    assert capped.sales.mean() < 7.4
    assert next_mean(capped).mean() == pytest.approx(8, abs=0.4)


def test_lost_sales_are_estimated_only_where_stock_ran_out():
    panel = panel_of([10] * 12 + [0, 4, 10], stockouts=[(0, 12), (0, 13)])
    assert train(panel).forecaster.lost_sales(panel)[0] == pytest.approx([0] * 12 + [10, 6, 0], abs=0.3)


def test_the_time_before_launch_is_not_demand():
    assert next_mean(panel_of([0] * 40 + [6] * 8)) == pytest.approx(6, abs=0.1)


@pytest.mark.parametrize("week", [0, 10, 19])
def test_an_outlier_is_ignored_and_flagged(week):
    panel = panel_of([80_995 if t == week else 10 for t in range(20)], [10] * 20)
    forecast = train(panel).forecast(panel, 1)
    assert forecast.mean[0] == pytest.approx(10, abs=0.5)
    assert forecast.flags["spike_ignored"].tolist() == [True, False]


def test_a_lasting_jump_is_followed():
    assert next_mean(panel_of([10] * 60 + [60] * 13)) > 35


def test_an_item_bought_now_and_then_by_the_case_is_forecast_as_all_or_nothing():
    rng = np.random.default_rng(0)
    panel = panel_of(*(rng.random((60, 80)) < 0.5) * rng.poisson(24, (60, 80)))
    low, high = np.median(train(panel).forecast(panel, 1).quantiles(np.array([0.3, 0.7]))[:, 0], axis=0)
    assert (low, high) == (0, pytest.approx(23, abs=3))


def test_goods_sold_by_measure_have_fractional_quantiles():
    panel = panel_of(np.random.default_rng(0).normal(0.3, 0.05, 40).round(3))
    low, high = train(panel).forecast(panel, 1).quantiles(np.array([0.1, 0.9]))[0, 0]
    assert 0.15 < low < 0.3 < high < 0.45


@pytest.mark.parametrize(("calendar", "year"), [(Calendar(), 52), (Calendar("month"), 12)])
def test_a_season_that_repeats_is_forecast_past_the_learned_horizon_too(calendar, year):
    rate = 20 * np.exp(np.cos(2 * np.pi * np.arange(4 * year) / year))
    panel = panel_of(*np.random.default_rng(0).poisson(rate[: 3 * year], (30, 3 * year)), calendar=calendar)
    mean = train(panel, horizon=3).forecast(panel, year).mean.mean(axis=0)
    assert mean == pytest.approx(rate[3 * year :], rel=0.2)


def test_a_pattern_that_does_not_repeat_earns_no_weight():
    rng = np.random.default_rng(0)
    panel = panel_of(*rng.poisson(20 * rng.lognormal(0, 0.3, 156), (30, 156)))
    assert np.log(train(panel).forecast(panel, 13).mean.mean(axis=0)).std() < 0.08


def test_a_planned_promotion_raises_its_own_period():
    rng = np.random.default_rng(0)
    promo = np.hstack([rng.random((40, 60)) < 0.15, np.tile([False, False, True], (40, 1))])
    panel = replace(panel_of(*rng.poisson(5 + 10 * promo[:, :60])), promo=promo.astype(np.float32))
    assert train(panel).forecast(panel, 3).mean.mean(axis=0) == pytest.approx([5, 5, 15], rel=0.12)


def test_prices_known_only_where_something_sold_are_not_used():
    rng = np.random.default_rng(0)
    panel = panel_of(*rng.poisson(0.7, (40, 60)))
    price = np.where(panel.sales > 0, rng.uniform(1, 2, panel.sales.shape), np.nan).astype(np.float32)
    assert next_mean(replace(panel, price=price)).tolist() == next_mean(panel).tolist()


def test_a_peak_that_comes_every_year_is_forecast_and_is_no_outlier():
    peaked = [200 if week % 52 == 3 else 1 for week in range(156)]
    panel = panel_of(peaked, *np.random.default_rng(0).poisson(2, (9, 156)))
    forecast = train(panel).forecast(panel, 6)

    assert forecast.mean[0] == pytest.approx([1, 1, 1, 200, 1, 1], rel=0.1)
    assert not forecast.flags["spike_ignored"].any() and np.array_equal(winsorised(panel), panel.sales)


@pytest.mark.parametrize("launches", [False, True])
def test_whether_a_first_sale_is_a_launch_is_learned_from_the_catalogue(launches):
    rng, week = np.random.default_rng(0), np.arange(149)
    late = rng.poisson(3, (30, 149)) * (week > rng.integers(20, 120, (30, 1)))
    rare = 3 * (rng.random((30, 149)) < 0.02)
    mean = next_mean(panel_of([0] * 148 + [3], *(late if launches else rare)))[0]
    assert mean > 2 if launches else mean < 0.2


@pytest.mark.parametrize("forecaster", ["moving_average", "auto"])
def test_lumpy_monthly_spare_parts_are_forecast_without_bias(forecaster):
    rng, shape = np.random.default_rng(0), (1500, 72)
    chance, size = rng.uniform(0.05, 0.25, (1500, 1)), rng.lognormal(1, 0.8, (1500, 1))
    sales = (rng.random(shape) < chance) * np.ceil(size * rng.lognormal(0, 1.3, shape))
    panel = panel_of(*sales, calendar=Calendar("month"))
    forecast = train(panel, forecaster, horizon=12).forecast(panel, 12)
    assert forecast.mean.mean() == pytest.approx(sales.mean(), rel=0.1)
