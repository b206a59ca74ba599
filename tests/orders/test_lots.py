"""The quantity of one line, on forecasts whose distribution is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.inventory.simulator import replay
from app.core.inventory.state import Stock
from app.core.planning.planner import plan
from app.core.planning.problem import Limits
from tests.orders.lines import catalogues, lines_for, textbook, wanting


def test_a_ceiling_rounds_down_to_a_pack_and_is_named():
    orders = plan(wanting(10), lines_for([10], limits=Limits(pack_size=4, max_stock=10)))
    assert (orders.quantity[0], orders.constraint[0]) == (8, "max_stock")


def test_a_minimum_above_the_ceiling_orders_nothing_and_is_flagged():
    orders = plan(wanting(10), lines_for([10], limits=Limits(min_order=12, pack_size=4, max_stock=10)))
    assert (orders.quantity[0], orders.constraint[0], orders.flags["no_room_for_lot"][0]) == (0, "max_stock", True)


def test_a_minimum_that_is_not_whole_packs_is_never_ordered():
    orders = plan(textbook, lines_for(np.linspace(0, 20, 200), limits=Limits(min_order=10, pack_size=6)))
    assert set(orders.quantity) == {0, 12, 18, 24}


@pytest.mark.parametrize(("need", "pack", "unit"), [(12.5, 12.5, 1), (0.1 + 0.1 + 0.1, 0.1, 0.01), (0.7, 0.1, 0.01)])
def test_decimal_packs_come_out_exact(need, pack, unit):
    orders = plan(wanting(need), lines_for([need], unit=unit, limits=Limits(pack_size=pack)))
    assert (orders.quantity[0], orders.constraint[0]) == (round(need, 1), "")


def test_a_large_minimum_keeps_being_ordered_when_that_is_cheaper_in_the_long_run():
    lines = lines_for([5] * 40, limits=Limits(min_order=35))
    demand = np.random.default_rng(0).poisson(5, (40, 250)).astype(float)
    played = replay(
        demand, lines.terms, lambda t, stock: plan(textbook, replace(lines, stock=stock)).quantity, lines.stock
    )
    assert set(played.ordered.ravel()) == {0, 35}
    assert played.cost[:, 10:].mean() == pytest.approx(3.4, abs=0.15)


def test_a_lot_that_costs_more_than_going_without_is_not_ordered():
    orders = plan(textbook, lines_for([5], limits=Limits(min_order=500)))
    assert (orders.quantity[0], orders.constraint[0], orders.flags["lot_not_worth_it"][0]) == (0, "min_order", True)


def test_a_lot_is_not_ordered_to_bridge_a_short_gap_before_a_large_delivery():
    lines = lines_for([5, 5], lead=1, limits=Limits(min_order=25))
    stock = Stock(np.zeros(2), np.array([[0.0], [50]]), np.full((2, 1), 3.0))
    assert plan(textbook, replace(lines, stock=stock)).quantity.tolist() == [25, 0]


def test_a_service_level_is_met_by_rounding_up():
    lines = lines_for([5] * 3, limits=Limits(pack_size=np.array([1.0, 1, 8])))
    level = np.array([0.5, 0.99, 0.99])
    orders = plan(textbook, replace(lines, terms=replace(lines.terms, service_level=level)))
    assert orders.quantity.tolist() == [5, 11, 16]
    assert (orders.working["stockout_chance"] <= 1 - level).all()


def test_reservations_take_stock_then_deliveries_then_the_new_order():
    lines = lines_for([0] * 3, on_hand=4, limits=Limits(reserved=np.array([3.0, 6, 10])))
    orders = plan(textbook, replace(lines, stock=Stock.with_pipeline(lines.stock.on_hand, np.tile([0.0, 3], (3, 1)))))
    assert orders.working["stock_at_arrival"].tolist() == [4, 1, 0]
    assert orders.quantity.tolist() == [0, 0, 3]
    assert orders.flags["reserved_exceeds_stock"].tolist() == [False, True, True]


def test_no_lot_is_larger_than_can_sell_before_the_item_ends():
    orders = plan(textbook, lines_for([5] * 3, limits=Limits(min_order=20, ends_in=np.array([2.0, 4, 30]))))
    assert orders.quantity.tolist() == [0, 0, 20]
    assert orders.constraint.tolist() == ["discontinued", "discontinued", "min_order"]


@settings(max_examples=40)
@given(catalogues())
def test_no_limit_of_a_line_is_ever_broken(lines):
    quantity, limits = plan(textbook, lines).quantity, lines.limits
    ordered, position = quantity > 0, lines.stock.on_hand + lines.stock.due.sum(axis=1)
    packs = quantity / limits.pack_size
    assert (quantity >= 0).all()
    assert packs == pytest.approx(packs.round())
    assert (quantity >= limits.min_order)[ordered].all()
    assert (position + quantity <= limits.max_stock + 1e-6)[ordered].all()


@settings(max_examples=40)
@given(catalogues(), st.floats(0.01, 20))
def test_more_stock_never_raises_an_order(lines, extra):
    fuller = replace(lines, stock=replace(lines.stock, on_hand=lines.stock.on_hand + extra))
    assert (plan(textbook, fuller).quantity <= plan(textbook, lines).quantity).all()


@settings(max_examples=40)
@given(catalogues(), st.floats(1.001, 5))
def test_a_dearer_lost_sale_never_lowers_an_order(lines, factor):
    dearer = replace(lines, terms=replace(lines.terms, shortage=lines.terms.shortage * factor))
    assert (plan(textbook, dearer).quantity >= plan(textbook, lines).quantity).all()


@settings(max_examples=8)
@given(catalogues())
def test_a_line_is_the_same_alone_and_among_others(lines):
    together = plan(textbook, lines).quantity
    assert [plan(textbook, lines.take(slice(i, i + 1))).quantity[0] for i in range(len(together))] == list(together)
