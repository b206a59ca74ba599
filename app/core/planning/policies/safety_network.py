"""The neural policy's network for all other terms: any cycle, long or uncertain lead times, high ratios, write-offs.

It reads a line's demand, timing and lot, and moves the cost ratio of the newsvendor on total demand. More stock
therefore never raises an order, and a higher shortage cost never lowers it. For training, the newsvendor's order-up-to
levels are tabled at a few such shifts. Interpolating them gives the simulated cost a gradient.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from app.core.arrays import Floats
from app.core.inventory.projection import Projection
from app.core.inventory.simulator import landings, lead_times, scored_periods, sellable, simulate, write_off_rates
from app.core.inventory.state import Stock
from app.core.networks import Weights, descend, forward, new_layers
from app.core.planning.constraints import projected
from app.core.planning.policies.newsvendor import PENALTIES, Newsvendor, prior_strength
from app.core.planning.simulation import Simulation

CONTEXT = (
    "log_demand",
    "log_dispersion",
    "log_trend",
    "zero_inflation",
    "log_lead",
    "log_cycle",
    "lateness",
    "log_lot",
)
_SHIFTS = np.linspace(-1.5, 1.5, 6)  # none is 0, where training starts and the interpolation would have no slope
_HIDDEN, _STEPS, _RATE, _DECAY = 16, 40, 0.03, 0.3


@dataclass(frozen=True)
class Scaling:
    """What a network was trained to read, which its artifact keeps. Its shift is at most `largest` at `usual_ratio`."""

    usual_ratio: float
    context: Sequence[str] = CONTEXT
    largest: float = float(_SHIFTS[-1])

    def inputs(self, projection: Projection) -> Floats:
        """(n, context + 1), of which the last is the log of the cost ratio over the usual one."""
        terms, steps, unit = projection.terms, projection.timeline, projection.forecast.unit
        rate = projection.demand_in_cycle / terms.cycle / unit + 0.05
        variance = steps.of_cycle(steps.variance).sum(axis=1) / terms.cycle / unit**2 + 0.05
        context = {
            "log_demand": np.log(rate).clip(None, 5) / 2,
            "log_dispersion": np.log(variance / rate).clip(0, 5) / 2,
            "log_trend": np.log((steps.afterwards / unit + 0.05) / rate).clip(-2, 2),
            "zero_inflation": projection.forecast.zero_inflation,
            "log_lead": np.log1p(terms.lead) - 1,
            "log_cycle": np.log(terms.cycle).clip(-2, 3),
            "lateness": np.log1p((terms.delays[:, -1] - terms.delays[:, 0]) / (terms.lead + terms.cycle)),
            "log_lot": np.log1p(projection.lot / unit / (rate * terms.cycle + 1)).clip(None, 3),
        }
        return np.column_stack([*(context[name] for name in self.context), np.log(terms.ratio / self.usual_ratio)])

    def shift(self, weights: Weights, inputs: Tensor) -> Tensor:
        """(m,). Its slope in the log of the cost ratio is above -1."""
        level, slope = forward(weights, inputs[:, :-1])[0].tanh().unbind(1)
        return self.largest * level + slope / 2 * inputs[:, -1].clamp(-2, 2)


def fit(scaling: Scaling, base: Newsvendor, simulation: Simulation, seed: int) -> Weights:
    """Gradient descent on the cost of the whole simulation, with its lots, late deliveries and write-offs."""
    terms, (n, periods), opening = simulation.terms, simulation.demand.shape, simulation.opening
    inputs, tables = _tabled(scaling, base, simulation)
    lead = lead_times(terms, periods)
    arrivals = np.pad(opening.due, ((0, 0), (0, periods + lead.max())))
    lots, scored = simulation.limits.lots(np.zeros(n)), scored_periods(simulation.demand, terms).T
    pack, smallest, demand = _tensors(lots.pack, lots.smallest, np.nan_to_num(simulation.demand.T))
    holding, shortage, write_off = _tensors(
        scored * terms.holding, scored * terms.shortage, write_off_rates(terms, scored.T).sum(axis=1)
    )
    sells, on_hand, due = _tensors(sellable(simulation.history, terms).clip(0, 1e30), opening.on_hand, arrivals)
    landing, shifts = _tensors(np.array(list(landings(lead, arrivals.shape[1]))), _SHIFTS)
    weights = new_layers((len(scaling.context), _HIDDEN, 2), torch.Generator().manual_seed(seed))
    prior = PENALTIES["totals"] * prior_strength(simulation)

    def log_cost() -> Tensor:
        shift = scaling.shift(weights, inputs.flatten(0, 1)).view(periods, n, 1)
        nearness = (1 - (shift.clamp(shifts[0], shifts[-1]) - shifts).abs() / (shifts[1] - shifts[0])).relu()
        level, most = (part.unbind() for part in (tables * nearness).sum(-1))

        def decide(t: int, on_hand: Tensor, in_transit: Tensor, _lasting: None) -> Tensor:
            wanted = torch.minimum(level[t] - on_hand - in_transit.sum(1), most[t]).relu()
            with torch.no_grad():  # The gradient passes straight through the rounding to lots.
                rounding = ((wanted / pack).round() * pack).maximum(smallest) * (2 * wanted > smallest) - wanted
            return wanted + rounding

        played = simulate(list(demand), on_hand, due, list(landing), decide)
        ordered, _, left, lost, _ = (torch.stack(part) for part in zip(*played, strict=True))
        closing = on_hand + due.sum(1) + (ordered - demand + lost).sum(0)
        cost = (holding * left + shortage * lost).sum() + write_off @ (closing - sells).relu()
        return (cost + 1e-9).log() + prior * shift.square().mean()

    return descend(weights, log_cost, _STEPS, _RATE, _DECAY)


def _tabled(scaling: Scaling, base: Newsvendor, simulation: Simulation) -> list[Tensor]:
    """The (T, n, inputs), and (2, T, n, shifts): the order-up-to level, and the order for an empty shelf."""
    n, periods = simulation.demand.shape
    inputs, tables = np.zeros((periods, n, len(scaling.context) + 1)), np.zeros((2, periods, n, len(_SHIFTS)))
    for t in range(periods):
        if (due := (t % simulation.terms.cycle == 0) & simulation.limits.stocked).any():
            empty = projected(simulation.problem(t, Stock.with_pipeline(np.zeros(n), np.zeros((n, 1)))).take(due))
            ample = np.rint(100 * (empty.timeline.mean.sum(axis=1) / empty.forecast.unit + 10)) * empty.forecast.unit
            full = replace(empty, stock=replace(empty.stock, on_hand=ample))
            inputs[t, due] = scaling.inputs(empty)
            tables[0, t, due] = np.column_stack([ample + base.at_margin(full, shift, -ample) for shift in _SHIFTS])
            tables[1, t, due] = np.column_stack([base.at_margin(empty, shift) for shift in _SHIFTS])
    return _tensors(inputs, tables)


def _tensors(*arrays: np.ndarray) -> list[Tensor]:
    return [torch.tensor(array, dtype=torch.float32) for array in arrays]
