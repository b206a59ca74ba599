from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from app.core.inventory.projection import project
from app.core.inventory.state import Stock
from app.core.inventory.timeline import timeline
from tests.core.cases import forecast_of, weekly_terms

FIVE = forecast_of([5] * 8)


def stock_of(on_hand, *due):
    """`due` are (quantity, periods from now) pairs."""
    quantities, times = np.array(due, float).reshape(-1, 2).T
    return Stock(np.array([on_hand], float), quantities[None], times[None])


def test_steps_are_cut_at_deliveries_and_prorated():
    steps = timeline(forecast_of([7, 14, 21, 28]), stock_of(0, (9, 0.25), (50, 4)), weekly_terms(1, 1.5), today=0.5)
    assert steps.length.tolist() == [[0.25, 0.75, 0.5, 1]]
    assert steps.mean.tolist() == [[1.75, 8.75, 7, 21]]
    assert steps.arriving.tolist() == [[0, 9, 0, 0]]
    assert steps.in_cycle.tolist() == [[False, False, False, True]]


def test_the_projection_agrees_with_plain_random_paths():
    demand = np.random.default_rng(0).poisson(5, (3, 200_000))
    left = np.maximum(np.maximum(6 + 1 - demand[0], 0) + 4 - demand[1], 0)
    projection = project(FIVE, stock_of(6, (1, 0), (4, 1)), weekly_terms(1))
    assert projection.stock_at_arrival[0] == pytest.approx(left.mean(), abs=0.05)
    assert projection.stockout_chance(np.array([5.0]))[0] == pytest.approx((demand[2] > left + 5).mean(), abs=0.02)
    assert projection.outcome(np.array([[5.0]]))[1][0, 0] == pytest.approx(
        (demand[2] - left - 5).clip(0).mean(), abs=0.03
    )


@pytest.mark.parametrize("ratio", [1, 3, 9])
def test_with_no_lead_time_the_cheapest_order_is_the_textbook_quantile(ratio):
    projection = project(FIVE, stock_of(2), weekly_terms(1, lead=0))
    assert projection.cheapest(np.array([ratio])) == stats.poisson.ppf(ratio / (ratio + 1), 5) - 2


def test_a_longer_cycle_is_covered_at_its_least_cost():
    projection = project(FIVE, stock_of(3), replace(weekly_terms(1), cycle=np.array([3.0])))
    held, lost = projection.outcome(np.arange(40.0)[None])
    assert projection.cheapest(np.array([5.0])) == (held + 5 * lost).argmin()


def test_less_is_ordered_for_a_peak_whose_leftovers_would_linger():
    forecast = forecast_of([5, 5, 100, 100, 100], [5, 5, 100, 5, 5], dispersion=0.3)
    empty = Stock.with_pipeline(np.zeros(2), np.zeros((2, 2)))
    lasting, passing = project(forecast, empty, weekly_terms(2)).cheapest(np.full(2, 5.0))
    assert passing < 0.8 * lasting
