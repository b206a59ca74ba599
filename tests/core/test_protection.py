"""Orders that are decided on total demand."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from app.core.inventory.projection import project
from app.core.inventory.simulator import replay, steady_stock
from app.core.inventory.state import DELAY_LEVELS, Stock
from app.core.model import Model, Recipe
from app.core.planning.planner import plan
from app.core.planning.policies.newsvendor import Newsvendor
from app.core.planning.problem import Limits, PlanningProblem
from app.core.training.trainer import Trainer
from tests.core.cases import forecast_of, weekly_terms
from tests.orders.lines import catalogues, textbook

FIVE = forecast_of([5] * 12)


def by_money(terms, **changes):
    money = {"holding": 0.005, "shortage": 0.5, "write_off": 1.0, "write_off_after": 52.0}
    return replace(terms, **money | changes)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.999, 0.9999])
@pytest.mark.parametrize(("on_hand", "lead", "periods"), [(0, 4, 1), (3, 0, 1), (20, 4, 5)])
def test_the_shortfall_is_exact_with_an_empty_shelf_and_with_ample_stock(level, on_hand, lead, periods):
    projection = project(FIVE, Stock.with_pipeline(np.array([on_hand]), np.zeros((1, 1))), weekly_terms(1, lead))
    exact = min(stats.poisson.ppf(level, 5 * periods) - on_hand, stats.poisson.ppf(level, 5))
    assert projection.protection.shortfall.quantile(np.array([level])) == exact


def test_a_delivery_late_in_the_cycle_does_not_cover_the_days_before_it():
    stock, terms = Stock(np.zeros(1), np.array([[99.0]]), np.array([[4.0]])), replace(weekly_terms(1), cycle=4)
    assert project(FIVE, stock, terms).protection.shortfall.quantile(np.array([0.9])) == stats.poisson.ppf(0.9, 10)


def test_a_service_level_is_met_with_a_supplier_who_is_up_to_four_weeks_late():
    n, delays = 40, np.floor(5 * DELAY_LEVELS) - 2
    terms = replace(weekly_terms(n, lead=10), service_level=0.95, delays=delays)
    forecast, demand = forecast_of(*[[20] * 16] * n), np.random.default_rng(0).poisson(20, (n, 150)).astype(float)

    def order(t, stock):
        return plan(textbook, PlanningProblem(forecast, stock, terms), explained=False).quantity

    played = replay(demand, terms, order, steady_stock(np.full(n, 20), terms))
    assert 0.95 <= (played.lost[:, 30:] == 0).mean() < 0.999


def test_a_correction_that_was_learned_on_weekly_orders_does_not_starve_a_long_cycle():
    terms, empty = replace(weekly_terms(1), cycle=4), Stock.with_pipeline(np.zeros(1), np.zeros((1, 2)))
    projection = project(forecast_of([70] * 12), empty, terms)
    ordered = Newsvendor(shift=-1.1, by_speed=-0.2, exposure=np.log(3)).order(projection)[0]
    assert projection.cost(ordered[None]) <= 1.02 * projection.cost(np.arange(400.0)[None]).min()


@settings(max_examples=25)
@given(catalogues(), st.floats(0.01, 20), st.floats(1.001, 5))
def test_by_money_more_stock_never_raises_an_order_and_more_margin_never_lowers_it(problem, extra, factor):
    delays = np.arange(30)[:, None] % 3 * DELAY_LEVELS
    problem = replace(problem, terms=by_money(problem.terms, service_level=np.nan, delays=delays), limits=Limits())
    fuller = replace(problem, stock=replace(problem.stock, on_hand=problem.stock.on_hand + extra))
    richer = replace(problem, terms=replace(problem.terms, shortage=problem.terms.shortage * factor))
    less, usual, more = (plan(Newsvendor().order, each).quantity for each in (fuller, problem, richer))

    assert (less <= usual).all() and (usual <= more).all()
    assert plan(Newsvendor().order, problem.take(slice(7, 8))).quantity == usual[7]


@pytest.fixture(scope="module")
def wholesaler(chain):
    """Long and uncertain lead times, cycles of up to four weeks, ratios up to 1,000, and packs."""
    rng = np.random.default_rng(0)
    timing = {"lead": rng.choice([1, 4, 13], 120), "cycle": rng.choice([1, 2, 4], 120), "delays": 3 * DELAY_LEVELS}
    terms = by_money(weekly_terms(120), shortage=rng.choice([0.1, 0.5, 5], 120), **timing)
    return terms, Trainer(chain.panel.cut(117), terms, 13, limits=Limits(pack_size=rng.choice([1.0, 6], 120)))


def test_the_neural_policy_learns_and_orders_on_a_wholesalers_terms(chain, wholesaler):
    terms, trainer = wholesaler
    model, newsvendor = (trainer.model(Recipe("moving_average", name)) for name in ("neural", "newsvendor"))
    stock = Stock.with_pipeline(np.ones(120), np.ones((120, 2)))
    projection = project(model.forecast(chain.panel.cut(117), 24), stock, terms)
    quantity, flags = model.order(projection)

    assert not flags["fallback_newsvendor"].any()
    assert quantity.tolist() != newsvendor.order(projection)[0].tolist()
    assert quantity.tolist() == Model.load(model.save()).order(projection)[0].tolist()
    assert (model.order(replace(projection, terms=replace(terms, shortage=2 * terms.shortage)))[0] >= quantity).all()
    learned, plain = (trainer.simulation("moving_average").play(each.order).cost.sum() for each in (model, newsvendor))
    assert learned < plain


def test_totals_hold_at_the_points_where_orders_are_decided(chain, wholesaler):
    forecast = wholesaler[1].model(Recipe("moving_average", "base_stock")).forecast(chain.panel.cut(117), 13)
    levels, launched = np.array([0.9, 0.99]), ~forecast.flags["no_history"]
    held = [chain.demand[:, 117 : 117 + n].sum(1)[:, None] <= forecast.total_quantiles(n, levels) for n in (1, 4, 13)]

    assert forecast.calibrated.all()
    assert np.vstack([each[launched] for each in held]).mean(axis=0) == pytest.approx([0.92, 0.99], abs=0.04)
