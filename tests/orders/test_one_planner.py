"""Serving, backtests, promotion and policy tuning give the same quantities for the same problem."""

from dataclasses import replace

import numpy as np
import pytest

from app.core.evaluation import replays
from app.core.inventory.simulator import in_whole_periods
from app.core.model import Recipe
from app.core.planning import simulation as simulations
from app.core.planning.simulation import Simulation
from app.core.training.trainer import Trainer
from app.services import history
from app.services.ingest import items
from app.services.models import registry
from app.services.terms import replayed_terms
from tests.orders.conftest import Shop, day, item

WEEKS, PLAYED = 40, 10
ITEMS = [
    {"sku": "pack", "pack_size": 12, "unit_cost": 4, "selling_price": 9},
    {"sku": "minimum", "min_order": 50, "holding_cost": 0.1, "shortage_cost": 2},
    {"sku": "service", "service_level": 0.99, "lead_time_days": 21, "pack_size": 5},
    {"sku": "launch", "launch_date": day(-7 * (PLAYED - 5))},
    {"sku": "ending", "discontinue_date": day(-14), "max_stock": 60},
    {"sku": "floor", "min_stock": 80, "lead_time_days": 7},
]


@pytest.fixture
def shop(admin, run_jobs):
    sales = np.random.default_rng(0).poisson(10, (len(ITEMS), WEEKS)).tolist()
    shop = Shop(admin, run_jobs).sell({row["sku"]: weeks for row, weeks in zip(ITEMS, sales, strict=True)})
    shop.describe(*ITEMS)
    shop.train()
    return shop


@pytest.fixture
def solved(monkeypatch):
    """Each problem that a simulation hands to the planner, with its policy and its quantities."""
    calls, plan = [], simulations.plan

    def recorded(order, problem, **options):
        calls.append((order, problem, (found := plan(order, problem, **options)).quantity))
        return found

    monkeypatch.setattr(simulations, "plan", recorded)
    return calls


def stored(db):
    past = history.load(db)
    return past, *replayed_terms(db, items.terms(db, past.keys), past)


def test_a_backtest_orders_what_the_api_would_have_on_each_morning(shop, db, solved):
    (past, terms, limits), model = stored(db), registry.serving(db).model
    panel, start = past.take(slice(None)), WEEKS - PLAYED
    by_origin = [(model.order, model.forecast(panel.cut(t), 13)) for t in range(start, WEEKS)]
    played = replays.play(Simulation(panel.sales, start, 52, in_whole_periods(terms), limits), by_origin)

    for t, (_, problem, _) in enumerate(solved):
        stock = zip(past.keys["sku"], problem.stock.on_hand.tolist(), problem.stock.due.tolist(), strict=True)
        lines = [item(sku, on_hand, in_transit=due) for sku, on_hand, due in stock]
        served = shop.order(*lines, order_date=day(7 * (t - PLAYED)), dry_run=True)["lines"]
        assert [line["quantity"] for line in served] == played.ordered[:, t].tolist()
    assert len(solved) == PLAYED and played.ordered.any(axis=1).all()


def test_promotion_and_tuning_order_what_a_backtest_would_on_the_same_forecasts(shop, db, solved):
    past, terms, limits = stored(db)
    trainer, recipe = Trainer(past, terms, 13, limits=limits), Recipe("moving_average", "newsvendor")
    promotion = trainer.held_out(recipe)
    tuning, held_out = solved[:-PLAYED], solved[-PLAYED:]
    by_origin = [(order, problem.forecast) for order, problem, _ in held_out]
    backtest = Simulation(past.take(slice(None)).sales, WEEKS - PLAYED, 52, in_whole_periods(terms), limits)
    assert replays.play(backtest, by_origin).ordered.tolist() == promotion.ordered.tolist()

    # Tuning plays the lines that are ordered by cost, with their lots and their dates.
    skus = past.keys["sku"].to_numpy()
    by_money = np.flatnonzero(terms.write_off > 0)
    first_play = [call for call in tuning if len(call[2]) == len(by_money)][: 2 * PLAYED]
    earlier = replace(backtest, history=backtest.history[:, :-PLAYED], start=PLAYED).take(by_money)
    again = replays.play(earlier, [(order, problem.forecast) for order, problem, _ in first_play]).ordered
    assert again.T.tolist() == [quantity.tolist() for *_, quantity in first_play]
    assert not again[skus[by_money] == "launch"].any() and set(again[skus[by_money] == "pack"][0] % 12) == {0}
