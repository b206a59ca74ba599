from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.inventory.simulator import replay, simulate
from app.core.inventory.state import Stock
from benchmarks.thesis import vn2
from tests.core.cases import weekly_terms


def test_the_organisers_benchmark_costs_what_was_published(shared_data):
    game = vn2.read(shared_data / "vn2")
    played = game.play(vn2.benchmark_rule(game.panel), vn2.OFFICIAL)
    assert vn2.weekly_cost(played)[:, :2].sum() == pytest.approx(913.8)
    assert played.cost.sum() == pytest.approx(4334.0)


@settings(derandomize=True, deadline=None)
@given(
    weeks=st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=12),
    on_hand=st.integers(0, 9),
    lead=st.integers(0, 4),
    cycle=st.integers(1, 3),
)
def test_a_replay_matches_a_shelf_kept_by_hand(weeks, on_hand, lead, cycle):
    demand, orders = np.array(weeks, float).T
    terms = replace(weekly_terms(1, lead), cycle=np.array([cycle]))
    opening = Stock.with_pipeline(np.array([on_hand]), np.zeros((1, 0)))
    played = replay(demand[None], terms, lambda t, stock: orders[[t]], opening)
    for t, wanted in enumerate(demand):
        if t >= lead and (t - lead) % cycle == 0:
            on_hand += orders[t - lead]
        sold = min(on_hand, wanted)
        on_hand -= sold
        assert (played.left[0, t], played.lost[0, t]) == (on_hand, wanted - sold)
        assert played.cost[0, t] == pytest.approx((0.2 * on_hand + wanted - sold) * (t >= lead))


def test_cost_has_a_gradient_through_the_same_simulator():
    order = torch.tensor([2.0, 9.0], requires_grad=True)
    demand, a_period_later = [torch.full((2,), 5.0)] * 2, list(torch.eye(3)[1:, :2])
    _, _, left, lost, _ = simulate(demand, torch.zeros(2), torch.zeros(2, 2), a_period_later, lambda *_: order)[-1]
    (0.2 * left + lost).sum().backward()
    assert order.grad.tolist() == pytest.approx([-1, 0.2])
