"""One plan for a centre and its stores."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.planning.allocation import Budget
from app.core.planning.network import tree
from app.core.planning.network.echelon import Echelon
from app.core.planning.planner import plan
from app.core.planning.problem import Limits
from tests.core.chains import chain, newsvendor, simulated, with_due
from tests.orders.lines import catalogues


def ten_stores(centre=1500, stores=120, **others):
    return chain([0] + [50] * 10, [centre] + [stores] * 10, **others)


def purchase(problem, order=newsvendor):
    return plan(order, problem).quantity[0]


@st.composite
def networks(draw):
    """Every kind of line, in trees of any depth."""
    problem, random = draw(catalogues()), np.random.default_rng(draw(st.integers(0, 2**32)))
    n = len(problem.forecast)

    def some(*values):
        return random.choice(np.array(values), n)

    source = np.where(random.random(n) < 0.15, -1, (random.random(n) ** 3 * np.arange(n)).astype(int))
    source[0] = -1
    terms = replace(problem.terms, backorders=some(False, False, True), shelf_life=some(np.inf, np.inf, 2, 30), waste=1)
    limits = replace(problem.limits, fixed=some(np.nan, np.nan, np.nan, np.nan, 0, 33), min_stock=some(0, 0, 8))
    stock = replace(problem.stock, due_in=problem.stock.due_in * some(0, 1, 1)[:, None])
    budget = draw(st.sampled_from([None, Budget(np.ones(n), some(0, 1), np.array([0, 200.0]), 900)]))
    return replace(problem, source=source, terms=terms, limits=limits, stock=stock, budget=budget)


@given(networks())
@settings(max_examples=25, deadline=None)
def test_transfers_are_allowed_lots_and_never_exceed_what_their_source_has(problem):
    found, stock, limits, fed = plan(newsvendor, problem), problem.stock, problem.limits, problem.source >= 0
    has = (stock.on_hand + (stock.due * (stock.due_in == 0)).sum(axis=1) - limits.reserved).clip(0)
    assert (np.bincount(problem.source[fed], found.quantity[fed], len(has)) <= has + 1e-6).all()
    assert (limits.lots(limits.room(stock.position)).allow(found.quantity) | ~np.isnan(limits.fixed)).all()
    assert all(np.isfinite(values).all() for values in (found.quantity, *found.working.values()))
    assert ((found.constraint == "rationed") == found.flags["rationed"]).all()
    assert not found.flags["rationed"][~fed].any()
    assert plan(newsvendor, problem, explained=False).quantity.tolist() == found.quantity.tolist()


@given(networks())
@settings(max_examples=8, deadline=None)
def test_a_family_gets_the_same_alone_as_among_others(problem):
    problem = replace(problem, budget=None)
    together, family = plan(newsvendor, problem).quantity, tree.family(problem.source)
    for buyer in np.unique(family)[-3:]:
        assert plan(newsvendor, problem.take(family == buyer)).quantity == pytest.approx(together[family == buyer])


def test_the_centres_working_adds_up():
    found = plan(newsvendor, ten_stores(stores=60))
    centre = {name: values[0] for name, values in found.working.items()}
    assert centre["demand_until_arrival"] == pytest.approx(
        found.working["unconstrained_quantity"][1:].sum() + 1000, abs=20
    )
    assert centre["demand_after_arrival"] == pytest.approx(500, rel=0.02)
    left = 1500 - centre["demand_until_arrival"] + centre["expected_lost_sales"]
    assert centre["stock_at_arrival"] == pytest.approx(left, abs=3)
    deviation = np.sqrt(3 * 100 * (10 + 90 * Echelon.correlation))
    assert 0 < found.quantity[0] - (centre["demand_after_arrival"] - left) < deviation
    assert not any(raised[0] for raised in found.flags.values())


@pytest.mark.parametrize("today", [2 / 7, 1 + 6 / 7])
def test_the_day_of_the_week_does_not_change_a_steady_chains_orders(today):
    assert purchase(replace(ten_stores(), today=today)) == pytest.approx(purchase(ten_stores()), abs=2)


@pytest.mark.parametrize(("lead", "transfers"), [(0, 1), (1, 1), (10 / 7, 2), (2, 2)])
def test_a_purchase_serves_the_first_transfer_that_leaves_after_it_is_in(lead, transfers):
    working = plan(newsvendor, ten_stores(stores=60, lead=np.array([lead] + [1] * 10))).working
    today = working["unconstrained_quantity"][1:].sum()
    assert working["demand_until_arrival"][0] == pytest.approx(today + 500 * (transfers - 1), abs=10)


def test_stock_in_the_stores_counts_but_one_stores_surplus_is_no_use_to_the_others():
    usual = purchase(ten_stores(centre=1000))
    assert usual - purchase(ten_stores(centre=1000, stores=135)) == pytest.approx(150, abs=35)
    assert 100 < usual - purchase(chain([0] + [50] * 10, [1000, 5000] + [120] * 9)) < 230


def test_the_purchase_is_for_a_promotion_that_only_it_can_reach():
    def with_promotion(period):
        return purchase(chain([0] + [np.where(np.arange(20) == period, 150, 50)] * 10, [1500] + [120] * 10))

    assert with_promotion(4) - purchase(ten_stores()) == pytest.approx(1100, rel=0.15)
    assert with_promotion(5) == pytest.approx(purchase(ten_stores()), abs=30)


def test_the_purchase_covers_a_season_that_has_not_begun():
    rates = [0] + [np.where(np.arange(20) < 4, 0.01, 50)] * 10
    assert purchase(chain(rates, 0, cycle=np.array([4] + [1] * 10))) > 0.9 * 4 * 500


def test_stores_whose_errors_go_together_need_more_safety_stock():
    apart, together = (purchase(ten_stores(), Echelon(newsvendor, correlation)) for correlation in (0, 0.9))
    assert together > apart + 50


def test_an_empty_chain_does_not_buy_for_the_sales_that_it_cannot_save():
    assert 500 < purchase(ten_stores(0, 0)) < 950
    assert purchase(ten_stores(0, 0, backorders=True)) > 5 * 500


def test_the_centres_own_sales_are_bought_for_and_kept_from_the_stores():
    own = chain([100] + [50] * 10, [1500] + [120] * 10)
    assert purchase(own) - purchase(ten_stores()) == pytest.approx(400, abs=60)
    dear, cheap = (chain([20, 50, 50], [100, 0, 0], shortage=np.array([cost, 19, 19])) for cost in (200, 1))
    assert plan(newsvendor, dear).quantity[1:].sum() < 100 - 3 * 20
    assert plan(newsvendor, cheap).quantity[1:].sum() > 85


def test_scarce_stock_goes_where_it_saves_most_in_whole_packs():
    problem = chain([0, 50, 50, 50], [100, 0, 0, 500], limits=Limits(pack_size=6), shortage=np.array([9, 40, 9, 9]))
    found = plan(newsvendor, with_due(problem, 0, 0, 900))
    assert found.quantity[1:].sum() == 96
    assert found.quantity[1] > 50 > found.quantity[2] > 0
    assert found.constraint[1:].tolist() == ["rationed", "rationed", ""]
    assert found.working["unconstrained_quantity"][2] > 50
    assert found.working["stockout_chance"][2] > 0.5 and found.flags["high_stockout_chance"][2]


def test_stock_is_held_back_only_when_a_worse_shortage_is_coming():
    problem = ten_stores(centre=900, stores=50)
    restocked, cut_off = (plan(newsvendor, each) for each in (with_due(problem, 0, 0, 500, 500), problem))
    assert not restocked.flags["rationed"].any()
    assert cut_off.flags["rationed"][1:].all()
    assert 450 < cut_off.quantity[1:].sum() < restocked.quantity[1:].sum()


def test_stock_that_costs_the_same_everywhere_is_not_pushed_out():
    problem = ten_stores(centre=50_000, stores=60, holding=0.05, write_off=10, write_off_after=52)
    alone = plan(newsvendor, replace(problem, source=None)).quantity
    found = plan(newsvendor, problem)
    assert found.quantity.tolist() == [0, *alone[1:]]
    assert found.flags["excess"][0]


def test_budgets_and_minimums_bind_purchases_alone():
    free = plan(newsvendor, ten_stores(stores=60)).quantity

    def within(minimum, total):
        budget = Budget(np.ones(11), np.zeros(11, int), np.array([minimum]), total)
        return plan(newsvendor, replace(ten_stores(stores=60), budget=budget))

    for found, quantity, why in ((within(0.0, 99), 99, "budget"), (within(900.0, np.inf), 900, "supplier_minimum")):
        assert (found.quantity.tolist(), found.constraint[0]) == ([quantity, *free[1:]], why)


def test_a_centre_does_not_count_on_stock_that_will_expire():
    fresh = ten_stores(centre=2500, shelf_life=np.array([6] + [np.inf] * 10), waste=1)
    batches = np.eye(11, 1) * 2500
    old = replace(fresh, stock=replace(fresh.stock, batches=batches, expires_in=np.full((11, 1), 3.0)))
    assert (purchase(fresh), purchase(old) > 400) == (0, True)


def test_a_loop_of_sources_is_an_error():
    with pytest.raises(ValueError, match="loop"):
        plan(newsvendor, chain([1, 1, 1], 0, source=[-1, 2, 1]))


CASES = {
    "two levels": chain([0] + [30] * 6, 0),
    "three levels": chain([0, 0, 0] + [30] * 6, 0, source=[-1, 0, 0, 1, 1, 1, 2, 2, 2]),
    "slow movers": chain([0] + [0.3] * 12, 0),
    "packs": chain([0] + [5] * 6, 0, limits=Limits(pack_size=np.array([100.0] + [12] * 6))),
    "long cycles": chain([0] + [30] * 6, 0, cycle=np.array([4, 1, 1, 1, 2, 2, 2])),
    "own sales": chain([90] + [30] * 3, 0),
    "backorders": chain([0] + [30] * 6, 0, backorders=True),
    "shelf lives": chain([0] + [10] * 6, 0, shelf_life=2, waste=6),
    "late supplier": chain([0] + [30] * 6, 0, delays=np.eye(7, 1) * [0, 0, 0, 1, 1, 2, 2, 3]),
}


@pytest.mark.parametrize("case", CASES)
def test_the_untuned_rule_beats_the_best_textbook_rule_in_hindsight_or_ties_on_late_deliveries(case):
    simulation = simulated(CASES[case], 12, 40)
    textbook = simulation.play_rule(simulation.tuned_rule())
    ratio = simulation.play(Echelon(newsvendor, correlation=0)).cost[:, 10:].sum() / textbook.cost[:, 10:].sum()
    assert ratio < (1.02 if case == "late supplier" else 0.99)


def test_stores_keep_their_service_level_behind_a_centre():
    played = simulated(ten_stores(service_level=np.array([np.nan] + [0.9] * 10)), 10, 40).play(newsvendor)
    assert np.mean(played.lost[played.source >= 0, 10:] == 0) == pytest.approx(0.9, abs=0.025)
