from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from app.core.forecasting.forecast import Forecast
from app.core.inventory.simulator import replay
from app.core.inventory.state import Stock, Terms
from app.core.planning.planner import plan
from app.core.planning.policies import neural, newsvendor
from app.core.planning.policies.newsvendor import Newsvendor
from app.core.planning.problem import Limits, PlanningProblem
from app.core.planning.simulation import Simulation
from tests.core.zipkin import poisson

SHORTAGES = (4, 9, 19, 39)
OPTIMAL = {1: (3.167, 3.971, 4.667, 5.290), 4: (5.008, 6.279, 7.380, 8.364)}  # by lead time
DEVIATION = 1.6


def waiting_terms(n, lead, shortage, **others):
    return replace(Terms.uniform(n, 0, 1, 1), lead=lead, shortage=shortage, backorders=True, **others)


def normal(n, mean):
    return Forecast(0, np.full((n, 12), mean), np.full((n, 12), DEVIATION**2), np.full(n, 0.01))


def order(policy, forecast, terms, on_hand):
    stock = Stock.with_pipeline(np.full(len(forecast), on_hand, float), np.zeros((len(forecast), 1)))
    return plan(policy.order, PlanningProblem(forecast, stock, terms, Limits(pack_size=forecast.unit)))


@pytest.fixture(scope="module", params=[("newsvendor", 50.0), ("neural", 50.0), ("neural", 5.0)])
def trained(request):
    """A forecast that is not calibrated is a gamma. At a mean of 5, the network must learn that the tail is thinner."""
    (name, mean), n, periods = request.param, 128, 78
    terms = waiting_terms(n, np.tile(np.repeat(list(OPTIMAL), 4), n // 8), np.tile(SHORTAGES, n // 4))
    demand = np.random.default_rng(0).normal(mean, DEVIATION, (n, periods + 1)).clip(0).round(2)
    simulation = Simulation(demand, 1, 52, terms, Limits(pack_size=0.01), [normal(n, mean)] * periods)
    base = newsvendor.fit(simulation, 0, None)
    return base if name == "newsvendor" else neural.fit(simulation, 0, lambda name: base), mean


@pytest.mark.parametrize("lead", OPTIMAL)
def test_trained_policies_are_within_a_percent_of_the_optimum(trained, lead):
    """Each orders up to one level, whose long-run cost is exact."""
    policy, mean = trained
    terms, deviation = waiting_terms(4, lead * np.ones(4), SHORTAGES), DEVIATION * np.sqrt(lead + 1)
    level = order(policy, normal(4, mean), terms, 0).quantity
    for on_hand in (-7, 4):
        assert order(policy, normal(4, mean), terms, on_hand).quantity == pytest.approx(level - on_hand, abs=0.02)
    z = (level - mean * (lead + 1)) / deviation
    cost = deviation * (z + (1 + terms.shortage) * (stats.norm.pdf(z) - z * stats.norm.sf(z)))
    assert cost == pytest.approx(OPTIMAL[lead], rel=0.01)


def test_customers_who_wait_are_served_by_the_next_delivery_and_cost_in_each_period():
    opening = Stock.with_pipeline(np.array([-2.0]), np.zeros((1, 1)))
    orders, demand = np.array([0, 0, 20.0, 0]), np.array([[3.0, 4, 5, 1]])
    played = replay(demand, waiting_terms(1, np.zeros(1), 10), lambda t, stock: orders[[t]], opening)
    assert played.lost.tolist() == [[3, 4, 0, 0]]
    assert played.cost.tolist() == [[50, 90, 6, 5]]


def test_an_order_covers_those_who_wait_and_loses_no_sale():
    terms = waiting_terms(1, np.full(1, 2.0), 9)
    empty, behind = (order(Newsvendor(), poisson(1), terms, on_hand) for on_hand in (0, -30))
    assert empty.quantity == stats.poisson.ppf(0.9, 15)
    assert behind.quantity == empty.quantity + 30
    assert behind.working["expected_lost_sales"] == 0
    assert empty.working["expected_backorders"] == pytest.approx(10, abs=0.1)
    assert not behind.flags["reserved_exceeds_stock"]


def test_a_long_cycle_gets_the_level_at_which_waiting_and_holding_balance():
    levels = np.arange(80)
    no_wait = stats.poisson.cdf(levels[:, None], 5 * np.arange(3, 9)).mean(axis=1)
    line = order(Newsvendor(), poisson(1), waiting_terms(1, np.full(1, 2.0), 9, cycle=6), 0)
    assert line.quantity == levels[no_wait >= 0.9][0]


def test_a_correction_for_lost_sales_does_not_move_an_order_for_customers_who_wait():
    terms, corrected = waiting_terms(1, np.ones(1), 9), Newsvendor(shift=-1, totals_shift=-1, expiry_shift=-1)
    assert order(corrected, poisson(1), terms, 0).quantity == order(Newsvendor(), poisson(1), terms, 0).quantity
