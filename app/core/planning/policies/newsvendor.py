"""Order the unit that just pays for itself: a myopic newsvendor, with a cost ratio corrected on the user's history.

The textbook ratio orders too much where sales are lost. A stockout lasts several cycles, and a unit bought early saves
only one of their sales. No forecast's distribution is exactly right, either.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cache, partial

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.artifact import Saved
from app.core.inventory.projection import PATHS_RATIO, Projection, by_totals
from app.core.inventory.state import Terms
from app.core.planning.policies import Other
from app.core.planning.simulation import Simulation

# The evidence given to the textbook ratio. Periods count as well as decisions, since all series share a season's luck.
_PRIOR_DECISIONS, _PRIOR_PERIODS = 100, 1.5
_SPEED_PENALTY = 0.5  # a few fast movers decide `by_speed`, so 0.1 of it must save half a percent
# For each kind of line. A few stockouts decide the cost at a high ratio, so they are weaker evidence than daily waste.
PENALTIES = {"totals": 20.0, "backorder": 5.0, "expiry": 1.0}
TOTALS_DECISIONS = 10_000  # that are tuned on. They take longer, and little is learned from them.
_PATHS_DECISIONS = 30_000
_LARGEST = 2.0


@dataclass(frozen=True)
class Newsvendor:
    """The logs by which the cost ratio is corrected.

    shift, by_speed  on paths: shift + by_speed * the log of the line's demand, about
    exposure         of the lines that those were learned on. They fade for lines with less.
    totals_shift     on total demand
    overlap          the share of the lead time over which an unlikely stockout is counted as one and the same
    backorder_shift  where customers wait, and `expiry_shift` for short-lived goods
    """

    shift: float = 0.0
    by_speed: float = 0.0
    exposure: float = 0.0
    totals_shift: float = 0.0
    overlap: float = 0.6
    backorder_shift: float = 0.0
    expiry_shift: float = 0.0

    def order(self, projection: Projection) -> tuple[Floats, dict[str, Bools]]:
        quantity: Floats = np.zeros(len(projection))
        if (plain := ~projection.by_totals & ~projection.terms.short_lived).any():
            quantity = self.on_paths(projection) * plain
        if (others := ~plain | projection.in_tail).any():
            quantity = np.maximum(quantity, self.at_margin(projection) * others)
        return quantity, {}

    def on_paths(self, projection: Projection) -> Floats:
        terms = projection.terms
        rate = projection.demand_in_cycle / terms.cycle / projection.forecast.unit
        shift = self.shift + self.by_speed * (np.log1p(rate).clip(0, 5) - 1)
        if self.exposure:
            shift *= np.minimum(_exposure(terms) / self.exposure, 1)
        ratio = np.where(projection.in_tail, np.minimum(terms.ratio, PATHS_RATIO * terms.cycle), terms.ratio)
        return projection.cheapest(_corrected(ratio, terms.cycle, shift))

    def at_margin(self, projection: Projection, shift: Floats | float = 0.0, least: Floats | float = 0.0) -> Floats:
        """By `Projection.paying`, with a further `shift`, and from the quantity `least` up."""
        terms, kind = projection.terms, kinds(projection.terms)
        shift = shift + np.select(list(kind.values()), [getattr(self, f"{name}_shift") for name in kind])
        ratio = _corrected(terms.ratio, np.where(terms.backorders, 1, np.minimum(terms.cycle, terms.shelf_life)), shift)
        overlap = self.overlap * terms.lead * ~terms.short_lived
        return projection.paying(ratio, terms.cycle / (terms.cycle + overlap), least + 0 * ratio)

    def save(self) -> Saved:
        return Saved({"newsvendor": asdict(self)})


def kinds(terms: Terms) -> dict[str, Bools]:
    """Each line is of one kind. A correction that is learned on one kind is not applied to another."""
    backorder = terms.backorders & ~terms.short_lived
    return {"totals": ~backorder & ~terms.short_lived, "backorder": backorder, "expiry": terms.short_lived}


def _corrected(ratio: Floats, cycle: Floats, shift: Floats | float) -> Floats:
    """A unit for the cycle's last period is sure to wait for it. Only the rest of the ratio is corrected."""
    waiting = np.minimum((cycle - 1).clip(0), ratio)
    return np.asarray(waiting + (ratio - waiting) * np.exp(shift))


def _exposure(terms: Terms) -> Floats:
    """How many cycles' demand an order is placed blind to, as a log. With none, the textbook ratio is right."""
    return np.log1p(terms.lead / terms.cycle)


def prior_strength(simulation: Simulation) -> float:
    """The share of the cost that a correction of 1 must save."""
    return _PRIOR_DECISIONS / max(simulation.decisions, 1) + _PRIOR_PERIODS / max(len(simulation.forecasts), 1)


def fit(simulation: Simulation, seed: int, other: Other) -> Newsvendor:
    """Each correction is learned from the lines that use it."""
    best = Newsvendor()
    if not simulation.decisions:
        return best
    terms = simulation.terms
    at_margin, by_cost = by_totals(simulation.forecasts[0], terms) | terms.short_lived, np.isnan(terms.service_level)
    if (rows := by_cost & ~at_margin).any():
        best = replace(best, exposure=round(float(np.median(_exposure(terms)[rows])), 6))
        steps = [("shift", 0.3), ("shift", 0.15), ("by_speed", 0.1)]
        best = _search(partial(_penalised_cost, simulation.sample(rows, _PATHS_DECISIONS)), best, steps)
    for kind, of_kind in kinds(terms).items():
        if (rows := by_cost & at_margin & of_kind).any():
            cost = partial(_penalised_cost, simulation.sample(rows, TOTALS_DECISIONS))
            best = _search(cost, best, [(f"{kind}_shift", 0.3)])
    return best


def _penalised_cost(simulation: Simulation, policy: Newsvendor) -> float:
    squares = policy.shift**2 + (2 * policy.by_speed) ** 2
    squares += sum(penalty * getattr(policy, f"{kind}_shift") ** 2 for kind, penalty in PENALTIES.items())
    penalty = prior_strength(simulation) * squares + _SPEED_PENALTY * policy.by_speed**2
    return float(simulation.play(policy.order).cost.sum() * (1 + penalty))


def _search(cost: Callable[[Newsvendor], float], best: Newsvendor, steps: list[tuple[str, float]]) -> Newsvendor:
    """Coordinate descent: the cost is a step function of each coefficient, so it has no gradient."""
    cost = cache(cost)
    for name, size in steps:
        for step in (-size, size):
            while abs(value := round(getattr(best, name) + step, 6)) <= _LARGEST:
                if cost(moved := replace(best, **{name: value})) >= cost(best):
                    break
                best = moved
    return best


def load(saved: Saved) -> Newsvendor:
    return Newsvendor(**saved.values["newsvendor"])
