"""What each recipe's orders would have cost over a backtest's windows, and what accounts for the differences."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from app.core.arrays import Floats
from app.core.chunks import Runner
from app.core.evaluation.costs import costs, saving
from app.core.evaluation.report import CostComparison, Curve, Effect, RecipeCosts
from app.core.forecasting.forecast import Forecast
from app.core.inventory.simulator import Replay, replay, steady_stock
from app.core.inventory.state import Stock, Terms
from app.core.model import Recipe
from app.core.panel import Panel
from app.core.planning import plain_rule
from app.core.planning.lot_sizing import Lots
from app.core.planning.planner import Limits, Order, PlanningProblem, plan

Origins = list[tuple[Order, Forecast]]
"""For each period, the policy and the forecast that a recipe had then."""

_SHORTAGE_FACTORS = (0.2, 0.45, 2.5, 6.0)  # with 1, the points of a recipe's curve
_SAFETY_PERIODS = (-0.5, 0.0, 0.5, 1.0, 2.0, 4.0)  # the points of the plain rule's


@dataclass(frozen=True)
class Simulation:
    """The last periods of a panel, with their (n, periods) `demand`. `terms` are in whole periods.

    Stock carries on from window to window while models are replaced, as it does in service.
    """

    panel: Panel
    demand: Floats
    terms: Terms
    limits: Limits

    def play(self, by_origin: Origins, shortage_factor: float = 1.0) -> Replay:
        """Order as POST /orders would, as if a lost sale were `shortage_factor` times as dear."""
        level = self.terms.service_level
        level = level * shortage_factor / (level * shortage_factor + 1 - level)
        terms = replace(self.terms, shortage=self.terms.shortage * shortage_factor, service_level=level)

        def order(t: int, stock: Stock) -> Floats:
            policy, forecast = by_origin[t]
            return plan(policy, PlanningProblem(forecast, stock, terms, self.limits)).quantity

        return self._replay(order)

    def play_plain_rule(self, safety: float = plain_rule.SAFETY_PERIODS) -> Replay:
        """The rule's quantity, rounded up to a lot that fits under the maximum stock."""
        limits, ones = self.limits, np.ones(len(self.panel))

        def order(t: int, stock: Stock) -> Floats:
            room = limits.max_stock - stock.on_hand - stock.due.sum(axis=1)
            lots = Lots.within(limits.min_order * ones, limits.pack_size * ones, room)
            return np.minimum(lots.above(plain_rule.order(self._known(t), stock, self.terms, safety)), lots.largest)

        return self._replay(order)

    def _known(self, t: int) -> Panel:
        return self.panel.cut(self.panel.periods - self.demand.shape[1] + t)

    def _replay(self, order: Callable[[int, Stock], Floats]) -> Replay:
        opening = steady_stock(plain_rule.average_sales(self._known(0)), self.terms)
        return replay(self.demand, self.terms, order, opening)


def compare(simulation: Simulation, by_origin: dict[Recipe, Origins], windows: int, run: Runner) -> CostComparison:
    replays = dict(zip(by_origin, run(simulation.play, by_origin.values()), strict=True))
    plain = simulation.play_plain_rule()
    ranked = sorted(replays, key=lambda recipe: replays[recipe].cost.sum())

    def by_window(played: Replay) -> list[float]:
        return list(played.cost.sum(axis=0).reshape(windows, -1).sum(axis=1).round(4).tolist())

    recipes = [
        RecipeCosts(
            **vars(recipe),
            **dict(costs(replays[recipe])),
            saving=saving(replays[recipe].cost, plain.cost),
            by_window=by_window(replays[recipe]),
        )
        for recipe in ranked
    ]
    best = ranked[0]
    leaner_and_richer = run(partial(simulation.play, by_origin[best]), _SHORTAGE_FACTORS)
    return CostComparison(
        series=len(simulation.panel),
        series_left_out=np.sum(~plain.scored.any(axis=1)),
        plain_rule=costs(plain),
        plain_rule_by_window=by_window(plain),
        recipes=recipes,
        forecaster_effects=effects(replays, "forecaster"),
        policy_effects=effects(replays, "policy"),
        curves=[
            _curve(f"{best.forecaster} + {best.policy}", [replays[best], *leaner_and_richer]),
            _curve("plain rule", [simulation.play_plain_rule(safety) for safety in _SAFETY_PERIODS]),
        ],
    )


def effects(replays: dict[Recipe, Replay], part: str) -> list[Effect]:
    """In a full grid, each `forecaster` or `policy` against the first, averaged over the other part."""
    first, *others = names = list(dict.fromkeys(getattr(recipe, part) for recipe in replays))
    cost = {
        name: np.mean([played.cost for recipe, played in replays.items() if getattr(recipe, part) == name], axis=0)
        for name in names
    }
    return [Effect(name=name, instead_of=first, saving=saving(cost[name], cost[first])) for name in others]


def _curve(name: str, replays: list[Replay]) -> Curve:
    return Curve(name=name, points=sorted(map(costs, replays), key=lambda point: point.average_stock))
