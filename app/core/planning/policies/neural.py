"""A feed-forward network trained on simulated cost, by hindsight differentiable policy optimisation.

The method is from Alvo, Russo and Kanoria, arXiv 2306.11246.
"""

from dataclasses import dataclass

import numpy as np
import safetensors.torch
import torch

from app.core.arrays import Bools, Floats
from app.core.artifact import Saved
from app.core.inventory.projection import Projection
from app.core.networks import Weights, descend
from app.core.planning.policies import Other, Policy, newsvendor, order_network
from app.core.planning.policies.episodes import MAX_LEAD, RATIOS, Sampler
from app.core.planning.simulation import SimulationData

STEPS, RATE, DECAY = 400, 0.01, 0.5


@dataclass(frozen=True)
class Neural:
    """With no `weights`, there was no history to train on, and every line falls back."""

    weights: Weights
    fallback: Policy

    def order(self, projection: Projection) -> tuple[Floats, dict[str, Bools]]:
        terms = projection.terms
        timely = (terms.lead <= MAX_LEAD) & (terms.cycle == 1) & (projection.timeline.in_cycle.sum(axis=1) == 1)
        timely &= bool(self.weights)
        below, above = terms.ratio < RATIOS[0], terms.ratio > RATIOS[1]
        outside = ~timely | below | above
        quantity = self._network(projection) if timely.any() else np.zeros(len(projection))
        if outside.any():
            # Past either end of the cost range, the order at that end is a bound, so that orders keep rising with cost.
            plain = self.fallback.order(projection)[0]
            bounded = [plain, np.minimum(plain, quantity), np.maximum(plain, quantity)]
            quantity = np.select([~timely, below, above], bounded, quantity)
        return quantity, {"fallback_newsvendor": outside}

    def _network(self, projection: Projection) -> Floats:
        """In double precision, so that a line rounds the same way alone as in bulk."""
        steps, terms, unit = projection.timeline, projection.terms, projection.forecast.unit
        arrival = steps.in_cycle.argmax(axis=1)
        columns = arrival[:, None] + np.arange(-arrival.max(), 1)
        mean, variance, arriving = (
            np.take_along_axis(values, columns.clip(0), axis=1) * (columns >= 0) / unit[:, None] ** power
            for values, power in ((steps.mean, 1), (steps.variance, 2), (steps.arriving, 1))
        )
        zero_inflation, ratio = projection.forecast.zero_inflation, terms.ratio.clip(*RATIOS)
        seen = order_network.policy_inputs(mean, variance, zero_inflation, steps.afterwards / unit, terms.lead, ratio)
        plan = order_network.plan({name: tensor.double() for name, tensor in self.weights.items()}, seen)
        on_hand = torch.tensor(projection.stock.on_hand / unit)
        return np.asarray(order_network.order(*plan, on_hand, list(torch.tensor(arriving.T))).numpy() * unit)

    def save(self) -> Saved:
        return Saved(self.fallback.save().values, {"neural.safetensors": safetensors.torch.save(self.weights)})


def fit(simulation_data: SimulationData, seed: int, other: Other) -> Neural:
    if not simulation_data.decisions:
        return Neural({}, other("newsvendor"))
    weights, sampler = order_network.new_weights(seed), Sampler(simulation_data, seed)
    return Neural(descend(weights, lambda: sampler.draw().cost(weights), STEPS, RATE, DECAY), other("newsvendor"))


def load(saved: Saved) -> Neural:
    return Neural(safetensors.torch.load(saved.files["neural.safetensors"]), newsvendor.load(saved))
