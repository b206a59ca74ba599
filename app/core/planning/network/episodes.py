"""The chains on which the neural policy is trained."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from app.core import distributions
from app.core.planning.network import tree
from app.core.planning.simulation import Simulation

_DECISIONS = 40_000
_FAMILIES = 48  # that are aimed for, since the stores of one share their luck
_STORES = 16  # that a family keeps at least, when it is split to make more
_DRAWN = 0.7  # the share that meet demand drawn from the forecast, so that one year's accidents are not learned


def episodes(simulation: Simulation, correlation: float, seed: int) -> Simulation:
    """A sample of the simulation's chains. `correlation` is between the demand drawn for two stores of a family."""
    chained = replace(simulation, budget=None).sample(tree.in_chain(np.asarray(simulation.source)), _DECISIONS)
    return _with_drawn_demand(_multiplied(chained), correlation, np.random.default_rng(seed))


def _multiplied(simulation: Simulation) -> Simulation:
    """Where families are few, large ones are split and small ones copied."""
    source = np.asarray(simulation.source)
    lines, families = np.arange(len(source)), int((source < 0).sum())
    wanted = max(_FAMILIES // families, 1)
    parts = min(max(len(source) // families // _STORES, 1), wanted)
    copies = min(max(parts * _DECISIONS // (len(source) * len(simulation.forecasts)), parts), wanted)
    place = np.argsort(source, kind="stable").argsort()
    rows = [lines[tree.supplies(source) | (place % parts == copy % parts)] for copy in range(copies)]
    firsts = np.cumsum([0, *map(len, rows)])
    links = [np.asarray(tree.take(source, each)) for each in rows]
    joined = np.concatenate([np.where(each < 0, -1, each + first) for each, first in zip(links, firsts, strict=False)])
    return replace(replace(simulation, source=None).take(np.concatenate(rows)), source=joined)


def _with_drawn_demand(simulation: Simulation, correlation: float, rng: np.random.Generator) -> Simulation:
    family, history = tree.family(np.asarray(simulation.source)), simulation.history.copy()
    drawn, selling = (rng.random(len(family)) < _DRAWN)[family], (history > 0).any(axis=1)
    for t, forecast in enumerate(simulation.forecasts):
        shared, own = rng.normal(size=(2, len(family)))
        level = ndtr(np.sqrt(correlation) * shared[family] + np.sqrt(1 - correlation) * own)
        mean, variance, _ = forecast.head(1).moments()[:, 0].T
        demand = distributions.quantiles(mean, variance, forecast.zero_inflation, level[:, None])[:, 0] * forecast.unit
        history[drawn & selling, simulation.start + t] = demand[drawn & selling]
    return replace(simulation, history=history)
