from dataclasses import replace

import numpy as np
import pytest

from app.core.artifact import Saved, pack, unpack
from app.core.inventory.simulator import replay
from app.core.model import Recipe
from app.core.planning.textbook_rule import average
from app.core.training.selection import shares_won
from app.core.training.trainer import Trainer
from app.services.compute import runner
from tests.core.cases import weekly_terms

TERMS = weekly_terms(120)


def altered_from(panel, period):
    later = np.arange(panel.periods) >= period
    outliers = 5000.5 * (np.arange(len(panel)) % 9 == 0)[:, None]
    return replace(
        panel,
        sales=np.where(later, 7 * panel.sales + 3 + outliers.astype(np.float32), panel.sales),
        stockout=panel.stockout ^ later,
    )


def test_the_same_data_and_seed_give_the_same_model_on_any_threads(chain, trainer):
    recipe = Recipe("ensemble", "neural")
    assert trainer.model(recipe).save() == Trainer(chain.panel.cut(117), TERMS, 13, run=runner()).model(recipe).save()


@pytest.mark.parametrize(("periods", "into"), [(117, 0), (117, 20), (56, 3)])
def test_no_held_out_order_depends_on_its_own_period_or_a_later_one(chain, periods, into):
    """The trainer is handed the altered periods, so any statistic that read them would show."""
    panel, terms = chain.panel.cut(periods), replace(TERMS, write_off=np.arange(120) % 2, write_off_after=52)
    first = Trainer(panel, terms, 13)
    second = Trainer(altered_from(panel, periods - first.held_out_periods + into), terms, 13)
    for recipe in (Recipe("auto", "newsvendor"), None):
        before, after = (each.held_out(recipe).ordered for each in (first, second))
        assert before[:, : into + 1].tolist() == after[:, : into + 1].tolist()
        assert before[:, into + 1].tolist() != after[:, into + 1].tolist()
    means = [each.simulation("ensemble").forecasts[into - first.held_out_periods].mean for each in (first, second)]
    assert np.array_equal(*means)


def test_auto_beats_the_textbook_rule_and_says_what_it_compared(trainer):
    past, cost = trainer.simulation("auto").between(52), trainer.held_out(Recipe()).cost.sum()

    def a_period_of_safety(t, stock):
        return np.rint(4 * average(past.history[:, : past.start + t], 13) - stock.position).clip(0)

    assert cost < trainer.held_out(None).cost.sum()
    assert cost < 0.9 * replay(past.demand, past.terms, a_period_of_safety, past.opening).cost.sum()
    model, choice = trainer.model(Recipe()), trainer.choice(Recipe())
    assert (model.forecaster.weights, model.policy.weights) == (choice["forecaster_weights"], choice["policy_weights"])
    assert sum(model.forecaster.weights.values()) == pytest.approx(1, abs=1e-3)
    assert [row["name"] for row in choice["policy_candidates"]] == ["newsvendor", "neural"]
    assert min(choice["forecaster_candidates"], key=lambda row: row["cost"])["name"] in choice["forecaster_reason"]
    assert trainer.choice(Recipe("lightgbm", "neural")) == {}


@pytest.mark.parametrize("policy", ["newsvendor", "neural"])
def test_learned_policies_beat_base_stock_on_unseen_weeks(trainer, policy):
    learned, textbook = (trainer.held_out(Recipe("ensemble", name)).cost.sum() for name in (policy, "base_stock"))
    assert learned < textbook


def test_auto_gives_the_neural_policy_no_share_on_a_few_weeks_evidence(chain):
    trainer = Trainer(chain.panel.cut(40), TERMS, 13)
    assert trainer.folds.can_train("neural")
    assert trainer.model(Recipe("moving_average", "auto")).policy.weights == {"newsvendor": 1.0}
    assert "too little history" in trainer.choice(Recipe("moving_average", "auto"))["policy_reason"]


def test_a_clear_winner_takes_all_and_a_close_contest_is_shared():
    rng = np.random.default_rng(0)
    costs = rng.exponential(size=(100, 40))
    assert shares_won([costs, costs * 0.99], 0).tolist() == [0, 1]
    assert shares_won([costs, costs * 0.999], 0, head_start=0.005).tolist() == [1, 0]
    assert shares_won([costs, rng.permuted(costs)], 0) == pytest.approx([0.5, 0.5], abs=0.15)


def test_an_artifact_from_a_later_release_is_refused():
    with pytest.raises(ValueError, match="format 99"):
        unpack(pack(Saved({"format": 99})))
