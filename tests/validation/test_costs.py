from dataclasses import replace

import numpy as np
import pytest

from app.core.evaluation.challenger import compare, earns_promotion
from app.core.evaluation.costs import costs, saving
from app.core.evaluation.replays import effects
from app.core.inventory.simulator import Replay, replay, sellable
from app.core.inventory.state import Stock
from app.core.model import Recipe
from tests.core.cases import weekly_terms


def costing(cost):
    none = np.zeros_like(cost)
    return Replay(
        demand=none, ordered=none, left=none, lost=none, scored=none + 1, holding_cost=cost, shortage_cost=none
    )


def around(level, seed, shape=(40, 24)):
    return costing(np.random.default_rng(seed).poisson(level, shape).astype(float))


def test_costs_match_a_replay_worked_by_hand():
    # Five arrive each period. Left: 3, 0 (2 lost), then an unknown period, then 6.
    empty = Stock.with_pipeline(np.zeros(1), np.zeros((1, 0)))
    played = replay(np.array([[2, 10, np.nan, 4]]), weekly_terms(1, lead=0), lambda t, stock: np.array([5.0]), empty)
    assert dict(costs(played)) == pytest.approx(
        {"cost": 3.8, "holding_cost": 1.8, "shortage_cost": 2, "fill_rate": 14 / 16, "average_stock": 3}
        | {"write_off_cost": 0, "stock_value": None, "waste_cost": 0, "order_cost": 0, "expired": 0}
        | {"purchased": 20, "transferred": 0}
    )


@pytest.mark.parametrize("luck", [(30, 1), (1, 24), (30, 24)], ids=["by series", "by period", "unshared"])
def test_the_interval_holds_a_true_saving_of_nothing_about_95_times_in_100(luck):
    rng, yardstick = np.random.default_rng(0), np.full((30, 24), 100.0)
    savings = [saving(yardstick + rng.normal(size=(30, 24)) + rng.normal(size=luck), yardstick) for _ in range(400)]
    assert 0.92 <= np.mean([each.low <= 0 <= each.high for each in savings]) <= 0.995


def test_a_saving_on_a_few_series_and_periods_has_no_interval():
    result = saving(np.ones((3, 4)), np.full((3, 4), 2.0))
    assert dict(result) == {"amount": 12, "share": 0.5, "low": None, "high": None}


def test_the_effects_of_forecaster_and_policy_come_apart():
    grid = {
        Recipe(forecaster, policy): costing(np.full((1, 1), 100.0 - by_forecaster - by_policy))
        for forecaster, by_forecaster in {"croston_sba": 0, "lightgbm": 10}.items()
        for policy, by_policy in {"base_stock": 0, "newsvendor": 3}.items()
    }
    found = [(e.name, e.instead_of, e.saving.amount) for part in ("forecaster", "policy") for e in effects(grid, part)]
    assert found == [("lightgbm", "croston_sba", 10), ("newsvendor", "base_stock", 3)]


@pytest.mark.parametrize(
    ("new", "plain", "champion", "promoted", "reason"),
    [
        (8, 12, 10, True, "cheaper than the champion's"),
        (11, 12, 10, False, "more than the champion's"),
        (10, 12, 10, True, "within noise"),
        (10, 8, 10, False, "more than the textbook rule"),
        (10, 8, 12, True, "cheaper than the champion's"),
        (10, 10, None, True, "trained again"),
        (10, 8, None, False, "more than the textbook rule"),
    ],
)
def test_a_recipe_is_promoted_unless_a_rival_is_cheaper_by_more_than_noise(new, plain, champion, promoted, reason):
    held_out = compare(around(new, 1), around(plain, 2), around(champion, 3) if champion else None)
    verdict = earns_promotion(held_out, newer_data=True)
    assert verdict[0] is promoted and reason in verdict[1]


def test_on_the_same_data_a_tie_within_noise_goes_to_the_cheaper_recipe():
    cheaper, dearer = sorted([around(10, 1), around(10, 3)], key=lambda played: played.cost.sum())
    assert earns_promotion(compare(cheaper, around(12, 2), dearer), newer_data=False)[0]
    assert not earns_promotion(compare(dearer, around(12, 2), cheaper), newer_data=False)[0]
    assert earns_promotion(compare(dearer, around(12, 2), cheaper), newer_data=True)[0]


def test_newer_data_wins_where_there_is_too_little_to_tell():
    assert earns_promotion(None, newer_data=True)[0]
    assert earns_promotion(compare(around(50, 1, (2, 3)), around(5, 2, (2, 3)), None), newer_data=True)[0]


def test_stock_that_would_not_sell_in_time_is_written_off_and_stock_is_valued():
    terms = replace(weekly_terms(1, lead=0), write_off=3, write_off_after=10, unit_cost=3)
    demand, empty = np.ones((1, 5)), Stock.with_pipeline(np.zeros(1), np.zeros((1, 0)))
    played = replay(demand, terms, lambda t, stock: np.array([25.0 * (t == 0)]), empty, sellable(demand, terms))
    assert (costs(played).write_off_cost, costs(played).stock_value) == (3 * (20 - 10) * 5 / 10, 3 * 22)
