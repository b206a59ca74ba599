"""Training: any recipe on one history, with every fit and out-of-fold forecast made once and shared."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from app.core.arrays import Floats
from app.core.chunks import Runner, in_turn
from app.core.forecasting.forecaster import Forecaster
from app.core.forecasting.models import FORECASTERS
from app.core.inventory.simulator import Replay, in_whole_periods
from app.core.inventory.state import Terms
from app.core.inventory.timeline import horizon_needed
from app.core.model import Model, Recipe
from app.core.panel import PanelSource
from app.core.planning import plain_rule, policies
from app.core.planning.policies import Policy, mix
from app.core.planning.simulation import SimulationData
from app.core.training import blending
from app.core.training.blending import Blend
from app.core.training.cross_validation import CrossValidation
from app.core.training.selection import shares_won

Progress = Callable[[float, str], None]
_MAX_LEAD, _MAX_CYCLE = 8, 4  # longer ones are rehearsed at these, to leave periods to score
_ENSEMBLE_HEAD_START = 0.005  # a narrow win over the full ensemble does not carry over to later periods
_RIVAL_POLICIES = ("newsvendor", "neural")


@dataclass(frozen=True)
class Choice:
    """What `auto` settled on: weights by name, and a row for each candidate that it compared."""

    weights: dict[str, float]
    compared: list[dict[str, Any]]


class Trainer:
    """`terms` has a row for each of the panel's series, of which there is at least one.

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
    ) -> None:
        self.seed, self.run, self.progress = seed, run, progress
        terms = in_whole_periods(terms)
        terms = replace(terms, lead=terms.lead.clip(0, _MAX_LEAD), cycle=terms.cycle.clip(1, _MAX_CYCLE))
        progress(0.02, "Reading seasons and levels")
        self.folds = folds = CrossValidation(panel, horizon, horizon_needed(terms), seed, run)
        self._played = panel.take(folds.rows)
        rate = np.array([plain_rule.average_sales(self._played.cut(origin)) for origin in folds.origins.tolist()])
        demand = folds.by_origin(folds.answers)[..., 0].T * folds.unit[:, None]
        self._stage = SimulationData([], demand, rate.reshape(-1, len(folds.rows)).T, terms.take(folds.rows))
        self._all, self._early = len(folds.origins), len(folds.origins) - folds.stretch
        self._members, self._blend = cache(self._choose_members), cache(self._fit_blend)
        self._mix, self._policy = cache(self._choose_policies), cache(self._fit_policy)

    def model(self, recipe: Recipe) -> Model:
        """The recipe, trained on all of the history."""
        blend = self._blend(recipe.forecaster, self._all)
        members = {name: self.folds.members[name] for name in blend.weights}
        fell_back = recipe.forecaster != "auto" and blend.weights != FORECASTERS[recipe.forecaster]
        forecaster = Forecaster(
            self.folds.design, members, blend.weights, blend.dispersion, blend.correlation, fell_back
        )
        self.progress(0.75, "Training the policy")
        weights = self._mix(recipe.forecaster).weights if recipe.policy == "auto" else {recipe.policy: 1.0}
        policy = mix.Mix({name: self._policy(recipe.forecaster, name, self._all) for name in weights}, weights)
        named = recipe.forecaster if recipe.forecaster != "auto" else _name(blend.weights, "ensemble")
        return Model(Recipe(named, _name(weights, "blend")), forecaster, policy)

    def choice(self, recipe: Recipe) -> dict[str, Any]:
        """As JSON: what `auto` compared, and why the winner won. Empty for a recipe that names both parts."""
        choices = {}
        if recipe.forecaster == "auto":
            choices["forecaster"] = self._members(self._all)
        if recipe.policy == "auto":
            choices["policy"] = self._mix(recipe.forecaster)
        report: dict[str, Any] = {}
        for part, choice in choices.items():
            report |= {f"{part}_reason": _reason(part, choice), f"{part}_weights": choice.weights}
            report |= {f"{part}_candidates": choice.compared} if choice.compared else {}
        return report

    def simulation_data(self, forecaster: str) -> SimulationData:
        """The out-of-fold forecasts on which policies for this forecaster are trained."""
        return self._blend(forecaster, self._all).simulation_data

    @property
    def held_out_periods(self) -> int:
        """How many of the last periods `held_out` plays: 0 for a history that is too short."""
        return self.folds.stretch

    def held_out(self, recipe: Recipe | None) -> Replay:
        """A recipe, or the plain rule for None, on last periods that it did not train on, for `folds.rows`."""
        if recipe is None:
            stage, origins = self._stage.between(self._early), self.folds.origins[self._early :]
            return stage.play_rule(lambda t, stock: plain_rule.order(self._played.cut(origins[t]), stock, stage.terms))
        # These periods are what `auto` weighs its policies on, so here they weigh the same.
        names = self._rivals if recipe.policy == "auto" else (recipe.policy,)
        parts = {name: self._policy(recipe.forecaster, name, self._early) for name in names}
        simulation_data = self._blend(recipe.forecaster, self._early).simulation_data
        return simulation_data.between(self._early).play(mix.Mix(parts, dict.fromkeys(names, 1 / len(names))).order)

    @property
    def _rivals(self) -> tuple[str, ...]:
        return _RIVAL_POLICIES if self.folds.can_train("neural") else _RIVAL_POLICIES[:1]

    def _fit_blend(self, forecaster: str, known: int) -> Blend:
        weights = self._members(known).weights if forecaster == "auto" else FORECASTERS[forecaster]
        if not all(map(self.folds.can_train, weights)):
            weights = FORECASTERS["moving_average"]
        self.folds.train(weights, lambda share: self.progress(0.1 + 0.55 * share, "Training forecasters"))
        return blending.calibrate(self.folds, self._stage, weights, known)

    def _choose_members(self, known: int) -> Choice:
        if not all(map(self.folds.can_train, FORECASTERS["ensemble"])):
            return Choice(FORECASTERS["moving_average"], [])
        candidates = blending.candidates(self._blend("ensemble", known), self.folds, known)
        costs = list(self.run(blending.least_cost, (simulation_data for _, simulation_data in candidates.values())))
        shares = shares_won(costs, self.seed, _ENSEMBLE_HEAD_START)
        weights = blending.average([weights for weights, _ in candidates.values()], shares)
        return Choice(weights, _table(list(candidates), costs, shares))

    def _fit_policy(self, forecaster: str, policy: str, known: int) -> Policy:
        simulation_data = self._blend(forecaster, known).simulation_data.between(0, known)
        return policies.kind(policy).fit(simulation_data, self.seed, partial(self._policy, forecaster, known=known))

    def _choose_policies(self, forecaster: str) -> Choice:
        if len(self._rivals) == 1:
            return Choice({self._rivals[0]: 1.0}, [])
        costs = [self.held_out(Recipe(forecaster, name)).cost for name in self._rivals]
        shares = shares_won(costs, self.seed)
        weights = blending.average([{name: 1.0} for name in self._rivals], shares)
        return Choice(weights, _table(list(self._rivals), costs, shares))


def _name(weights: dict[str, float], several: str) -> str:
    return next(iter(weights)) if len(weights) == 1 else several


def _table(names: list[str], costs: list[Floats], shares: Floats) -> list[dict[str, Any]]:
    rows = zip(names, costs, shares.tolist(), strict=True)
    return [{"name": name, "cost": round(float(cost.sum()), 1), "share": round(share, 3)} for name, cost, share in rows]


def _reason(part: str, choice: Choice) -> str:
    if not choice.compared:
        return f"There is too little history to compare, so the {part} is {next(iter(choice.weights))}."
    best = min(choice.compared, key=lambda row: row["cost"])
    return (
        f"Of {len(choice.compared)} {part} candidates, {best['name']} cost least on periods that none was trained on. "
        "Each counts by its share: how often it was cheapest when those series and periods were resampled."
    )
