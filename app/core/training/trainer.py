"""Training: any recipe on one history, with every fit and out-of-fold forecast made once and shared."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.chunks import Runner, in_turn
from app.core.forecasting.error_model import ErrorModel
from app.core.forecasting.forecaster import Forecaster, blend
from app.core.forecasting.models import FORECASTERS
from app.core.inventory.simulator import Replay, in_whole_periods
from app.core.inventory.state import Terms
from app.core.model import Model, Recipe
from app.core.panel import PanelSource
from app.core.planning import policies
from app.core.planning.allocation import Budget
from app.core.planning.network import policy as chains
from app.core.planning.network import tree
from app.core.planning.network.policy import ChainPolicy
from app.core.planning.policies import Policy
from app.core.planning.policies.mix import Mix
from app.core.planning.problem import Limits, Order
from app.core.planning.simulation import Simulation, sampled
from app.core.training import ensembles
from app.core.training.cross_validation import CrossValidation
from app.core.training.ensembles import Weights
from app.core.training.errors import fit_errors, out_of_fold_forecasts
from app.core.training.selection import shares_won

Progress = Callable[[float, str], None]

_HEAD_START = 0.005  # a narrow win over the full ensemble, or over the newsvendor, does not carry over to later periods
_RIVAL_POLICIES, _RIVAL_CHAINS = ("newsvendor", "neural"), ("echelon", "neural")
_TELLING_PERIODS = 13


@dataclass(frozen=True)
class Fitted:
    """A blend of members, with its error model and its out-of-fold forecasts ready to be played."""

    weights: Weights
    errors: ErrorModel
    simulation: Simulation


@dataclass(frozen=True)
class Choice:
    """What `auto` settled on: weights by name, and a row for each candidate that it compared."""

    weights: dict[str, float]
    compared: list[dict[str, Any]]


class Trainer:
    """`terms` has a row for each of the panel's series, of which there is at least one. So has `limits`,
    whose launches and ends count from the panel's first period, and so have `source` and `budget`, which are as
    in `Simulation`. Further rows are of sources that have no sales.

    `progress(share, what)` is called as work goes on, and may raise to stop it.

    Private methods take `known`: how many of the out-of-fold periods they may learn from.
    """

    def __init__(
        self,
        panel: PanelSource,
        terms: Terms,
        horizon: int,
        seed: int = 0,
        run: Runner = in_turn,
        progress: Progress = lambda share, what: None,
        limits: Limits | None = None,
        source: Ints | None = None,
        budget: Budget | None = None,
    ) -> None:
        self.seed, self.run, self.progress = seed, run, progress
        progress(0.02, "Reading seasons and levels")
        family = None if source is None else tree.family(source)[: len(panel)]
        self.folds = folds = CrossValidation(panel, horizon, seed, run, family)
        self._all, self._early = len(folds.origins), len(folds.origins) - folds.stretch
        history, start = folds.demand * folds.unit[:, None], panel.periods - self._all
        relatives = tree.whole_families(source, folds.rows)
        self.rows = rows = np.append(folds.rows, relatives[relatives >= len(panel)])
        terms, limits = _playable(terms.take(rows), folds.stretch), (limits or Limits()).take(rows)
        links = tree.take(source, rows), sampled(budget, rows)
        self._past = Simulation(history, start, panel.calendar.per_year, terms, limits, (), *links)
        self._members, self._fitted = cache(self._choose_members), cache(self._fit_forecaster)
        self._mix, self._policy = cache(self._choose_policies), cache(self._fit_policy)
        self._chain_mix, self._chain = cache(self._choose_chain), cache(self._fit_chain)
        self._held_out = cache(self._play_held_out)

    def model(self, recipe: Recipe) -> Model:
        """The recipe, trained on all of the history."""
        fitted = self._fitted(recipe.forecaster, self._all)
        members = {name: self.folds.members[name] for name in fitted.weights}
        fell_back = recipe.forecaster != "auto" and fitted.weights != FORECASTERS[recipe.forecaster]
        forecaster = Forecaster(self.folds.design, members, fitted.weights, fitted.errors, fell_back)
        self.progress(0.75, "Training the policy")
        weights = self._mix(recipe.forecaster).weights if recipe.policy == "auto" else {recipe.policy: 1.0}
        policy = Mix({name: self._policy(recipe.forecaster, name, self._all) for name in weights}, weights)
        named = recipe.forecaster if recipe.forecaster != "auto" else _name(fitted.weights, "ensemble")
        share = (self._chain_mix(recipe.forecaster).weights if recipe.policy == "auto" else weights).get("neural", 0)
        chain = chains.fit(fitted.simulation)
        if share:
            chain = chain.trained(partial(policies.wanted, policy), fitted.simulation, self.seed).at_share(share)
        return Model(Recipe(named, _name(weights, "blend")), forecaster, policy, chain)

    def choice(self, recipe: Recipe) -> dict[str, Any]:
        """As JSON: what `auto` compared, and why the winner won. Empty for a recipe that names both parts."""
        choices = {}
        if recipe.forecaster == "auto":
            choices["forecaster"] = self._members(self._all)
        if recipe.policy == "auto":
            choices["policy"] = self._mix(recipe.forecaster)
            choices |= {"chain_policy": self._chain_mix(recipe.forecaster)} if self._past.has_chain else {}
        report: dict[str, Any] = {}
        for part, choice in choices.items():
            report |= {f"{part}_reason": _reason(part, choice), f"{part}_weights": choice.weights}
            report |= {f"{part}_candidates": choice.compared} if choice.compared else {}
        return report

    def simulation(self, forecaster: str) -> Simulation:
        """The out-of-fold forecasts on which policies for this forecaster are trained."""
        return self._fitted(forecaster, self._all).simulation

    @property
    def held_out_periods(self) -> int:
        """How many of the last periods `held_out` plays: 0 for a history that is too short."""
        return self.folds.stretch

    def held_out(self, recipe: Recipe | None) -> Replay:
        """A recipe, or the textbook rule for None, on last periods that it learned nothing from, for its `rows`."""
        if recipe is None:
            return self._past.between(self._early).play_rule(self._past.between(0, self._early).tuned_rule())
        # These periods are what `auto` weighs its policies on, so here they weigh the same.
        names = self._rivals if recipe.policy == "auto" else (recipe.policy,)
        return self._held_out(recipe.forecaster, names, ("neural" in names and self._past.has_chain) / len(names))

    def _play_held_out(self, forecaster: str, names: tuple[str, ...], share: float) -> Replay:
        """With equal parts of these policies, and that `share` of the neural policy for chains."""
        simulation = self._fitted(forecaster, self._early).simulation.between(self._early)
        chain = self._chain(forecaster, names if share else ()).at_share(share)
        return simulation.play(chain.over(self._early_lines(forecaster, names)))

    def _early_lines(self, forecaster: str, names: tuple[str, ...]) -> Order:
        parts = {name: self._policy(forecaster, name, self._early) for name in names}
        return partial(policies.wanted, Mix(parts, dict.fromkeys(names, 1 / len(names))))

    @property
    def _rivals(self) -> tuple[str, ...]:
        """A replay of under a quarter, or 13 days, ends before lean orders are paid for, and so tells nothing."""
        telling = self.folds.stretch >= min(self._past.per_year // 4, _TELLING_PERIODS)
        return _RIVAL_POLICIES if telling and self.folds.can_train("neural") else _RIVAL_POLICIES[:1]

    def _train_members(self, weights: Weights) -> None:
        self.folds.train(weights, lambda share: self.progress(0.1 + 0.55 * share, "Training forecasters"))

    def _fit_forecaster(self, forecaster: str, known: int) -> Fitted:
        weights = self._members(known).weights if forecaster == "auto" else FORECASTERS[forecaster]
        if not all(map(self.folds.can_train, weights)):
            weights = FORECASTERS["moving_average"]
        self._train_members(weights)
        mean = blend(self.folds.out_of_fold, weights)
        errors = fit_errors(self.folds, mean, known)
        return Fitted(weights, errors, replace(self._past, forecasts=out_of_fold_forecasts(self.folds, errors, mean)))

    def _choose_members(self, known: int) -> Choice:
        if not all(map(self.folds.can_train, FORECASTERS["ensemble"])):
            return Choice(FORECASTERS["moving_average"], [])
        self._train_members(FORECASTERS["ensemble"])
        mixes = ensembles.candidates(FORECASTERS["ensemble"])
        terms = self._past.terms.take(slice(len(self.folds.rows)))
        costs = [ensembles.newsvendor_loss(self.folds, terms, mix, known) for mix in mixes.values()]
        shares = shares_won(costs, self.seed, _HEAD_START)
        return Choice(ensembles.average(list(mixes.values()), shares), _table(list(mixes), costs, shares))

    def _fit_policy(self, forecaster: str, policy: str, known: int) -> Policy:
        simulation = self._fitted(forecaster, known).simulation.between(0, known).on_their_own
        return policies.kind(policy).fit(simulation, self.seed, partial(self._policy, forecaster, known=known))

    def _fit_chain(self, forecaster: str, names: tuple[str, ...]) -> ChainPolicy:
        """On the early periods: the plain rule, or with `names` a network over those policies."""
        simulation = self._fitted(forecaster, self._early).simulation.between(0, self._early)
        if not names:
            return chains.fit(simulation)
        return self._chain(forecaster, ()).trained(self._early_lines(forecaster, names), simulation, self.seed)

    def _choose_policies(self, forecaster: str) -> Choice:
        if len(rivals := self._rivals) == 1:
            return Choice({rivals[0]: 1.0}, [])
        return self._weighed(
            rivals, [self._held_out(forecaster, names, 0) for names in (rivals[:1], rivals, rivals[1:])]
        )

    def _choose_chain(self, forecaster: str) -> Choice:
        if len(self._rivals) == 1 or not self._past.has_chain:
            return Choice({_RIVAL_CHAINS[0]: 1.0}, [])
        return self._weighed(_RIVAL_CHAINS, [self._held_out(forecaster, self._rivals, share) for share in (0, 0.5, 1)])

    def _weighed(self, names: tuple[str, ...], replays: list[Replay]) -> Choice:
        """From replays with none, half and all of the second rival, which gets a share only if either is cheaper."""
        none, half, whole = (replay.cost for replay in replays)
        if (
            source := self._past.source
        ) is not None:  # A family's lines share their luck, so they are resampled as one.
            none, whole = (tree.with_below(source, cost)[source < 0] for cost in (none, whole))
        pays = min(whole.sum(), half.sum()) < none.sum()
        shares = shares_won([none, whole], self.seed, _HEAD_START) if pays else np.array([1.0, 0.0])
        weights = ensembles.average([{name: 1.0} for name in names], shares)
        return Choice(weights, _table(list(names), [none, whole], shares))


def _playable(terms: Terms, stretch: int) -> Terms:
    """In whole periods. Longer lead times and cycles are cut down, so that a stretch has periods left to score."""
    lead, cycle = terms.lead.clip(0, max(stretch // 2, 8)), terms.cycle.clip(0, max(stretch // 3, 4))
    return in_whole_periods(replace(terms, lead=lead, cycle=cycle, delays=terms.delays.clip(None, max(stretch, 8))))


def _name(weights: dict[str, float], several: str) -> str:
    return next(iter(weights)) if len(weights) == 1 else several


def _table(names: list[str], costs: list[Floats], shares: Floats) -> list[dict[str, Any]]:
    rows = zip(names, costs, shares.tolist(), strict=True)
    return [{"name": name, "cost": round(float(cost.sum()), 1), "share": round(share, 3)} for name, cost, share in rows]


def _reason(part: str, choice: Choice) -> str:
    part = part.replace("_", " ")
    if not choice.compared:
        return f"There is too little history to compare, so the {part} is {next(iter(choice.weights))}."
    best = min(choice.compared, key=lambda row: row["cost"])
    return (
        f"Of {len(choice.compared)} {part} candidates, {best['name']} cost least on periods that none was trained on. "
        "Each counts by its share: how often it was cheapest when those series and periods were resampled."
    )
