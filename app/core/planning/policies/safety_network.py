"""The neural policy's networks for all other terms: any cycle or lead time, high ratios, backorders and expiry.

Each reads a line's demand, timing and lot, and moves the newsvendor's cost ratio. More stock therefore never raises
an order, and a higher shortage cost never lowers it. For training, the newsvendor's order-up-to levels are tabled at a
few such shifts. Interpolating them gives the simulated cost a gradient.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from app.core.arrays import Bools, Floats
from app.core.inventory import simulator
from app.core.inventory.projection import Projection
from app.core.inventory.state import Stock, Terms
from app.core.networks import Weights, descend, doubled, forward, new_layers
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
_OF_EXPIRY = ("log_life", "log_demand_in_life")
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
            "log_life": np.log(terms.shelf_life / terms.cycle).clip(-1, 3) - 1,
            "log_demand_in_life": np.log(rate * terms.shelf_life).clip(None, 5) / 2 - 1,
            "log_lot": np.log1p(projection.lot / unit / (rate * terms.cycle + 1)).clip(None, 3),
        }
        return np.column_stack([*(context[name] for name in self.context), np.log(_ratio(terms) / self.usual_ratio)])

    def shift(self, weights: Weights, inputs: Tensor) -> Tensor:
        """(m,). Its slope in the log of the cost ratio is above -1."""
        level, slope = forward(weights, inputs[:, :-1])[0].tanh().unbind(1)
        return self.largest * level + slope / 2 * inputs[:, -1].clamp(-2, 2)


@dataclass(frozen=True)
class SafetyNetwork:
    scaling: Scaling
    weights: Weights

    def shift(self, projection: Projection) -> Floats:
        inputs = torch.tensor(self.scaling.inputs(projection))
        return np.asarray(self.scaling.shift(doubled(self.weights), inputs).numpy())


@dataclass(frozen=True)
class _Tables:
    """The newsvendor's order in each period at each shift: `level` less `slope` times the position, up to `most`.

    inputs       (T, n, context + 1)
    level, most  (T, n, shifts)
    slope        (T, n)
    """

    inputs: Floats
    level: Floats
    most: Floats
    slope: Floats


def fit(kind: str, base: Newsvendor, simulation: Simulation, seed: int) -> SafetyNetwork:
    """Gradient descent on the cost of a simulation of one kind of line, with its lots, late deliveries and losses."""
    terms, (n, periods), opening = simulation.terms, simulation.demand.shape, simulation.opening
    scaling = Scaling(round(float(np.median(_ratio(terms))), 4), CONTEXT + _OF_EXPIRY * (kind == "expiry"))
    inputs, levels, mosts, slope = map(_tensor, vars(_tabled(scaling, base, simulation)).values())
    lead = simulator.lead_times(terms, periods)
    due = _tensor(np.pad(opening.due, ((0, 0), (0, periods + lead.max()))))
    lots, scored = simulation.limits.lots(np.zeros(n)), simulator.scored_periods(simulation.demand, terms).T
    pack, smallest, demand = map(_tensor, (lots.pack, lots.smallest, np.nan_to_num(simulation.demand.T)))
    holding, shortage, waste = (_tensor(scored * cost) for cost in (terms.holding, terms.shortage, terms.waste))
    write_off = _tensor(simulator.write_off_rates(terms, scored.T).sum(axis=1))
    sells, on_hand = _tensor(simulator.sellable(simulation.history, terms).clip(0, 1e30)), _tensor(opening.on_hand)
    landing, shifts = list(map(_tensor, simulator.landings(lead, due.shape[1]))), _tensor(_SHIFTS)
    dynamics = simulator.Dynamics.of(terms, opening, periods, _tensor)
    weights = new_layers((len(scaling.context), _HIDDEN, 2), torch.Generator().manual_seed(seed))
    prior = PENALTIES[kind] * prior_strength(simulation)

    def log_cost() -> Tensor:
        shift = scaling.shift(weights, inputs.flatten(0, 1)).view(periods, n, 1)
        nearness = (1 - (shift.clamp(shifts[0], shifts[-1]) - shifts).abs() / (shifts[1] - shifts[0])).relu()
        level, most = ((table * nearness).sum(-1).unbind() for table in (levels, mosts))

        def decide(t: int, on_hand: Tensor, in_transit: Tensor, _lasting: Tensor | None) -> Tensor:
            wanted = torch.minimum(level[t] - slope[t] * (on_hand + in_transit.sum(1)), most[t]).relu()
            with torch.no_grad():  # The gradient passes straight through the rounding to lots.
                rounding = ((wanted / pack).round() * pack).maximum(smallest) * (2 * wanted > smallest) - wanted
            return wanted + rounding

        played = simulator.simulate(demand, on_hand, due, landing, decide, dynamics)
        ordered, received, left, unmet, expired = (torch.stack(part) for part in zip(*played, strict=True))
        closing = left[-1] + due.sum(1) + (ordered - received).sum(0)
        cost = (holding * left + shortage * unmet + waste * expired).sum() + write_off @ (closing - sells).relu()
        return (cost + 1e-9).log() + prior * shift.square().mean()

    return SafetyNetwork(scaling, descend(weights, log_cost, _STEPS, _RATE, _DECAY))


def _ratio(terms: Terms) -> Floats:
    """What a shortage costs over what a leftover does, which for short-lived goods is mostly waste."""
    return np.where(terms.short_lived, (terms.shortage / (terms.least_holding + terms.waste)).clip(1e-6), terms.ratio)


def _tabled(scaling: Scaling, base: Newsvendor, simulation: Simulation) -> _Tables:
    """How much of a short-lived stock counts depends on its age, so such lines are tabled along the base's play."""
    terms, (n, periods) = simulation.terms, simulation.demand.shape
    level, most = np.zeros((2, periods, n, len(_SHIFTS)))
    tables = _Tables(np.zeros((periods, n, len(scaling.context) + 1)), level, most, np.ones((periods, n)))

    def table(t: int, stock: Stock) -> Floats:
        quantity: Floats = np.zeros(n)
        if (due := (t % terms.cycle == 0) & simulation.limits.stocked).any():
            problem = simulation.problem(t, stock).take(due)
            projection = projected(problem)
            tables.inputs[t, due] = scaling.inputs(projection)
            around = _around_stock if terms.short_lived.all() else _between_empty_and_full
            level[t, due], most[t, due], tables.slope[t, due], quantity[due] = around(base, projection)
            quantity[due] = problem.limits.lots(np.zeros(due.sum())).above(quantity[due])
        return quantity

    if terms.short_lived.all():
        simulator.replay(simulation.demand, terms, table, simulation.opening)
    else:
        for t in range(periods):
            table(t, Stock.with_pipeline(np.zeros(n), np.zeros((n, 1))))
    return tables


def _between_empty_and_full(base: Newsvendor, empty: Projection) -> tuple[Floats, Floats, Floats, Floats]:
    """The order-up-to level with ample stock. Where sales are lost, no order is above that for an empty shelf."""
    ample = np.rint(100 * (empty.timeline.mean.sum(axis=1) / empty.forecast.unit + 10)) * empty.forecast.unit
    full = replace(empty, stock=replace(empty.stock, on_hand=ample))
    level = np.column_stack([ample + base.at_margin(full, shift, -ample) for shift in _SHIFTS])
    most = np.column_stack([base.at_margin(empty, shift) + ample * empty.terms.backorders for shift in _SHIFTS])
    return level, most, np.ones(len(empty)), np.zeros(len(empty))


def _around_stock(base: Newsvendor, projection: Projection) -> tuple[Floats, Floats, Floats, Floats]:
    """The order for this stock, and how it falls with a little more."""
    stock, unit = projection.stock, projection.forecast.unit
    extra = np.rint(np.sqrt(projection.timeline.variance.sum(axis=1)) / unit / 2).clip(2) * unit
    fuller, quantity = (
        replace(projection, stock=replace(stock, on_hand=stock.on_hand + extra)),
        base.at_margin(projection),
    )
    slope = ((quantity - base.at_margin(fuller, least=-extra)) / extra).clip(0, 1)
    level = np.column_stack([base.at_margin(projection, shift) for shift in _SHIFTS])
    level += (slope * stock.position)[:, None]
    return level, level, slope, quantity


def _tensor(array: Floats | Bools) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)
