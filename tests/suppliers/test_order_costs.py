"""A supplier with an order cost is ordered from as a whole: less often, and for longer."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.inventory.simulator import replay
from app.core.model import Recipe
from app.core.planning.allocation import Budget
from app.core.planning.lot_sizing import Lots
from app.core.planning.planner import plan
from app.core.planning.policies.newsvendor import Newsvendor
from app.core.planning.problem import Limits
from app.core.training.trainer import Trainer
from tests.core.cases import panel_of
from tests.orders.lines import catalogues, lines_for, textbook
from tests.suppliers.optima import CASES


def from_one_supplier(rates, on_hand, order_cost=40, minimum=0, total=np.inf, limits=None, **terms):
    """Each unit costs 1, a week's holding 0.02 and a lost sale 1. Orders arrive at once."""
    n = len(rates)
    budget = Budget(np.ones(n), np.zeros(n, int), np.array([float(minimum)]), total, np.array([order_cost]))
    lines = lines_for(rates, np.array(on_hand), lead=0, budget=budget, limits=limits or Limits())
    return replace(lines, terms=replace(lines.terms, **{"holding": 0.02} | terms))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_known_optima_are_reached_within_one_percent(case):
    assert case.optimum * 0.999 < case.long_run_cost(case.planned(Newsvendor().order)) < case.optimum * 1.01


def test_the_default_policy_reaches_them_all_once_trained_on_such_sales():
    mean, lead, shortage, order_cost, backorders, _ = np.array([astuple(case) for case in CASES] * 10).T
    sales = panel_of(*np.random.default_rng(0).poisson(mean[:, None], (40, 104)))
    terms = replace(CASES[0].terms(40), lead=lead, shortage=shortage, backorders=backorders)
    budget = replace(CASES[0].budget(40), order_cost=order_cost)
    model = Trainer(sales, terms, 13, budget=budget).model(Recipe("moving_average"))
    for case in CASES:
        assert case.long_run_cost(case.planned(model.order)) < case.optimum * 1.01, case


def test_the_exact_cost_of_the_published_policy_is_the_published_cost():
    cost = CASES[0].long_run_cost(lambda stock: np.where(stock.position <= 6, 40 - stock.position, 0))
    assert cost == pytest.approx(CASES[0].optimum, abs=0.001)


def test_an_order_lasts_about_the_economic_interval_and_brings_forward_what_would_soon_be_needed():
    lines = from_one_supplier([50, 40, 10], on_hand=[0, 120, 500])
    alone, orders = plan(textbook, replace(lines, budget=None)), plan(textbook, lines)
    assert (alone.quantity > 0).tolist() == [True, False, False]
    # With no safety stock it would be 6.7, the square root of 2 * 40 / (0.02 * 90).
    assert orders.working["cover_periods"].tolist() == [6] * 3
    assert orders.quantity == pytest.approx([300 + 20, 240 + 18 - 120, 0], abs=4)
    assert orders.constraint.tolist() == ["order_cost", "order_cost", ""]
    assert orders.working["demand_after_arrival"] == pytest.approx([300, 240, 60])


def test_a_small_need_waits_for_the_suppliers_next_order_and_says_what_that_risks():
    orders = plan(textbook, from_one_supplier([50, 40, 1], on_hand=[300, 250, 0]))
    assert orders.quantity.tolist() == [0, 0, 0]
    assert orders.constraint.tolist() == ["", "", "order_cost"]
    assert orders.working["cover_periods"].tolist() == [1] * 3
    assert orders.working["unconstrained_quantity"][2] > 0
    assert orders.flags["high_stockout_chance"].tolist() == [False, False, True]
    assert not orders.flags["order_cost_too_high"].any()


def test_a_planners_quantity_pays_for_the_order_so_the_others_join_it():
    def ordered(fixed):
        limits = Limits(fixed=np.array([np.nan, np.nan, fixed]))
        return plan(textbook, from_one_supplier([50, 40, 1], on_hand=[200, 150, 0], limits=limits)).quantity

    assert ordered(0).tolist() == [0, 0, 0]
    assert ordered(3)[2] == 3
    assert (ordered(3)[:2] > 100).all()


@pytest.mark.parametrize(
    "short", [{"shelf_life": 3, "waste": 1}, {"limits": Limits(max_cover=3)}, {"limits": Limits(max_stock=160)}]
)
def test_an_order_is_not_meant_to_last_longer_than_its_goods_can(short):
    orders = plan(Newsvendor().order, from_one_supplier([50], on_hand=[0], **short))
    assert orders.working["cover_periods"].tolist() == [3]
    assert 130 < orders.quantity[0] <= 160


def test_a_service_level_is_kept_with_fewer_orders():
    lines = from_one_supplier([5] * 6, on_hand=[0] * 6, order_cost=10, service_level=0.95, shortage=0.38)
    demand = np.random.default_rng(0).poisson(5, (6, 200)).astype(float)
    orders = []

    def order(t, stock):
        orders.append(plan(textbook, replace(lines, stock=stock), explained=False).quantity)
        return orders[-1]

    lost = replay(demand, lines.terms, order, lines.stock).lost
    placed = np.flatnonzero(np.any(orders, axis=1))
    assert 25 < len(placed) < 50
    assert (np.add.reduceat(lost, placed, axis=1) == 0).mean() > 0.93


def test_a_reservation_or_a_minimum_stock_of_an_item_that_never_sells_is_still_bought():
    for limits in (Limits(reserved=2, stocked=False), Limits(min_stock=2)):
        assert plan(textbook, from_one_supplier([0], on_hand=[0], limits=limits)).quantity.tolist() == [2]


def test_an_order_lasts_long_enough_to_reach_the_minimum_evenly():
    orders = plan(textbook, from_one_supplier([50, 50], on_hand=[0, 0], minimum=1200))
    assert orders.quantity.sum() >= 1200
    assert orders.quantity[0] == orders.quantity[1]
    assert orders.working["cover_periods"][0] == 12


def test_a_line_that_is_raised_to_the_minimum_says_if_that_will_expire():
    lines = from_one_supplier([50], on_hand=[0], order_cost=0, minimum=150, shelf_life=2, waste=0.1, shortage=5)
    assert not plan(Newsvendor().order, replace(lines, budget=None)).flags["will_expire"][0]
    orders = plan(Newsvendor().order, lines)
    assert (orders.quantity[0], orders.flags["will_expire"][0]) == (150, True)


def test_a_tight_budget_is_not_spread_over_orders_that_each_cost_more_than_they_save():
    lines = from_one_supplier([50] * 4, on_hand=[0] * 4)
    budget = Budget(np.ones(4), np.arange(4), np.zeros(4), 100, np.array([40.0]))
    quantity = plan(textbook, replace(lines, budget=budget)).quantity
    assert quantity.sum() == 100
    assert quantity[quantity > 0].min() > 40


def test_an_order_cost_that_is_never_earned_back_is_flagged():
    orders = plan(textbook, from_one_supplier([1, 1], on_hand=[0, 0], order_cost=500))
    assert orders.quantity.tolist() == [0, 0]
    assert orders.flags["order_cost_too_high"].all()


@pytest.mark.parametrize("order_cost", [0, 5])
@pytest.mark.parametrize(
    ("minimum", "limits", "never"), [(300, Limits(max_stock=100), True), (5000, None, True), (900, None, False)]
)
def test_a_minimum_that_can_never_be_met_is_told_from_one_that_is_not_met_yet(order_cost, minimum, limits, never):
    lines = from_one_supplier([10, 10], [0 if never else 12] * 2, order_cost, minimum, limits=limits)
    orders = plan(textbook, lines)
    assert orders.quantity.tolist() == [0, 0]
    assert orders.flags["supplier_minimum_unreachable"].tolist() == [never] * 2


@pytest.mark.parametrize("order_cost", [0, 5])
def test_a_minimum_that_is_not_worth_reaching_even_from_empty_shelves_does_not_wait_in_silence(order_cost):
    orders = plan(textbook, from_one_supplier([10, 10], [0, 0], order_cost, 900, holding=0.2))
    assert orders.quantity.tolist() == [0, 0]
    assert (orders.flags["supplier_minimum_unreachable"] | orders.flags["order_cost_too_high"]).all()


def test_a_supplier_who_can_be_ordered_from_tomorrow_waits_for_longer():
    def reorder_point(cycle):
        def ordered(on_hand):
            return plan(textbook, from_one_supplier([70], [on_hand], cycle=cycle), explained=False).quantity[0]

        return next(on_hand for on_hand in range(100) if not ordered(on_hand))

    assert 5 < reorder_point(1 / 7) < 20 < 55 < reorder_point(1) < 80


@settings(max_examples=25, deadline=None)
@given(catalogues(), st.integers(0, 2**32), st.sampled_from([300, 4000, np.inf]))
def test_no_rule_is_broken_and_a_supplier_is_decided_as_it_would_be_alone(lines, seed, total):
    random, limits = np.random.default_rng(seed), lines.limits
    cost, supplier = random.choice([0, 0.07, 1, 19.99, np.nan], 30), random.integers(0, 6, 30)
    rules = Budget(cost, supplier, random.choice([0, 0, 25, 3000], 6), total, random.choice([0, 0.5, 30, 2000], 6))
    lines = replace(lines, budget=rules)
    orders = plan(textbook, lines)
    quantity = orders.quantity
    assert Lots.within(limits.min_order, limits.pack_size, limits.room(lines.stock.position)).allow(quantity).all()
    assert np.nansum(quantity * cost) <= total + 1e-6
    assert not rules.shortfall(quantity).any()
    assert all(np.isfinite(values).all() for values in orders.working.values())
    assert plan(textbook, lines, explained=False).quantity.tolist() == quantity.tolist()
    if total == np.inf:
        own = supplier == supplier[0]
        assert plan(textbook, lines.take(own)).quantity.tolist() == quantity[own].tolist()
