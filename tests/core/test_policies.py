"""What every policy must do. A new entry in POLICIES is tested here with no change."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.forecasting.forecast import Forecast
from app.core.inventory.projection import project
from app.core.inventory.state import Stock
from app.core.model import Model, Recipe
from app.core.planning.policies import POLICIES
from tests.core.cases import forecast_of, weekly_terms

LINES = 40
seeded = settings(max_examples=15, derandomize=True, deadline=None)


@pytest.fixture(scope="module", params=[*POLICIES, "auto"])
def model(request, trainer):
    return trainer.model(Recipe("moving_average", request.param))


def lines(seed):
    """Slow and fast movers, with lead times and costs inside and outside the neural policy's range."""
    rng = np.random.default_rng(seed)
    size = rng.lognormal(1, 2, (LINES, 1))
    mean = size * rng.lognormal(0, 0.4, (LINES, 16))
    forecast = Forecast(0, mean, mean + rng.uniform(0, 1, (LINES, 1)) * mean**2, np.ones(LINES), 0.2)
    stock = Stock.with_pipeline(rng.poisson(size[:, 0]) * 1.0, rng.poisson(size, (LINES, 2)) * rng.integers(2, size=2))
    lead, cycle = rng.choice([0, 1, 10 / 7, 2, 4, 8, 11], LINES), rng.choice([1, 1, 1, 2.0], LINES)
    return forecast, stock, replace(weekly_terms(LINES), lead=lead, cycle=cycle, shortage=rng.lognormal(0, 2.5, LINES))


def orders(model, forecast, stock, terms):
    return model.order(project(forecast, stock, terms))[0]


@seeded
@given(seed=st.integers(0, 10**6), extra=st.integers(1, 30), where=st.integers(0, 2))
def test_more_stock_never_raises_an_order(model, seed, extra, where):
    forecast, stock, terms = lines(seed)
    terms = replace(terms, lead=terms.lead.clip(1))
    added = extra * (np.arange(3) == where)
    more = replace(stock, on_hand=stock.on_hand + added[0], due=stock.due + added[1:])
    after = orders(model, forecast, more, terms)
    assert (after >= 0).all()
    assert (after <= orders(model, forecast, stock, terms) + 1e-9).all()


@seeded
@given(seed=st.integers(0, 10**6), factor=st.floats(1, 30))
def test_a_higher_shortage_cost_never_lowers_an_order(model, seed, factor):
    forecast, stock, terms = lines(seed)
    dearer = replace(terms, shortage=terms.shortage * factor)
    assert (orders(model, forecast, stock, dearer) >= orders(model, forecast, stock, terms) - 1e-9).all()


def test_a_line_is_the_same_alone_and_after_saving(model):
    situation, loaded = lines(0), Model.load(model.save())
    alone = [orders(loaded, *(part.take(slice(i, i + 1)) for part in situation))[0] for i in range(LINES)]
    assert alone == pytest.approx(orders(model, *situation), rel=1e-9)


def test_an_order_does_not_depend_on_the_unit_of_measure(model):
    forecast, stock, terms = lines(1)
    tonnes = Forecast(0, forecast.mean / 1024, forecast.variance / 1024**2, forecast.unit / 1024, 0.2)
    weighed = replace(stock, on_hand=stock.on_hand / 1024, due=stock.due / 1024)
    assert orders(model, tonnes, weighed, terms) * 1024 == pytest.approx(orders(model, forecast, stock, terms))


def test_nothing_is_ordered_where_nothing_will_sell(model):
    empty = Stock.with_pipeline(np.zeros(2), np.zeros((2, 2)))
    assert orders(model, forecast_of([0] * 5, [0.03] * 5), empty, weekly_terms(2)).round().tolist() == [0, 0]


def test_a_service_level_is_met_with_the_least_stock(model):
    terms = replace(weekly_terms(1), service_level=np.array([0.95]))
    projection = project(forecast_of([5] * 5), Stock.with_pipeline(np.array([4.0]), np.array([[3.0, 5]])), terms)
    quantity = model.order(projection)[0]
    assert projection.stockout_chance(quantity) <= 0.05 < projection.stockout_chance(quantity - 1)
