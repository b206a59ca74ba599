from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.inventory.simulator import replay
from app.core.inventory.state import Stock, Terms
from app.core.planning.planner import plan
from app.core.planning.policies import neural, newsvendor
from app.core.planning.policies.newsvendor import Newsvendor
from app.core.planning.problem import Limits, PlanningProblem
from app.core.planning.simulation import Simulation
from tests.core.cases import forecast_of
from tests.core.expiry import cost_with_expiry, expiring_terms
from tests.core.zipkin import poisson

OPTIMAL = {0: 13.210, 1: 23.258}  # by lead time: Temizöz et al., 2025


@pytest.fixture(scope="module")
def trained():
    n, periods = 128, 78
    terms = replace(expiring_terms(n, 0), lead=np.arange(n) % 2)
    demand = np.random.default_rng(0).poisson(4, (n, periods + 1)).astype(float)
    simulation = Simulation(demand, 1, 52, terms, forecasts=[poisson(n, 4.0)] * periods)
    base = newsvendor.fit(simulation, 0, None)
    return {"newsvendor": base, "neural": neural.load(neural.fit(simulation, 0, lambda name: base).save())}


@pytest.mark.parametrize("lead", OPTIMAL)
@pytest.mark.parametrize("policy", ["newsvendor", "neural"])
def test_trained_policies_are_within_a_percent_of_the_optimum(trained, policy, lead):
    assert OPTIMAL[lead] - 0.001 <= cost_with_expiry(trained[policy].order, lead) <= 1.01 * OPTIMAL[lead]


@pytest.mark.parametrize(("lead", "published"), [(0, 13.792), (1, 24.603)])
def test_the_exact_cost_of_the_best_base_stock_is_the_published_one(lead, published):
    def up_to(level):
        return lambda projection: (np.maximum(level - projection.stock.position, 0), {})

    assert min(cost_with_expiry(up_to(level), lead) for level in range(7, 15)) == pytest.approx(published, abs=0.002)


def test_the_neural_policy_learns_that_forecasts_of_short_lived_goods_are_too_high():
    n, periods = 64, 60
    demand = np.random.default_rng(0).poisson(7, (n, periods + 1)).astype(float)
    simulation = Simulation(demand, 1, 52, expiring_terms(n, 1, life=2), forecasts=[poisson(n, 9.0)] * periods)
    policy = neural.fit(simulation, 0, lambda name: Newsvendor())
    assert simulation.play(policy.order).cost.sum() < 0.9 * simulation.play(Newsvendor().order).cost.sum()


@settings(derandomize=True, deadline=None)
@given(
    days=st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=12),
    opening=st.lists(st.integers(0, 9), min_size=4, max_size=4),
    lead=st.integers(0, 3),
    life=st.integers(1, 4),
)
def test_a_replay_matches_a_shelf_of_dated_units_kept_by_hand(days, opening, lead, life):
    demand, orders = np.array(days, float).T
    shelf, seen = [last for last in range(life) for _ in range(opening[last])], []
    stock = dated(*((opening[last], last + 1) for last in range(life)))
    terms = expiring_terms(1, lead, life, shortage=3, waste=2)
    played = replay(demand[None], terms, lambda t, stock: seen.append(stock) or orders[[t]], stock)
    for t, wanted in enumerate(demand.astype(int)):
        assert seen[t].batches[0].tolist() == [shelf.count(t + k) for k in range(life)]
        shelf += [t + life - 1] * int(orders[t - lead]) if t >= lead else []
        lost, shelf = max(wanted - len(shelf), 0), shelf[wanted:]
        expired, shelf = shelf.count(t), [last for last in shelf if last > t]
        assert (played.left[0, t], played.lost[0, t], played.expired[0, t]) == (len(shelf), lost, expired)
        assert played.cost[0, t] == (3 * lost + 2 * expired) * (t >= lead)


def dated(*batches):
    quantity, expires_in = np.array(batches, float).reshape(-1, 2).T[:, None]
    return Stock(quantity.sum(axis=1), np.zeros((1, 1)), np.zeros((1, 1)), quantity, expires_in)


def planned(stock, life, mean=10.0, limits=None, **terms):
    terms = replace(Terms.uniform(1, 2, 0.005, 1), shelf_life=life, waste=1, **terms)
    return plan(Newsvendor().order, PlanningProblem(forecast_of([mean] * 40), stock, terms, limits or Limits()))


@pytest.mark.parametrize("life", [5, 60])
def test_stock_that_expires_before_the_order_arrives_is_not_counted_on(life):
    old, fresh, none = (planned(stock, life) for stock in (dated((200, 1)), dated((200, life)), dated()))
    assert old.quantity == pytest.approx(none.quantity, abs=1)
    assert fresh.quantity == 0
    assert old.working["expected_waste"] == pytest.approx(190, abs=1)
    assert old.flags["will_expire"]
    assert not none.flags["will_expire"]


def test_a_longer_shelf_life_never_lowers_the_order():
    quantities = [planned(dated(), life).quantity[0] for life in (1, 2, 3, 5, 8, 14)]
    assert quantities == sorted(quantities)
    assert quantities[0] == 10


def test_expected_waste_is_what_a_replay_of_that_order_wastes():
    n, stock = 4000, dated((18, 1), (14, 3))
    line = planned(stock, 3, limits=Limits(fixed=25))
    demand, terms = np.random.default_rng(0).poisson(10, (n, 5)).astype(float), expiring_terms(n, 2)
    played = replay(demand, terms, lambda t, _: np.full(n, 25.0 * (t == 0)), stock.take(np.zeros(n, int)))
    assert line.working["expected_waste"] == pytest.approx(played.expired.sum(axis=1).mean(), rel=0.02)


def test_an_order_covers_no_more_of_a_cycle_than_its_shelf_life_and_says_so():
    line = planned(dated(), 2, cycle=7)
    assert line.quantity == pytest.approx(20, abs=1)
    assert line.flags["expires_within_cycle"]
    assert line.working["expected_lost_sales"] == pytest.approx(20 + 50 + 1.8, abs=1)
    assert line.working["stockout_chance"] == pytest.approx(1)


def test_a_pack_that_would_mostly_expire_is_not_bought():
    assert planned(dated(), 3, mean=1, limits=Limits(pack_size=12)).quantity == 0
    assert planned(dated(), 12, mean=1, limits=Limits(pack_size=12)).quantity == 12


def test_a_late_supplier_raises_the_order():
    late = planned(dated(), 8, delays=np.array([0, 0, 0, 1, 1, 2, 2, 3.0]))
    assert late.quantity > planned(dated(), 8).quantity + 10
