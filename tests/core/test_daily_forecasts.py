"""Forecasts by the day: weekdays, closed days and dates."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from app.core.calendar import Calendar
from app.core.events import Events
from app.core.forecasting.models import FORECASTERS
from app.core.forecasting.weekdays import weekday_patterns
from app.core.model import Model, Recipe
from app.core.training.trainer import Trainer
from tests.core.cases import events_of, panel_of, shops, train, weekly_terms
from tests.core.test_forecasters import AWKWARD, assert_sound
from tests.core.test_trainer import altered_from

DAY = Calendar("day")
WEEK = np.array([0.8, 0.7, 0.8, 0.9, 1.2, 1.9, 0.7])
MONDAY = date(2022, 1, 3)


def column(day):
    return (day - MONDAY).days


def usual(days, level=20.0):
    return np.tile(level * np.resize(WEEK, days), (30, 1))


@pytest.fixture(scope="module")
def trainer():
    return Trainer(shops(usual(56), DAY, MONDAY), weekly_terms(30), 28)


@pytest.fixture(scope="module")
def model(trainer):
    return trainer.model(Recipe("moving_average", "base_stock"))


@pytest.mark.parametrize("name", [name for name in FORECASTERS if name != "croston_sba"])
def test_eight_weeks_teach_the_weekdays(trainer, name):
    model, panel = trainer.model(Recipe(name, "base_stock")), shops(usual(59), DAY, MONDAY, seed=1)
    forecast = Model.load(model.save()).forecast(panel, 28)
    assert not forecast.flags["fallback_moving_average"].any()
    assert forecast.mean.mean(axis=0) == pytest.approx(usual(87)[0, 59:], rel=0.08)
    actual = shops(usual(87), DAY, MONDAY, seed=2).sales[:, 59:]
    assert 0.87 < (actual <= forecast.quantiles(np.array([0.9]))[..., 0]).mean() < 0.97


@pytest.mark.parametrize("series", [AWKWARD, [[0] * 9], [[5]], [[]]], ids=["mixed", "zeros", "one", "none"])
def test_any_daily_history_trains(series):
    panel = panel_of(*series, calendar=DAY)
    panel = replace(panel, events=events_of(panel, ("Fair", date(1971, 8, 24)), ("Fair", date(1971, 12, 10))))
    assert_sound(train(panel, "auto", horizon=28).forecast(panel, 400))


def test_a_slow_seller_has_its_groups_weekdays(model):
    mean = usual(140)
    mean[0] /= 100
    forecast = model.forecast(shops(mean, DAY, MONDAY), 7).mean[0]
    assert forecast / forecast.mean() == pytest.approx(WEEK, rel=0.15)


@pytest.mark.parametrize("flagged", [False, True])
def test_a_weekly_closing_day_has_no_demand_and_is_no_stockout(model, flagged):
    mean = usual(56)
    mean[:10, 6::7] = 0
    panel = shops(mean, DAY, MONDAY)
    panel = replace(panel, stockout=(mean == 0) & flagged, unflagged=np.full(mean.shape, not flagged))
    forecast = model.forecast(panel, 14)
    assert forecast.mean.reshape(3, 10, 14).mean(axis=1) == pytest.approx(mean[::10, :14], rel=0.12, abs=0)
    assert not forecast.quantiles(np.array([0.99]))[:10, 6].any()
    assert not model.forecaster.lost_sales(panel).any()


def test_a_location_that_opens_on_its_closing_day_is_forecast_to_again(model):
    mean = usual(84)
    mean[:10, 6:77:7] = 0
    assert model.forecast(shops(mean, DAY, MONDAY), 7).mean[:10, 6].mean() == pytest.approx(14, rel=0.3)


def test_a_shutdown_leaves_the_level_alone(model):
    mean = usual(91)
    mean[:10, 79:] = 0
    panel = replace(shops(mean, DAY, MONDAY), unflagged=np.ones(mean.shape, bool))
    forecast = model.forecast(panel, 7)
    assert forecast.mean[:10].mean(axis=0) == pytest.approx(mean[0, :7], rel=0.12)
    assert not forecast.flags["unexplained_zeros"].any()


def test_a_location_with_few_orders_is_not_closed_between_them(model):
    busy = np.random.default_rng(0).random(364) < 0.3
    forecast = model.forecast(shops(np.tile(20.0 * busy, (30, 1)), DAY, MONDAY), 7)
    assert forecast.mean.all()
    assert forecast.mean.mean() == pytest.approx(6, rel=0.4)


def test_a_location_closes_for_the_holidays_that_it_closed_for_and_for_a_new_one(model):
    days = [date(2022, 1, 26), date(2022, 2, 17), date(2022, 3, 30)]
    mean = usual(84)
    mean[:10, [column(day) for day in days[:2]]] = 0
    panel = shops(mean, DAY, MONDAY)
    panel = replace(panel, events=events_of(panel, *zip("ABC", days, strict=True), holiday=True))
    forecast = model.forecast(panel, 7)
    assert np.argwhere(forecast.mean == 0).tolist() == [[row, 2] for row in range(10)]
    assert forecast.events_between(0, 7)[[0, 10], 0].tolist() == [2, -1]


def test_an_event_that_once_fell_on_a_closed_holiday_does_not_close_a_location(model):
    mean, days = usual(84), [date(2022, 2, 17), date(2022, 2, 17), date(2022, 3, 30)]
    mean[:, column(days[0])] = 0
    panel = shops(mean, DAY, MONDAY)
    rows = pl.DataFrame({"name": ["Holiday", "Fair", "Fair"], "date": days, "holiday": [True, False, False]})
    panel = replace(panel, events=Events.from_rows(rows, pl.DataFrame({"location": panel.groups["location"]})))
    assert model.forecast(panel, 7).mean[:, 2].mean() == pytest.approx(16, rel=0.2)


def test_holidays_under_one_name_are_told_apart_by_their_dates(model):
    good_fridays = [date(2022, 4, 15), date(2023, 4, 7), date(2024, 3, 29)]
    others = [date(year, month, 4) for year in (2022, 2023, 2024) for month in (2, 7, 10)] + [date(2024, 4, 3)]
    mean = usual(column(date(2024, 3, 25)))
    mean[:, [column(day) for day in good_fridays[:2]]] = 0
    panel = shops(mean, DAY, MONDAY)
    panel = replace(panel, events=events_of(panel, *(("holiday", day) for day in good_fridays + others)))
    assert np.flatnonzero(model.forecast(panel, 14).mean[0] == 0).tolist() == [4]


def test_a_holiday_closes_a_location_during_an_event_that_does_not(model):
    mean, holidays = usual(84), [("Holiday", date(2022, 2, 17)), ("Holiday", date(2022, 3, 30))]
    mean[:, column(holidays[0][1])] = 0
    panel, sale = shops(mean, DAY, MONDAY), [("Sale", date(2022, month, 30)) for month in (1, 3)]
    forecast = model.forecast(replace(panel, events=events_of(panel, *holidays, *sale)), 7)
    assert np.flatnonzero(forecast.mean[0] == 0).tolist() == [2]


def test_dates_come_back_with_no_event_sent():
    mean = usual(column(date(2024, 12, 16)))
    for year in (2022, 2023):
        mean[:, column(date(year, 12, 23))] *= 2
        mean[:, column(date(year, 12, 25))] = 0
    panel = shops(mean, DAY, MONDAY)
    forecast = train(panel, horizon=28).forecast(panel, 14).mean.mean(axis=0) / mean[0, :14]
    assert forecast == pytest.approx([1] * 7 + [2, 1, 0, 1, 1, 1, 1], rel=0.15, abs=0)


def test_a_yearly_peak_keeps_its_date(model):
    mean = usual(column(date(2024, 2, 12)), level=2)
    mean[0, [column(date(year, 2, 14)) for year in (2022, 2023)]] = 500
    assert np.flatnonzero(model.forecast(shops(mean, DAY, MONDAY), 7).mean[0] > 100).tolist() == [2]


def test_zeros_on_either_side_of_a_closing_day_are_one_stockout(model):
    mean = usual(84)
    mean[:10, 6::7] = mean[0, 67:72] = 0
    panel = replace(shops(mean, DAY, MONDAY), unflagged=np.ones(mean.shape, bool))
    assert np.flatnonzero(model.forecaster.lost_sales(panel)[0]).tolist() == [67, 68, 70, 71]


def test_a_series_is_forecast_the_same_alone_at_any_horizon_and_with_a_short_memory(model):
    panel = shops(usual(500), DAY, MONDAY)
    panel = replace(panel, events=events_of(panel, ("Fair", date(2022, 5, 20)), ("Fair", date(2023, 5, 19))))
    forecaster, together = model.forecaster, model.forecast(panel, 60).mean
    assert forecaster.predict(forecaster.pool(panel, 9).take(slice(7, 8))).mean[0] == pytest.approx(
        together[7, :9], 1e-4
    )
    design = replace(forecaster.design, constants=forecaster.design.constants._replace(memory=np.inf))
    assert replace(forecaster, design=design).forecast(panel, 60).mean == pytest.approx(together, rel=0.02)


def test_no_held_out_forecast_depends_on_its_own_day_or_a_later_one():
    mean = usual(120)
    mean[:10, 6::7] = 0
    panel = shops(mean, DAY, MONDAY)
    panel = replace(panel, events=events_of(panel, *(("Fair", date(2022, month, 14)) for month in (2, 3, 4))))
    first, second = (Trainer(each, weekly_terms(30), 28).folds for each in (panel, altered_from(panel, 100)))
    rows, origins = first.matrix.origin <= 100, first.origins <= 100
    assert np.array_equal(first.matrix.features[rows], second.matrix.features[rows])
    assert np.array_equal(first.factor[origins, :, :28], second.factor[origins, :, :28])
    assert np.array_equal(first.closed[origins], second.closed[origins])
    assert not np.array_equal(first.matrix.base, second.matrix.base)


def test_weekday_patterns_are_shared_until_a_series_shows_its_own():
    mean = usual(182)
    mean[0] /= 100
    mean[1] = 20
    panel = shops(mean, DAY, MONDAY)
    by_week, days = panel.sales.reshape(30, 26, 7), np.full((30, 7), 26.0)
    by_week[2] = days[2] = 0
    patterns = weekday_patterns(by_week.sum(axis=1), (by_week**2).sum(axis=1), days, panel.groups)
    assert patterns[:4] == pytest.approx(np.array([WEEK, np.ones(7), np.ones(7), WEEK]), rel=0.2)
