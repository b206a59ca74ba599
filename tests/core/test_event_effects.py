"""Events and public holidays, at every period length."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from app.core.calendar import Calendar
from app.core.events import Events
from app.core.history.outliers import winsorised
from tests.core.cases import events_of, shops, train

START = date(2022, 1, 3)
FEASTS = [date(2022, 4, 15), date(2023, 4, 7), date(2024, 3, 29)]


def columns(calendar, days):
    return [int(calendar.number(day) - calendar.number(START)) for day in days]


def with_feasts(calendar, rows=slice(None), lift=4, level=20.0):
    """Until the last feast is two periods ahead."""
    *past, coming = columns(calendar, FEASTS)
    mean = np.full((30, coming - 2), level)
    mean[rows, past] *= lift
    panel = shops(mean, calendar, START)
    return replace(panel, events=events_of(panel, *(("Feast", day) for day in FEASTS)))


@pytest.fixture(scope="module")
def models():
    """Trained before any event was sent, so that the seasons have earned a weight."""
    return {p: train(replace(with_feasts(Calendar(p)), events=None), horizon=12) for p in ("day", "week", "month")}


@pytest.mark.parametrize("period", ["day", "week", "month"])
def test_a_moving_date_lands_where_it_falls_and_not_on_last_years_too(models, period):
    horizon = {"day": 21, "week": 8, "month": 4}[period]
    forecast = models[period].forecast(with_feasts(Calendar(period)), horizon)
    assert forecast.mean.mean(axis=0) == pytest.approx([20, 20, 80] + [20] * (horizon - 3), rel=0.15)
    assert forecast.event_names == ("Feast",)
    assert (forecast.events_between(2, 3)[:, 0] == 0).all()
    assert (forecast.events_between(3, 9) == -1).all()


@pytest.mark.parametrize("rows", [slice(0, 10), slice(0, None, 10), slice(0, 1)], ids=["location", "sku", "series"])
def test_an_event_moves_only_the_series_that_it_moved_before(models, rows):
    forecast, moved = models["week"].forecast(with_feasts(Calendar(), rows, level=50), 4), np.zeros(30, bool)
    moved[rows] = True
    assert forecast.mean[moved].mean(axis=0) == pytest.approx([50, 50, 200, 50], rel=0.25)
    assert forecast.mean[~moved].mean(axis=0) == pytest.approx([50] * 4, rel=0.1)


def test_a_modest_event_moves_with_its_date_too(models):
    forecast = models["week"].forecast(with_feasts(Calendar(), lift=1.25, level=100.0), 6)
    assert forecast.mean.mean(axis=0) == pytest.approx([100, 100, 125, 100, 100, 100], rel=0.05)


def test_a_new_series_takes_its_groups_effect(models):
    panel = with_feasts(Calendar())
    panel.sales[0, :-20] = np.nan
    assert models["week"].forecast(panel, 3).mean[0] == pytest.approx([20, 20, 80], rel=0.2)


def test_the_days_before_and_after_are_learned_and_leave_the_level_alone(models):
    calendar, mean = Calendar("day"), np.full((30, 70), 20.0)
    for day in (30, 65):
        mean[:, day - 1 : day + 2] *= [2, 3, 0.5]
    panel = shops(mean, calendar, START)
    panel = replace(panel, events=events_of(panel, *(("Fair", START + timedelta(day)) for day in (30, 65, 74))))
    assert models["day"].forecast(panel, 7).mean.mean(axis=0) == pytest.approx([20, 20, 20, 40, 60, 10, 20], rel=0.15)


@pytest.mark.parametrize(("holiday", "lift"), [(False, 1), (True, 0.5)])
def test_a_new_event_has_no_effect_and_a_new_holiday_that_of_the_others(models, holiday, lift):
    days, mean = range(10, 220, 19), np.full((30, 215), 20.0)
    mean[:, days[:-1]] *= 0.5
    panel = shops(mean, Calendar("day"), START)
    rows = [(f"Day {day}", START + timedelta(day)) for day in days]
    forecast = models["day"].forecast(replace(panel, events=events_of(panel, *rows, holiday=holiday)), 5)
    assert forecast.mean.mean(axis=0) == pytest.approx([20, 20, 20, 20, 20 * lift], rel=0.15)


def test_an_event_at_one_location_is_learned_there(models):
    panel = with_feasts(Calendar(), slice(10, 20))
    rows = pl.DataFrame({"name": "Feast", "date": FEASTS, "location": 1})
    forecast = models["week"].forecast(replace(panel, events=Events.from_rows(rows, pl.DataFrame(panel.groups))), 4)
    assert forecast.mean[10:20].mean(axis=0) == pytest.approx([20, 20, 80, 20], rel=0.15)
    assert forecast.mean[:10].mean(axis=0) == pytest.approx([20] * 4, rel=0.1)
    assert (forecast.events_between(0, 4)[:, 0] == 0).tolist() == [False] * 10 + [True] * 10 + [False] * 10


def test_an_offer_during_an_event_is_not_counted_twice():
    panel = with_feasts(Calendar(), lift=2)
    promo = (np.random.default_rng(0).random((30, panel.periods + 3)) < 0.1).astype(np.float32)
    promo[:, -3:], promo[:, columns(panel.calendar, FEASTS)] = 0, 1
    panel = replace(panel, sales=panel.sales * (1 + promo[:, :-3]), promo=promo)
    assert train(panel).forecast(panel, 3).mean.mean(axis=0) == pytest.approx([20, 20, 80], rel=0.15)


def test_a_sale_during_an_event_is_no_outlier():
    panel = with_feasts(Calendar(), lift=1)
    panel.sales[0, columns(panel.calendar, FEASTS)[0]] = panel.sales[1, 3] = 5000
    assert np.argwhere(winsorised(panel) != panel.sales).tolist() == [[1, 3]]


def test_a_row_applies_to_the_series_that_match_all_that_it_names():
    series = pl.DataFrame({"location": ["a", "a", "b"], "colour": ["red", None, "red"]})
    rows = pl.DataFrame(
        {"name": [*"WXYZ"], "location": [None, "a", "a", None], "colour": [None, None, "red", None]}
        | {"size": [None, None, None, "big"], "date": [START + timedelta(day) for day in (0, 2, 3, 4)]}
        | {"end": [START + timedelta(1), None, None, None]}
    )
    calendar = Calendar("day")
    held = Events.from_rows(rows, series).held(np.ones(4, bool), calendar, int(calendar.number(START)), 5)
    assert held.tolist() == [[1, 1, 1, 1, 0], [1, 1, 1, 0, 0], [1, 1, 0, 0, 0]]
