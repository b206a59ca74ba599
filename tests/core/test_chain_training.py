"""What a model learns of chains."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from app.core.artifact import Saved
from app.core.generated import generate
from app.core.inventory.state import Terms
from app.core.model import Model, Recipe
from app.core.planning import policies
from app.core.planning.network import policy as chains
from app.core.planning.network import tree
from app.core.planning.network.policy import ChainPolicy
from app.core.planning.planner import plan
from app.core.planning.policies.newsvendor import Newsvendor
from app.core.training import cross_validation
from app.core.training.trainer import Trainer
from tests.core.chains import chain, newsvendor, simulated

TOO_RICH = partial(policies.wanted, Newsvendor(shift=1.0))


@pytest.fixture(scope="module")
def trained():
    return ChainPolicy(0.0).trained(TOO_RICH, simulated(chain([0] + [30] * 4, 0), 12, 20), seed=0)


def test_the_network_mends_a_rule_and_serves_any_number_of_stores(trained):
    for stores in (2, 12):
        later = simulated(chain([0] + [30] * stores, 0), 48 // stores, 30, seed=1)
        rule, learned = (later.play(each.over(TOO_RICH)).cost.sum() for each in (trained.at_share(0), trained))
        assert learned < 0.97 * rule


def test_the_network_is_stored_and_leaves_service_levels_and_single_lines_alone(trained):
    problem = chain(
        [0, 30, 30, 30], [400, 0, 0, 0], [-1, 0, 0, -1], service_level=np.array([np.nan, np.nan, 0.9, np.nan])
    )
    rule, learned, loaded = (
        plan(each.over(TOO_RICH), problem).quantity.tolist()
        for each in (trained.at_share(0), trained, ChainPolicy.load(trained.save()))
    )
    assert (loaded, learned[2:]) == (learned, rule[2:])
    assert learned[1] < rule[1]


def test_a_model_that_met_no_chain_stores_nothing_and_serves_by_the_rule():
    assert ChainPolicy().save() == Saved()
    assert ChainPolicy.load(Saved()).over(TOO_RICH).extra is None


def test_the_correlation_between_stores_is_measured():
    apart = simulated(chain([0] + [30] * 5, 0), 30, 40)
    alike = apart.history[tree.family(apart.source) + 1] * (apart.source >= 0)[:, None]
    assert chains.fit(apart).correlation < 0.06
    assert chains.fit(replace(apart, history=alike)).correlation > 0.95


def test_training_samples_whole_families_and_plays_centres_that_have_no_sales(monkeypatch):
    monkeypatch.setattr(cross_validation, "_MAX_DECISIONS", 24 * 30)
    panel, source = generate(60, 40).panel, np.append(60 + np.arange(60) % 15, np.full(15, -1))
    trainer, recipe = Trainer(panel, Terms.uniform(75, 1, 1, 9), 8, source=source), Recipe("moving_average", "auto")
    assert np.unique(tree.family(source)[trainer.rows], return_counts=True)[1].tolist() == [5] * 6
    for played in (trainer.held_out(recipe), trainer.held_out(None)):
        centres = played.source < 0
        assert played.ordered[centres].sum() == pytest.approx(played.ordered[~centres].sum(), rel=0.3)
        assert played.holding_cost[centres].sum() > 0 == played.demand[centres].sum()
    model = trainer.model(recipe)
    assert Model.load(model.save()).chain == model.chain != ChainPolicy()
    assert trainer.choice(recipe)["chain_policy_weights"] == {"echelon": 1.0}, "Too short a history to tell"


@pytest.mark.parametrize(("error", "winner"), [(0, "neural"), (2, "echelon")])
def test_auto_keeps_the_network_for_chains_only_where_it_is_cheaper(monkeypatch, error, winner):
    """The rule's centres are made to buy too much, and the network either mends that or makes it worse."""

    class Given(ChainPolicy):
        def trained(self, lines, simulation, seed):
            return self

        def at_share(self, share):
            return Given(network=lambda problem: (problem.source < 0) * 50 * (1 + share * (error - 1)))

    monkeypatch.setattr(chains, "fit", lambda simulation: Given())
    monkeypatch.setattr(Trainer, "_early_lines", lambda *names: newsvendor)
    source = np.append(60 + np.arange(60) % 15, np.full(15, -1))
    trainer = Trainer(generate(60, 80).panel, Terms.uniform(75, 1, 1, 9), 8, source=source)
    assert trainer.choice(Recipe("moving_average", "auto"))["chain_policy_weights"] == {winner: 1.0}
