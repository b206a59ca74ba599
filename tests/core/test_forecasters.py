"""What every forecaster must do. A new entry in FORECASTERS is tested here with no change."""

from dataclasses import replace

import numpy as np
import pytest
from statsforecast.models import CrostonSBA

from app.core.calendar import Calendar
from app.core.forecasting.features.matrix import feature_matrix, grid
from app.core.forecasting.features.spec import FeatureSpec
from app.core.forecasting.models import FORECASTERS, LEARNERS
from app.core.history.constants import Constants
from app.core.model import Model, Recipe
from tests.core.cases import panel_of, train

LEVELS = np.array([0.1, 0.5, 0.9])
AWKWARD = [[0, 0, 0, 0], [0, 0, 3, 0], [4, 4, 5, 4], [2, 7], [np.nan] * 3, [3e6, 0, 2e6], [0.25, 0.5], [1, 0] * 52]


@pytest.fixture(params=FORECASTERS)
def model(request, trainer):
    return trainer.model(Recipe(request.param, "base_stock"))


def assert_sound(forecast):
    assert np.isfinite([forecast.mean, forecast.variance]).all()
    assert (forecast.mean >= 0).all()
    assert (np.diff(forecast.quantiles(LEVELS), prepend=0) >= 0).all()


@pytest.mark.parametrize("name", [*FORECASTERS, "auto"])
@pytest.mark.parametrize("calendar", [Calendar(), Calendar("month")])
@pytest.mark.parametrize("series", [AWKWARD, AWKWARD[:1], [[5]], [[]]], ids=["mixed", "zeros", "one", "none"])
def test_any_history_trains_and_a_fallback_is_named(name, calendar, series):
    panel = panel_of(*series, calendar=calendar)
    forecast = train(panel, name, "auto").forecast(panel, 20)
    assert_sound(forecast)
    assert forecast.flags["fallback_moving_average"].all() == (name in (*LEARNERS, "ensemble"))


def test_a_trained_model_takes_series_unlike_any_that_it_saw(model):
    assert_sound(model.forecast(panel_of(*AWKWARD), 60))


def test_forecasts_of_unseen_weeks_are_near_the_truth_and_honest_about_it(model, chain):
    forecast, actual = model.forecast(chain.panel.cut(117), 4), chain.demand[:, 117:121]
    assert not forecast.flags["fallback_moving_average"].any()
    assert forecast.mean.sum() == pytest.approx(actual.sum(), rel=0.25)
    assert 0.86 < (actual <= forecast.quantiles(LEVELS)[..., 2]).mean() < 0.98


def test_a_saved_model_forecasts_the_same(model, chain):
    before, after = model.forecast(chain.panel, 5), Model.load(model.save()).forecast(chain.panel, 5)
    assert np.array_equal([before.mean, before.variance], [after.mean, after.variance])


def test_a_series_is_forecast_the_same_alone_and_at_any_horizon(model, chain):
    block = model.forecaster.pool(chain.panel, 13)
    alone, together = model.forecaster.predict(block.take(slice(7, 8))), model.forecast(chain.panel, 13)
    assert alone.mean[0] == pytest.approx(together.mean[7], rel=1e-5)
    assert model.forecast(chain.panel, 2).mean == pytest.approx(together.mean[:, :2], rel=1e-5)


def test_the_numbering_of_groups_does_not_matter(model, chain):
    renumbered = replace(chain.panel, groups={name: codes.max() - codes for name, codes in chain.panel.groups.items()})
    assert model.forecast(renumbered, 2).mean == pytest.approx(model.forecast(chain.panel, 2).mean, rel=1e-5)


def test_croston_is_statsforecasts_on_clean_history():
    panel = panel_of([0, 0, 0, 0, 0, 3, 0, np.nan, 2, 0, 5, 0])
    expected = CrostonSBA().forecast(np.array([0, 3, 0, 2, 0, 5, 0.0]), 1)["mean"]
    assert train(panel, "croston_sba").forecast(panel, 1).mean[0] == pytest.approx(expected)


def test_a_stored_model_is_fed_by_its_own_constants_and_feature_names(trainer, chain, monkeypatch):
    model = trainer.model(Recipe("ensemble", "base_stock"))
    saved, before = model.save(), model.forecast(chain.panel, 5)
    edited = tuple(tuple(np.multiply(v, 0.9)) if isinstance(v, tuple) else 0.9 * v for v in Constants())
    monkeypatch.setattr(Constants.__new__, "__defaults__", edited)
    after = Model.load(saved).forecast(chain.panel, 5)
    assert Constants().floor != model.forecaster.design.constants.floor
    assert np.array_equal([before.mean, before.variance], [after.mean, after.variance])

    design = replace(model.forecaster.design, features=["size", "ahead"])
    block = replace(model.forecaster.pool(chain.panel, 2), design=design).take(slice(1))
    rows = feature_matrix(block, block.smooth(np.array([130])), *grid(1, 1, 2))
    assert rows.features[:, 1] == pytest.approx(np.log([1, 2]))
    with pytest.raises(ValueError, match="moon_phase"):
        FeatureSpec.from_json(design.to_json() | {"features": ["moon_phase"]})
