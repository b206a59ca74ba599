"""What the neural policy for chains reads of a problem."""

from dataclasses import dataclass

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.inventory.projection import project
from app.core.inventory.simulator import shipped
from app.core.planning.network import tree
from app.core.planning.network.aims import aim
from app.core.planning.problem import PlanningProblem

NAMES = ("log_demand", "log_variation", "log_rise", "score", "log_lead", "log_cycle", "source_holding", "log_lines")


@dataclass(frozen=True)
class Features:
    """Of n lines. None depends on stock.

    own     (n, F) of a store's order. A source has the average of its stores, as they will be when its order is in.
    shared  (n, F) for a store, the average of its source's stores today. For a source, its own terms.
    scale   (n,) the units that the network's answer is in: about a deviation of the demand that the order covers
    ahead   (n,) the demand below each source over its lead time, against which its stock is read
    """

    own: Floats
    shared: Floats
    scale: Floats
    ahead: Floats

    @classmethod
    def of(cls, problem: PlanningProblem, source: Ints, names: tuple[str, ...] = NAMES) -> "Features":
        terms, unit, supplies = problem.terms, problem.forecast.unit[:, None], tree.supplies(source)
        waits = np.where(source >= 0, terms.lead[source].clip(1), 0)
        aimed = aim(project(problem.forecast, problem.stock, terms, problem.today), np.column_stack([0 * waits, waits]))
        rate, lines = aimed.demand / terms.cycle[:, None] / unit + 0.05, shipped(source, np.ones(len(source)))
        before = aimed.before / np.column_stack([terms.lead, terms.lead + waits]).clip(1e-6) / unit + 0.05
        values = {
            "log_demand": np.log(rate).clip(None, 6) / 3,
            "log_variation": np.log((aimed.deviation + unit / 5) / (aimed.demand + unit / 5)).clip(-2, 2),
            "log_rise": np.log(rate / before).clip(-2, 2) * (terms.lead > 0)[:, None],
            "score": aimed.score - 1.5,
            "log_lead": np.log1p(terms.lead)[:, None] - 1,
            "log_cycle": np.log(terms.cycle).clip(-2, 3)[:, None],
            "source_holding": ((terms.holding[source] / terms.least_holding).clip(0, 1) * (source >= 0))[:, None],
            "log_lines": np.log1p(np.where(supplies, lines, lines[source]))[:, None] / 3,
        }
        today, later = np.stack([np.broadcast_to(values[name], rate.shape) for name in names], axis=2).swapaxes(0, 1)
        weight = aimed.deviation * ~supplies[:, None] + 1e-9
        below = tree.with_below(source, weight)
        now, then = (
            tree.with_below(source, each * weight[:, [k]]) / below[:, [k]] for k, each in enumerate((today, later))
        )
        return cls(
            np.where(supplies[:, None], then, today),
            np.where(supplies[:, None], today * np.isin(names, ("log_lead", "log_cycle")), now[source]),
            np.where(supplies, below[:, 1] / 2, aimed.deviation[:, 0]) * tree.in_chain(source),
            tree.with_below(source, np.diff(aimed.before)[:, 0] * ~supplies),
        )
