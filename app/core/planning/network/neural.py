"""A neural policy for a whole chain, by hindsight differentiable policy optimisation (Alvo et al., arXiv 2306.11246).

One network is shared by all stores, and another by all sources. Each reads an average of the others, so any number of
stores may be served. They say how much stock a line should have beyond the echelon rule's, which keeps every limit and
objective that the rule knows.

For training, the rule is played once, and is then taken as linear in stock around what it did. That gives the cost of
the whole chain a gradient.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from app.core.arrays import Floats, Ints
from app.core.inventory.simulator import Dynamics, landings, lead_times, scored_periods, simulate
from app.core.networks import Weights, descend, forward, new_layers
from app.core.planning.network import tree
from app.core.planning.network.echelon import Echelon
from app.core.planning.network.episodes import episodes
from app.core.planning.network.features import NAMES, Features
from app.core.planning.policies.newsvendor import prior_strength
from app.core.planning.problem import Plan, PlanningProblem
from app.core.planning.simulation import Simulation

_HIDDEN, _STEPS, _RATE, _DECAY = 16, 40, 0.02, 0.3
_PRIOR = 3.0  # times the evidence that the newsvendor gives its textbook ratio
_FILLINGS = 3  # rounds in which a shortfall is shared out


@dataclass(frozen=True)
class ChainNetwork:
    """`weights` hold the stores' network and the sources' side by side. `share` of what they say is applied."""

    weights: Weights
    share: float = 1.0
    features: Sequence[str] = NAMES

    def __call__(self, problem: PlanningProblem) -> Floats:
        """For `Echelon.extra`."""
        source = np.asarray(problem.source)
        seen = Features.of(problem, source, tuple(self.features))
        columns = (torch.tensor(each, dtype=torch.float64) for each in (*vars(seen).values(), problem.stock.position))
        weights = {name: tensor.double() for name, tensor in self.weights.items()}
        own, shared, scale, ahead, position = columns
        answer = _answer(weights, torch.cat([own, shared], 1), scale, ahead, position, _Links(source))
        return np.asarray(self.share * answer.numpy() * seen.scale)


class _Links:
    """`source`, for tensors."""

    def __init__(self, source: Ints) -> None:
        self.source, self.fed = torch.tensor(source.clip(0)), torch.tensor(source >= 0)
        self.supplies, self.depth = torch.tensor(tree.supplies(source)), torch.tensor(tree.depth(source))

    def total(self, values: Tensor) -> Tensor:
        """Of each source's lines."""
        return torch.zeros_like(values).index_add(0, self.source, values * self.fed)


def _answer(weights: Weights, static: Tensor, scale: Tensor, ahead: Tensor, position: Tensor, links: _Links) -> Tensor:
    """(n,) between -1 and 1. A store also reads how much its source has beyond its needs."""
    spare = ((position - ahead) / (2 * scale + 1e-6)).tanh()[links.source] * (links.fed & ~links.supplies)
    of_stores, of_sources = forward(weights, torch.cat([static, spare[:, None]], 1))[..., 0].tanh()
    return torch.where(links.supplies, of_sources, of_stores)


def fit(rule: Echelon, simulation: Simulation, seed: int) -> ChainNetwork:
    """The simulation has a chain."""
    simulation = episodes(simulation, rule.correlation, seed)
    terms, periods, opening = simulation.terms, len(simulation.forecasts), simulation.opening
    links, record = _Links(np.asarray(simulation.source)), _record(rule, simulation)
    lead, scored = lead_times(terms, periods), scored_periods(simulation.demand, terms).T
    arrivals = _tensor(np.pad(opening.due, ((0, 0), (0, periods + lead.max()))))
    landing = [_tensor(each) for each in landings(lead, arrivals.shape[1])]
    dynamics = replace(Dynamics.of(terms, opening, periods, _tensor), shipped=links.total)
    demand, by_cost = _tensor(np.nan_to_num(simulation.demand.T)), _tensor(np.isnan(terms.service_level))
    holding, shortage, waste = (_tensor(scored * cost) for cost in (terms.holding, terms.shortage, terms.waste))
    # Some of any further stock is sold before an order arrives, where otherwise sales would have been lost.
    ratio = terms.ratio + terms.lead * ~(terms.backorders | links.supplies.numpy())
    slope, on_hand = _tensor(terms.ratio / ratio), _tensor(opening.on_hand)
    weights = new_layers((2 * len(NAMES) + 1, _HIDDEN, 1), torch.Generator().manual_seed(seed), copies=2)
    stake = record["scale"].mean(0) * holding.mean(0)
    prior = _PRIOR * prior_strength(simulation) * stake / (stake.sum() + 1e-9)

    def log_cost() -> Tensor:
        answers = []

        def decide(t: int, on_hand: Tensor, in_transit: Tensor, lasting: Tensor | None) -> Tensor:
            was, position = {name: values[t] for name, values in record.items()}, on_hand + in_transit.sum(1)
            answers.append(by_cost * _answer(weights, was["static"], was["scale"], was["ahead"], position, links))
            more = answers[-1] * was["scale"] - slope * (position - was["position"])
            for level in range(int(links.depth.max()), 0, -1):
                more = more + links.total(((was["need"] + more).relu() - was["need"].relu()) * (links.depth == level))
            asked = (was["need"] + more).relu() * was["due"]
            return _rationed(asked, (on_hand + in_transit[:, 0]).relu(), was["scale"] + 1e-6, links)

        played = simulate(demand, on_hand, arrivals, landing, decide, dynamics)
        _, _, left, unmet, expired = (torch.stack(part) for part in zip(*played, strict=True))
        cost = (holding * left + shortage * unmet + waste * expired).sum()
        return (cost + 1e-9).log() + torch.stack(answers).square().mean(0) @ prior

    return ChainNetwork(descend(weights, log_cost, _STEPS, _RATE, _DECAY))


def _rationed(asked: Tensor, available: Tensor, scale: Tensor, links: _Links) -> Tensor:
    """Every line of a source that is short goes without as many of its deviations, as far as it asks for any."""
    for _ in range(_FILLINGS):
        asking = scale * (asked > 0) * links.fed
        cut = (links.total(asked) - available).relu() / (links.total(asking) + 1e-9)
        asked = (asked - asking * cut[links.source]).relu()
    share = (available / links.total(asked).clamp(min=1e-6)).clamp(max=1)
    return torch.where(links.fed, asked * share[links.source], asked)


def _record(rule: Echelon, simulation: Simulation) -> dict[str, Tensor]:
    """(T, n, ...) what the network reads in each period, the stock that the rule found, and what it wanted."""
    periods = []

    def watch(problem: PlanningProblem, plan: Plan) -> None:
        seen = Features.of(problem, np.asarray(problem.source))
        periods.append(
            {
                "static": np.hstack([seen.own, seen.shared]),
                "scale": seen.scale,
                "ahead": seen.ahead,
                "position": problem.stock.position,
                "need": np.where(np.isnan(plan.working["need"]), -seen.scale, plan.working["need"]),
                "due": np.isnan(problem.limits.fixed) & problem.limits.stocked,
            }
        )

    simulation.play(rule, watch=watch)
    return {name: _tensor(np.stack([each[name] for each in periods])) for name in periods[0]}


def _tensor(values: np.ndarray) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)
