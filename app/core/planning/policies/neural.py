"""Feed-forward networks trained on simulated cost, by hindsight differentiable policy optimisation.

The method is from Alvo, Russo and Kanoria, arXiv 2306.11246. Each of the two networks is trained if the history has
lines on its kind of terms.
"""

from dataclasses import asdict, dataclass
from typing import cast

import numpy as np
import safetensors.torch
import torch

from app.core.arrays import Bools, Floats
from app.core.artifact import Saved
from app.core.inventory.projection import Projection, by_totals
from app.core.networks import Weights, descend
from app.core.planning.policies import Other, newsvendor, order_network, safety_network
from app.core.planning.policies.episodes import Sampler
from app.core.planning.policies.newsvendor import TOTALS_DECISIONS, Newsvendor
from app.core.planning.policies.order_network import Architecture
from app.core.planning.policies.safety_network import Scaling
from app.core.planning.simulation import Simulation

STEPS, RATE, DECAY = 400, 0.01, 0.5


@dataclass(frozen=True)
class Neural:
    """A network with no weights was not trained, and its lines fall back."""

    fallback: Newsvendor
    architecture: Architecture
    weights: Weights
    scaling: Scaling
    safety_weights: Weights

    def order(self, projection: Projection) -> tuple[Floats, dict[str, Bools]]:
        terms, (least, most) = projection.terms, self.architecture.ratios
        timely = self.architecture.covers(terms) & (projection.timeline.in_cycle.sum(axis=1) == 1)
        timely &= ~projection.by_totals & ~terms.short_lived & bool(self.weights)
        below, above = terms.ratio < least, (terms.ratio > most) | projection.in_tail
        outside = ~timely | below | above
        quantity = self._by_order_network(projection) if timely.any() else np.zeros(len(projection))
        if outside.any():
            # Past either end of the cost range, the order at that end is a bound, so that orders keep rising with cost.
            other = self._by_safety_network(projection) if self.safety_weights else self.fallback.order(projection)[0]
            bounded = [other, np.minimum(other, quantity), np.maximum(other, quantity)]
            quantity = np.select([~timely, below, above], bounded, quantity)
        return quantity, {"fallback_newsvendor": outside & (not self.safety_weights)}

    def _by_order_network(self, projection: Projection) -> Floats:
        steps, terms, unit, shape = projection.timeline, projection.terms, projection.forecast.unit, self.architecture
        arrival = steps.in_cycle.argmax(axis=1)
        columns = arrival[:, None] + np.arange(-arrival.max(), 1)
        mean, variance, arriving = (
            np.take_along_axis(values, columns.clip(0), axis=1) * (columns >= 0) / unit[:, None] ** power
            for values, power in ((steps.mean, 1), (steps.variance, 2), (steps.arriving, 1))
        )
        demand, ratio = (mean, variance, projection.forecast.zero_inflation), terms.ratio.clip(*shape.ratios)
        seen = order_network.policy_inputs(shape, demand, steps.afterwards / unit, terms.lead, ratio)
        futures = order_network.futures(shape, _doubled(self.weights), seen)
        on_hand = torch.tensor(projection.stock.on_hand / unit)
        return np.asarray(order_network.order(*futures, on_hand, list(torch.tensor(arriving.T))).numpy() * unit)

    def _by_safety_network(self, projection: Projection) -> Floats:
        shift = self.scaling.shift(_doubled(self.safety_weights), torch.tensor(self.scaling.inputs(projection)))
        return self.fallback.at_margin(projection, shift.numpy())

    def save(self) -> Saved:
        values = {"order_network": asdict(self.architecture), "safety_network": asdict(self.scaling)}
        weights = {"order_network.safetensors": self.weights, "safety_network.safetensors": self.safety_weights}
        files = {name: safetensors.torch.save(tensors) for name, tensors in weights.items()}
        return Saved(self.fallback.save().values | values, files)


def _doubled(weights: Weights) -> Weights:
    """In double precision, a line rounds the same way alone as in bulk."""
    return {name: tensor.double() for name, tensor in weights.items()}


def fit(simulation: Simulation, seed: int, other: Other) -> Neural:
    terms, fallback = simulation.terms, cast(Newsvendor, other("newsvendor"))
    usual = round(float(np.median(terms.ratio)), 4)
    shape, scaling = Architecture(float(np.clip(usual, *Architecture.ratios))), Scaling(usual)
    weights: Weights = {}
    safety_weights: Weights = {}
    if simulation.decisions:
        timely, by_cost = (
            shape.covers(terms) & ~by_totals(simulation.forecasts[0], terms) & ~terms.short_lived,
            np.isnan(terms.service_level),
        )
        if (rows := by_cost & timely).any():
            weights = _fit_order_network(shape, simulation.take(rows), seed)
        if (rows := by_cost & (~timely | (terms.ratio > shape.ratios[1]))).any():
            safety_weights = safety_network.fit(scaling, fallback, simulation.sample(rows, TOTALS_DECISIONS), seed)
    return Neural(fallback, shape, weights, scaling, safety_weights)


def _fit_order_network(shape: Architecture, simulation: Simulation, seed: int) -> Weights:
    weights, sampler = order_network.new_weights(shape, seed), Sampler(shape, simulation, seed)
    return descend(weights, lambda: sampler.draw().cost(shape, weights), STEPS, RATE, DECAY)


def load(saved: Saved) -> Neural:
    weights, safety = (
        safetensors.torch.load(saved.files[f"{name}_network.safetensors"]) for name in ("order", "safety")
    )
    shape, scaling = Architecture(**saved.values["order_network"]), Scaling(**saved.values["safety_network"])
    return Neural(newsvendor.load(saved), shape, weights, scaling, safety)
