"""Orders by the planner itself, asked on every order day and path. Only a small plan can afford it."""

from dataclasses import dataclass, replace

import numpy as np

from app.core.arrays import Floats, Ints
from app.core.planning.allocation import Budget
from app.core.planning.forward.demand import at_level
from app.core.planning.forward.problem import ForwardProblem
from app.core.planning.forward.shelves import Shelves, on_paths
from app.core.planning.network import tree
from app.core.planning.planner import plan
from app.core.planning.problem import Order, PlanningProblem


@dataclass(frozen=True)
class Replanning:
    forward: ForwardProblem
    order: Order

    def __call__(self, due: Ints, shelves: Shelves, believed: Floats) -> Floats:
        """(m, P) for the lines that are `due`, whose levels the planner believes to be as in the (n, P) array."""
        lines = tree.whole_families(self.forward.now.source, due)
        quantity = plan(self.order, self._problem(lines, shelves, believed), explained=False).quantity
        return quantity.reshape(len(lines), -1)[np.searchsorted(lines, due)].astype(np.float32)

    def _problem(self, lines: Ints, shelves: Shelves, believed: Floats) -> PlanningProblem:
        """What POST /orders would solve that morning, with a line for each line and path."""
        forward, day, paths, length = self.forward, shelves.day, shelves.paths, self.forward.calendar.days
        rows, column, elapsed = lines.repeat(paths), forward.columns[day], forward.elapsed[day]
        now = replace(forward.now, source=None).take(rows)
        forecast = at_level(now.forecast, now.forecast.mean[:, column:], believed[lines].ravel().astype(float))
        gaps = forward.gaps[day:, rows]
        limits = replace(
            now.limits,
            reserved=shelves.owed[lines].ravel().astype(float),
            starts_in=now.limits.starts_in - elapsed,
            ends_in=now.limits.ends_in - elapsed,
            fixed=np.where(gaps[0] > 0, np.nan, 0),
            next_order=np.where(gaps.any(axis=0), (gaps > 0).argmax(axis=0), len(gaps)) / length,
        )
        cycle = np.where(gaps[0] > 0, gaps[0], forward.usual_gap[rows]) / length
        source = tree.take(forward.now.source, lines)
        return PlanningProblem(
            replace(forecast, first=forecast.first + int(column)),
            shelves.stock(lines),
            replace(now.terms, cycle=cycle),
            limits,
            max(now.today + elapsed - column, 0),
            now.budget and _on_paths(now.budget, paths),
            None if source is None else on_paths(source, paths),
        )


def _on_paths(budget: Budget, paths: int) -> Budget:
    """Each path has suppliers of its own."""
    minimum, order_cost = budget.minimum.repeat(paths), budget.order_cost.repeat(paths)
    supplier = budget.supplier * paths + np.arange(len(budget.supplier)) % paths
    return replace(budget, supplier=supplier, minimum=minimum, order_cost=order_cost)
