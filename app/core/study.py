"""Training: any recipe on one history, with every fit and out-of-fold forecast made once and shared."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from app.core import plain_rule, policies
from app.core.arrays import Floats
from app.core.chunks import Runner, in_turn
from app.core.folds import Folds
from app.core.forecast import Forecast
from app.core.forecaster import Forecaster, blend, in_stock_units
from app.core.forecasters import FORECASTERS
from app.core.inventory import Terms
from app.core.model import Model, Recipe
from app.core.panel import Panel
from app.core.rehearsal import Rehearsal
from app.core.simulator import Replay, in_whole_periods
from app.core.spread import fit_spread
from app.core.timeline import horizon_needed

Progress = Callable[[float, str], None]
_SPREAD_ROWS = 40_000
_MAX_LEAD, _MAX_CYCLE = 8, 4  # longer ones are rehearsed at these, to leave periods to score


class Study:
    """`terms` has a row for each of the panel's series, of which there is at least one.

    `progress(share, what)` is called as work goes on, and may raise to stop it.
    """

    def __init__(
        self,
        panel: Panel,
        terms: Terms,
        horizon: int,
        seed: int = 0,
        run: Runner = in_turn,
        progress: Progress = lambda share, what: None,
    ) -> None:
        self.panel, self.seed, self.progress = panel, seed, progress
        terms = in_whole_periods(terms)
        terms = replace(terms, lead=terms.lead.clip(0, _MAX_LEAD), cycle=terms.cycle.clip(1, _MAX_CYCLE))
        progress(0.02, "Reading seasons and levels")
        self.folds = Folds(panel, horizon, horizon_needed(terms), seed, run)
        self.terms = terms.take(self.folds.rows)
        self._trained: dict[str, tuple[Forecaster, Rehearsal]] = {}

    def model(self, recipe: Recipe) -> Model:
        """The recipe, trained on all of the history."""
        recipe = self._settle(recipe)
        forecaster, rehearsal = self._forecaster(recipe.forecaster)
        self.progress(0.8, "Training the policy")
        return Model(recipe, forecaster, policies.kind(recipe.policy).fit(rehearsal, self.seed))

    def choice(self, recipe: Recipe) -> dict[str, Any]:
        """As JSON: what `auto` compared, and why the winner won. Empty for a recipe that names both parts."""
        return {}

    @property
    def held_out_periods(self) -> int:
        """How many of the last periods `held_out` plays: 0 for a history that is too short."""
        return self.folds.stretch

    def held_out(self, recipe: Recipe | None) -> Replay:
        """A recipe, or the plain rule for None, on last periods that it did not train on, for `folds.rows`."""
        start = len(self.folds.origins) - self.held_out_periods
        if recipe is None:
            panel, origins = self.panel.take(self.folds.rows), self.folds.origins[start:]
            return self._stage.between(start).play_rule(
                lambda t, stock: plain_rule.order(panel.cut(origins[t]), stock, self.terms)
            )
        recipe = self._settle(recipe)
        rehearsal = self._forecaster(recipe.forecaster)[1]
        policy = policies.kind(recipe.policy).fit(rehearsal.between(0, start), self.seed)
        return rehearsal.between(start).play(policy.order)

    def _settle(self, recipe: Recipe) -> Recipe:
        forecaster = "ensemble" if recipe.forecaster == "auto" else recipe.forecaster
        return Recipe(forecaster, "newsvendor" if recipe.policy == "auto" else recipe.policy)

    @cached_property
    def _unit(self) -> Floats:
        return self.folds.block.counts.unit[self.folds.played]

    @cached_property
    def _stage(self) -> Rehearsal:
        """The out-of-fold periods, with no forecasts yet."""
        folds, panel = self.folds, self.panel.take(self.folds.rows)
        demand = folds.drawn[folds.played][:, folds.origins] * self._unit[:, None]
        rate = np.array([plain_rule.average_sales(panel.cut(origin)) for origin in folds.origins])
        return Rehearsal([], demand, rate.reshape(-1, len(panel)).T, self.terms)

    def _forecaster(self, name: str) -> tuple[Forecaster, Rehearsal]:
        if name not in self._trained:
            self._trained[name] = self._blend(FORECASTERS[name])
        return self._trained[name]

    def _blend(self, weights: dict[str, float]) -> tuple[Forecaster, Rehearsal]:
        folds = self.folds
        fell_back = not all(map(folds.can_train, weights))
        weights = FORECASTERS["moving_average"] if fell_back else weights
        folds.train(weights, lambda share: self.progress(0.1 + 0.6 * share, "Training forecasters"))
        mean, known = blend(folds.out_of_fold, weights), np.flatnonzero(~np.isnan(folds.answers))
        rows = np.random.default_rng(self.seed).permutation(known)[:_SPREAD_ROWS]
        spread = fit_spread(folds.examples.take(rows), mean[rows], folds.answers[rows])
        shape = (len(folds.rows), len(folds.origins), folds.depth)
        mean, variance = mean.reshape(shape), spread.variance(folds.examples, mean).reshape(shape)
        correlation = _correlation((folds.answers.reshape(shape) - mean) / np.sqrt(variance + 1e-9), mean)
        forecasts = [
            Forecast(
                self.panel.first + origin,
                *in_stock_units(mean[:, t], variance[:, t], self._unit),
                self._unit,
                correlation,
            )
            for t, origin in enumerate(folds.origins.tolist())
        ]
        members = {name: folds.members[name] for name in weights}
        forecaster = Forecaster(folds.design, members, weights, spread, correlation, fell_back)
        return forecaster, replace(self._stage, forecasts=forecasts)


def _correlation(errors: Floats, mean: Floats) -> float:
    """Between the standardised errors of neighbouring periods, with fast movers weighing more."""
    errors = errors.clip(-3, 3) * mean**0.25
    together, apart = errors[..., 1:] * errors[..., :-1], (errors[..., 1:] ** 2 + errors[..., :-1] ** 2) / 2
    return round(float(np.clip(np.nansum(together) / (np.nansum(apart) + 100), 0, 0.9)), 2)
