from dataclasses import replace

import numpy as np
import pytest
import torch

from app.core.inventory.projection import project
from app.core.inventory.state import Stock
from app.core.planning.policies import neural, order_network
from app.core.planning.policies.base_stock import BaseStock
from app.core.planning.policies.newsvendor import Newsvendor
from tests.core import zipkin
from tests.core.cases import weekly_terms


@pytest.fixture(scope="module")
def policy():
    return neural.fit(zipkin.simulation(), 0, lambda name: Newsvendor())


def test_one_policy_is_within_a_percent_of_the_optimum_in_all_of_zipkins_cases(policy):
    for shortage, lead in zipkin.CASES:
        cost = zipkin.long_run_cost(policy.order, shortage, lead)
        assert cost == pytest.approx(zipkin.OPTIMAL[shortage][lead - 1], rel=0.01), (shortage, lead)


def test_the_exact_cost_of_the_best_base_stock_is_the_published_one():
    def up_to(level):
        return lambda projection: (np.maximum(level - projection.stock.due.sum(axis=1), 0), {})

    assert min(zipkin.long_run_cost(up_to(level), 4, 2) for level in range(13, 19)) == pytest.approx(4.64, abs=0.005)


def test_outside_its_range_a_line_is_the_newsvendors_and_says_so(policy):
    lead, cycle, shortage = np.array([[2, 1, 1], [9, 1, 1], [2, 3, 1], [2, 1, 0.01], [2, 1, 1000]], float).T
    terms = replace(weekly_terms(5), lead=lead, cycle=cycle, shortage=shortage)
    projection = project(zipkin.poisson(5), Stock.with_pipeline(np.ones(5), np.ones((5, 2))), terms)
    quantity, flags = policy.order(projection)
    assert flags["fallback_newsvendor"].tolist() == [False, True, True, True, True]
    assert quantity[1:4].tolist() == Newsvendor().order(projection)[0][1:4].tolist()


def test_the_network_can_be_base_stock_exactly():
    rng, terms = np.random.default_rng(0), weekly_terms(200)
    stock = Stock.with_pipeline(rng.integers(12, size=200) * 1.0, rng.integers(9, size=(200, 2)) * 1.0)
    projection = project(zipkin.poisson(200), stock, terms)
    expected = BaseStock().order(projection)[0]
    level = (expected + stock.on_hand + stock.due.sum(axis=1)).min()
    # With no imagined demand, the layers add up the inventory position, and the target is the base-stock level.
    heads = {"trust": 1.0, "cover": level / 5}
    bias = [heads.get(name, 0.0) - start for name, starts in order_network.HEADS.items() for start in starts]
    shape = order_network.Architecture(usual_ratio=5)
    weights = order_network.new_weights(shape, 0)
    weights |= {"bias1": torch.tensor([[bias]], dtype=torch.float64), "noise": torch.zeros_like(weights["noise"])}
    assert 0 < np.count_nonzero(expected) < 200
    network = neural.Neural(Newsvendor(), shape, weights, {})
    assert network.order(projection)[0] == pytest.approx(expected, abs=1e-5)
