"""Feed-forward networks trained on simulated cost, by hindsight differentiable policy optimisation.

The method is from Alvo, Russo and Kanoria, arXiv 2306.11246. Each network is trained if the history has lines on its
kind of terms.
"""

from dataclasses import asdict, dataclass
from typing import cast

import numpy as np
import safetensors.torch
import torch

from app.core.arrays import Bools, Floats
from app.core.artifact import Saved
from app.core.inventory.projection import Projection, by_totals
from app.core.networks import Weights, descend, doubled
from app.core.planning.policies import Other, newsvendor, order_network, safety_network
from app.core.planning.policies.episodes import Sampler
from app.core.planning.policies.newsvendor import TOTALS_DECISIONS, Newsvendor, kinds
from app.core.planning.policies.order_network import Architecture
from app.core.planning.policies.safety_network import SafetyNetwork, Scaling
from app.core.planning.simulation import Simulation

STEPS, RATE, DECAY = 400, 0.01, 0.5


@dataclass(frozen=True)
class Neural:
    """`safety` is by the kind of line. Lines fall back if their network is missing, or has no weights."""

    fallback: Newsvendor
    architecture: Architecture
    weights: Weights
    safety: dict[str, SafetyNetwork]

    def order(self, projection: Projection) -> tuple[Floats, dict[str, Bools]]:
        terms, (least, most) = projection.terms, self.architecture.ratios
        timely = self.architecture.covers(terms) & (projection.timeline.in_cycle.sum(axis=1) == 1)
        timely &= ~projection.by_totals & ~terms.short_lived & bool(self.weights)
        below, above = terms.ratio < least, (terms.ratio > most) | projection.in_tail
        outside = ~timely | below | above
        quantity = self._by_order_network(projection) if timely.any() else np.zeros(len(projection))
        trained = np.zeros(len(projection), bool)
        if outside.any():
            # Past either end of the cost range, the order at that end is a bound, so that orders keep rising with cost.
            other, trained = self._by_safety_networks(projection)
            bounded = [other, np.minimum(other, quantity), np.maximum(other, quantity)]
            quantity = np.select([~timely, below, above], bounded, quantity)
        return quantity, {"fallback_newsvendor": outside & ~trained}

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
        futures = order_network.futures(shape, doubled(self.weights), seen)
        on_hand = torch.tensor(projection.stock.on_hand / unit)
        return np.asarray(order_network.order(*futures, on_hand, list(torch.tensor(arriving.T))).numpy() * unit)

    def _by_safety_networks(self, projection: Projection) -> tuple[Floats, Bools]:
        """The quantities, and which lines had a network."""
        shift, trained = np.zeros(len(projection)), np.zeros(len(projection), bool)
        for kind, rows in kinds(projection.terms).items():
            if kind in self.safety and rows.any():
                shift[rows], trained[rows] = self.safety[kind].shift(projection)[rows], True
        quantity = self.fallback.at_margin(projection, shift) if trained.any() else shift
        return quantity if trained.all() else np.where(trained, quantity, self.fallback.order(projection)[0]), trained

    def save(self) -> Saved:
        scalings = {kind: asdict(network.scaling) for kind, network in self.safety.items()}
        weights = {"order": self.weights} | {kind: network.weights for kind, network in self.safety.items()}
        files = {f"{name}_network.safetensors": safetensors.torch.save(tensors) for name, tensors in weights.items()}
        values = {"order_network": asdict(self.architecture), "safety_networks": scalings}
        return Saved(self.fallback.save().values | values, files)


def fit(simulation: Simulation, seed: int, other: Other) -> Neural:
    terms, fallback = simulation.terms, cast(Newsvendor, other("newsvendor"))
    shape = Architecture(float(np.clip(round(float(np.median(terms.ratio)), 4), *Architecture.ratios)))
    if not simulation.decisions:
        return Neural(fallback, shape, {}, {})
    timely = shape.covers(terms) & ~by_totals(simulation.forecasts[0], terms) & ~terms.short_lived
    by_cost, others = np.isnan(terms.service_level), ~timely | (terms.ratio > shape.ratios[1])
    weights = _fit_order_network(shape, simulation.take(rows), seed) if (rows := by_cost & timely).any() else {}
    safety = {
        kind: safety_network.fit(kind, fallback, simulation.sample(lines, TOTALS_DECISIONS), seed)
        for kind, of_kind in kinds(terms).items()
        if (lines := by_cost & others & of_kind).any()
    }
    return Neural(fallback, shape, weights, safety)


def _fit_order_network(shape: Architecture, simulation: Simulation, seed: int) -> Weights:
    weights, sampler = order_network.new_weights(shape, seed), Sampler(shape, simulation, seed)
    return descend(weights, lambda: sampler.draw().cost(shape, weights), STEPS, RATE, DECAY)


def load(saved: Saved) -> Neural:
    def weights(name: str) -> Weights:
        return safetensors.torch.load(saved.files[f"{name}_network.safetensors"])

    scalings = saved.values.get("safety_networks", {})
    safety = {kind: SafetyNetwork(Scaling(**scaling), weights(kind)) for kind, scaling in scalings.items()}
    return Neural(newsvendor.load(saved), Architecture(**saved.values["order_network"]), weights("order"), safety)
