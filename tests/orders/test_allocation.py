"""A budget for the run, and a minimum order value for each supplier."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.inventory.projection import project
from app.core.inventory.simulator import replay
from app.core.planning.allocation import Budget
from app.core.planning.lot_sizing import Lots
from app.core.planning.planner import plan
from app.core.planning.problem import Limits
from tests.orders.lines import catalogues, lines_for, textbook


def one_supplier(costs, minimum=0, budget=np.inf):
    return Budget(np.array(costs, float), np.zeros(len(costs), int), np.array([float(minimum)]), budget)


def test_rules_that_do_not_bind_change_nothing():
    free = plan(textbook, lines_for([2, 5, 9]))
    ruled = plan(textbook, lines_for([2, 5, 9], budget=one_supplier([1, 2, 3], minimum=10, budget=1000)))
    assert ruled.quantity.tolist() == free.quantity.tolist()
    assert set(ruled.constraint) == {""}


def test_a_budget_buys_what_a_search_of_every_order_would():
    costs, lines = np.array([1, 2, 1]), lines_for([2, 5, 9])
    orders = plan(textbook, replace(lines, budget=one_supplier(costs, budget=14)))
    projection = project(lines.forecast, lines.stock, lines.terms)
    cost = projection.cost(np.tile(np.arange(15.0), (3, 1)))
    affordable = [order for order in product(range(15), repeat=3) if costs @ order <= 14]
    assert tuple(orders.quantity) == min(affordable, key=lambda order: cost[range(3), order].sum())
    assert orders.constraint[1] == "budget"
    assert orders.working["stockout_chance"].tolist() == projection.stockout_chance(orders.quantity).tolist()


def test_a_minimum_is_reached_with_what_sells_soonest():
    lines = lines_for([20, 20, 0.1, 0], on_hand=np.array([0, 200, 1, 0]), budget=one_supplier([1] * 4, minimum=40))
    orders = plan(textbook, lines)
    assert orders.quantity.tolist() == [40, 0, 0, 0]
    assert (orders.constraint[0], orders.flags["raised_to_supplier_minimum"][0]) == ("supplier_minimum", True)


def test_a_small_need_waits_rather_than_reach_a_far_minimum():
    orders = plan(textbook, lines_for([1, 2], budget=one_supplier([1, 1], minimum=1000)))
    assert orders.quantity.tolist() == [0, 0]
    assert orders.flags["below_supplier_minimum"].all()


def test_a_minimum_value_does_as_well_in_the_long_run_as_the_same_minimum_order():
    lines = lines_for([5] * 40, budget=Budget(np.full(40, 2.0), np.arange(40), np.full(40, 70.0)))
    demand = np.random.default_rng(0).poisson(5, (40, 150)).astype(float)
    played = replay(
        demand, lines.terms, lambda t, stock: plan(textbook, replace(lines, stock=stock)).quantity, lines.stock
    )
    assert played.cost[:, 10:].mean() == pytest.approx(3.4, abs=0.2)


def test_a_fixed_quantity_is_paid_for_first():
    limits = Limits(fixed=np.array([30, np.nan]))
    within = plan(textbook, lines_for([5, 5], limits=limits, budget=one_supplier([1, 1], budget=33)))
    beyond = plan(textbook, lines_for([5, 5], limits=limits, budget=one_supplier([1, 1], budget=20)))
    assert (within.quantity.tolist(), beyond.quantity.tolist()) == ([30, 3], [30, 0])
    assert beyond.flags["over_budget"].tolist() == [True, False]


def test_a_line_with_no_unit_cost_is_flagged_and_waits_when_the_budget_binds():
    ample, tight = (plan(textbook, lines_for([5, 5], budget=one_supplier([1, np.nan], budget=b))) for b in (99, 4))
    assert (ample.quantity.tolist(), tight.quantity.tolist()) == ([7, 7], [4, 0])
    assert ample.flags["no_unit_cost"].tolist() == [False, True]


@settings(max_examples=80)
@given(catalogues(), st.integers(0, 2**32), st.sampled_from([0, 7.5, 300, 4000, np.inf]))
def test_no_rule_is_ever_broken(lines, seed, budget):
    random, limits = np.random.default_rng(seed), lines.limits
    cost = random.choice([0, 0.07, 1, 19.99, np.nan], 30)
    rules = Budget(cost, random.integers(0, 8, 30), random.choice([0, 25, 250.5, 3000], 8), budget)
    quantity = plan(textbook, replace(lines, budget=rules)).quantity
    room = limits.max_stock - lines.stock.on_hand - lines.stock.due.sum(axis=1)
    assert Lots.within(limits.min_order, limits.pack_size, room).allow(quantity).all()
    assert np.nansum(quantity * cost) <= budget + 1e-6
    for supplier, minimum in enumerate(rules.minimum):
        own = rules.supplier == supplier
        assert not quantity[own].any() or np.nansum((quantity * cost)[own]) >= minimum - 1e-6
