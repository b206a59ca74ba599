"""What each recipe's orders would have cost over a backtest's windows, and what accounts for the differences."""

from dataclasses import replace
from functools import partial

import numpy as np

from app.core.chunks import Runner
from app.core.evaluation.costs import costs, saving
from app.core.evaluation.report import CostComparison, Curve, Effect, RecipeCosts
from app.core.forecasting.forecast import Forecast
from app.core.inventory.simulator import Replay
from app.core.model import Recipe
from app.core.planning.problem import Order
from app.core.planning.simulation import Simulation

Origins = list[tuple[Order, Forecast]]
"""For each period, the policy and the forecast that a recipe had then."""

_SHORTAGE_FACTORS = (0.2, 0.45, 2.5, 6.0)  # with 1, the points of a recipe's curve
_MOST_TUNED_ON = 91  # periods
_Z_OFFSETS = (-1.5, -1.0, -0.5, 0.0, 0.5, 1.5)  # the points of the textbook rule's


def play(simulation: Simulation, by_origin: Origins, shortage_factor: float = 1.0) -> Replay:
    """Order as if a lost sale were `shortage_factor` times as dear. Stock carries on while models are replaced."""
    orders, forecasts = zip(*by_origin, strict=True)
    return replace(simulation, forecasts=forecasts).play(orders, shortage_factor)


def compare(
    simulation: Simulation,
    by_origin: dict[Recipe, Origins],
    windows: int,
    run: Runner,
    grid: list[Recipe],
    champion: Recipe | None,
) -> CostComparison:
    """The textbook rule is tuned on the year or 91 days before the simulation, or on all but the first periods of less.

    `by_origin` has the recipes of the `grid`, and the `champion` if there is one.
    """
    replays = dict(zip(by_origin, run(partial(play, simulation), by_origin.values()), strict=True))
    tuned_from = max(simulation.start - min(simulation.per_year, _MOST_TUNED_ON), simulation.start // 4)
    rule = simulation.between(tuned_from - simulation.start, 0).tuned_rule()
    plain = simulation.play_rule(rule)
    ranked, gridded = (
        sorted(grid, key=lambda recipe: replays[recipe].cost.sum()),
        {recipe: replays[recipe] for recipe in grid},
    )

    def by_window(played: Replay) -> list[float]:
        return list(played.cost.sum(axis=0).reshape(windows, -1).sum(axis=1).round(4).tolist())

    costed = {
        recipe: RecipeCosts(
            **vars(recipe),
            **dict(costs(replays[recipe])),
            saving=saving(replays[recipe].cost, plain.cost, plain.source),
            by_window=by_window(replays[recipe]),
        )
        for recipe in replays
    }
    best = ranked[0]
    leaner_and_richer = run(partial(play, simulation, by_origin[best]), _SHORTAGE_FACTORS)
    return CostComparison(
        series=len(simulation.history),
        series_left_out=np.sum(~plain.scored.any(axis=1)),
        rule=str(rule),
        plain_rule=costs(plain),
        plain_rule_by_window=by_window(plain),
        recipes=[costed[recipe] for recipe in ranked],
        champion=costed[champion] if champion else None,
        forecaster_effects=effects(gridded, "forecaster"),
        policy_effects=effects(gridded, "policy"),
        curves=[
            _curve(f"{best.forecaster} + {best.policy}", [replays[best], *leaner_and_richer]),
            _curve("textbook rule", [simulation.play_rule(replace(rule, z=rule.z + more)) for more in _Z_OFFSETS]),
        ],
    )


def effects(replays: dict[Recipe, Replay], part: str) -> list[Effect]:
    """In a full grid, each `forecaster` or `policy` against the first, averaged over the other part."""
    first, *others = names = list(dict.fromkeys(getattr(recipe, part) for recipe in replays))
    cost = {
        name: np.mean([played.cost for recipe, played in replays.items() if getattr(recipe, part) == name], axis=0)
        for name in names
    }
    source = next(iter(replays.values())).source
    return [Effect(name=name, instead_of=first, saving=saving(cost[name], cost[first], source)) for name in others]


def _curve(name: str, replays: list[Replay]) -> Curve:
    return Curve(name=name, points=sorted(map(costs, replays), key=lambda point: point.average_stock))
