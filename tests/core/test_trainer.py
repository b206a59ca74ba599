from dataclasses import replace

import numpy as np
import pytest

from app.core.artifact import Saved, pack, unpack
from app.core.inventory.projection import project
from app.core.inventory.state import Stock, Terms
from app.core.model import Recipe
from app.core.training.selection import shares_won
from app.core.training.trainer import Trainer
from app.services.compute import runner

TERMS = Terms.uniform(120)


def altered_from(panel, period):
    later = np.arange(panel.periods) >= period
    return replace(panel, sales=np.where(later, 7 * panel.sales + 3, panel.sales), stockout=panel.stockout ^ later)


def test_changing_data_after_a_cutoff_changes_no_decision_made_at_it(chain, trainer):
    def decisions(model, panel):
        stock = Stock.with_pipeline(np.ones(120), np.ones((120, 2)))
        return model.order(project(model.forecast(panel.cut(117), 5), stock, TERMS))[0].tolist()

    recipe, altered = Recipe("ensemble", "neural"), altered_from(chain.panel, 117)
    first, second = trainer.model(recipe), Trainer(altered.cut(117), TERMS, 13, run=runner()).model(recipe)
    assert decisions(first, chain.panel) == decisions(second, altered)
    assert first.save() == second.save()


def test_an_out_of_fold_forecast_is_not_told_its_answer(chain, trainer):
    """Only the weights that series have in their groups' totals, and the cut of outliers, read the whole history."""
    other = Trainer(altered_from(chain.panel.cut(117), 116), TERMS, 13)
    before, after = (each.simulation_data("lightgbm").forecasts[-1].mean.sum() for each in (trainer, other))
    assert after == pytest.approx(before, rel=0.03)


def test_auto_beats_the_plain_rule_and_says_what_it_compared(trainer):
    assert trainer.held_out(Recipe()).cost.sum() < 0.9 * trainer.held_out(None).cost.sum()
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


def test_a_clear_winner_takes_all_and_a_close_contest_is_shared():
    rng = np.random.default_rng(0)
    costs = rng.exponential(size=(100, 40))
    assert shares_won([costs, costs * 0.99], 0).tolist() == [0, 1]
    assert shares_won([costs, costs * 0.999], 0, head_start=0.005).tolist() == [1, 0]
    assert shares_won([costs, rng.permuted(costs)], 0) == pytest.approx([0.5, 0.5], abs=0.15)


def test_an_artifact_from_a_later_release_is_refused():
    with pytest.raises(ValueError, match="format 99"):
        unpack(pack(Saved({"format": 99})))
