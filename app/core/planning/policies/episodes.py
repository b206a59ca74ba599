"""Short stretches of a simulation, at many lead times and cost ratios, and what the network's orders cost."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from app.core import distributions
from app.core.arrays import Floats, Ints
from app.core.inventory.simulator import landings, simulate
from app.core.inventory.timeline import look_ahead
from app.core.networks import Weights
from app.core.planning.policies import order_network
from app.core.planning.policies.order_network import Architecture, PolicyInputs
from app.core.planning.simulation import Simulation

_BATCH = 384
_ORDERS = 10
_OWN_TERMS = 0.65  # the share of episodes at the series' own lead time, and at its own costs
_DRAWN = 0.7  # the share that meet demand drawn from the forecast, so that one year's accidents are not learned


@dataclass(frozen=True)
class Episodes:
    """B series that each order N times with one lead time. Quantities are in steps of the unit.

    rows, periods  (B,) and (N, B): where in the simulation each order is placed
    policy_inputs        for those N * B orders
    demand         (N + lead, B)
    opening        (1 + lead, B) on hand, then in transit
    afterwards     (B,) mean demand a period after the end
    weight         (B,) makes the mean cost stand for the whole simulation, with no cost ratio drowning the others
    """

    rows: Ints
    periods: Ints
    policy_inputs: PolicyInputs
    demand: Tensor
    opening: Tensor
    afterwards: Tensor
    weight: Tensor

    def cost(self, shape: Architecture, weights: Weights) -> Tensor:
        """Mean cost an order, in unit-periods of holding. It has a gradient because the demand is fixed."""
        orders, batch = self.periods.shape
        lead, plans = (
            len(self.opening) - 1,
            [part.chunk(orders) for part in order_network.futures(shape, weights, self.policy_inputs)],
        )

        def decide(t: int, on_hand: Tensor, in_transit: Tensor, _lasting: None) -> Tensor:
            if t >= orders:
                return torch.zeros(batch)
            return order_network.order(plans[0][t], plans[1][t], plans[2][t], on_hand, in_transit[:, :lead].unbind(1))

        arrivals = torch.nn.functional.pad(self.opening[1:].T, (0, orders))
        landing = map(torch.tensor, landings(np.full((1, orders + lead), lead), orders + lead))
        played = simulate(self.demand, self.opening[0], arrivals, landing, decide)[lead:]
        _, _, left, lost, _ = zip(*played, strict=True)
        # What is left at the end would have gone on being held.
        surplus = (left[-1] - self.afterwards - self.afterwards.sqrt()).relu()
        ending = left[-1] / 4 + surplus * (surplus / (2 * self.afterwards)).clamp(max=10)
        total = torch.stack(left).sum(0) + self.policy_inputs.ratio[:batch] * torch.stack(lost).sum(0) + ending
        return torch.mean(total * self.weight / orders)


class Sampler:
    """Draws episodes from a simulation that has at least one period. Fast movers come up more often."""

    def __init__(self, shape: Architecture, simulation: Simulation, seed: int, drawn: float = _DRAWN) -> None:
        self.shape, unit = shape, simulation.forecasts[0].unit[:, None]
        self.rng, self.terms, self.drawn = np.random.default_rng(seed), simulation.terms, drawn
        self.mean = np.stack([f.mean / unit for f in simulation.forecasts], axis=1).astype(np.float32)
        self.variance = np.stack([f.variance / unit**2 for f in simulation.forecasts], axis=1).astype(np.float32)
        self.zero_inflation = np.stack([f.zero_inflation for f in simulation.forecasts], axis=1)
        self.demand, self.look_ahead = simulation.demand / unit, look_ahead(simulation.forecasts[0].calendar)
        self.size = np.sqrt(self.variance[:, :, 0].mean(axis=1, dtype=float) + 0.3)

    def draw(self) -> Episodes:
        rng, (n, periods, depth) = self.rng, self.mean.shape
        rows = rng.choice(n, _BATCH, p=self.size / self.size.sum())
        lead = int(self.terms.lead[rows[0]] if rng.random() < _OWN_TERMS else rng.integers(self.shape.max_lead + 1))
        anywhere = np.exp(rng.uniform(np.log(self.shape.ratios[0]), np.log(self.shape.ratios[1]), _BATCH))
        ratio = np.where(rng.random(_BATCH) < _OWN_TERMS, self.terms.ratio[rows].clip(*self.shape.ratios), anywhere)
        # A simulation that is too short for the episode is played again from its start.
        t = (
            rng.integers(max(periods - _ORDERS - lead, 0) + 1, size=_BATCH) + np.arange(_ORDERS + lead)[:, None]
        ) % periods
        ahead = np.arange(lead + 1 + self.look_ahead).clip(0, depth - 1)
        mean, variance = (a[rows, t[:_ORDERS]][..., ahead].reshape(-1, len(ahead)) for a in (self.mean, self.variance))
        afterwards, until = mean[:, lead + 1 :].mean(axis=1), slice(lead + 1)
        leads, ratios = np.full(len(mean), float(lead)), np.tile(ratio, _ORDERS)
        zero_inflation = self.zero_inflation[rows, t[:_ORDERS]].ravel()
        demand = mean[:, until], variance[:, until], zero_inflation
        seen = order_network.policy_inputs(self.shape, demand, afterwards, leads, ratios)
        opening = np.rint(self.mean[rows, t[0], 0] * rng.uniform(0, 1.6, (lead + 1, _BATCH)))
        values = (self._demand(rows, t), opening, afterwards[-_BATCH:] + 0.05, 1 / (self.size[rows] * np.sqrt(ratio)))
        return Episodes(rows, t[:_ORDERS], seen, *(torch.tensor(value, dtype=torch.float32) for value in values))

    def _demand(self, rows: Ints, t: Ints) -> Floats:
        actual, forecast = (
            self.demand[rows, t],
            (self.mean[rows, t, 0], self.variance[rows, t, 0], self.zero_inflation[rows, t]),
        )
        mean, variance, zero_inflation = map(np.ravel, forecast)
        drawn = distributions.draw(mean, variance, zero_inflation, self.rng).reshape(t.shape)
        return np.where(np.isnan(actual) | (self.rng.random(_BATCH) < self.drawn), drawn, actual)
