"""Suppliers with a minimum or an order cost, under tabled levels: a (Q, S) policy on the planner's own interval."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from app.core.arrays import Floats, Ints
from app.core.inventory.state import Stock
from app.core.planning import order_intervals
from app.core.planning.allocation import Budget
from app.core.planning.forward.problem import ForwardProblem

_EARLY = 0.0  # of a cycle, by which an order comes before its interval has been used up
_MOST_RAISED = 4  # times its value: an order that is further from the minimum waits


class Batching:
    """`rate` is (n,): a period's demand, with that of the lines below a source.

    cover  (n,) the days that an order is to last
    """

    def __init__(self, forward: ForwardProblem, budget: Budget, rate: Floats) -> None:
        now, n, length = forward.now, len(forward), forward.calendar.days
        self._budget, self._holding = budget, now.terms.holding.clip(1e-12)
        self._joint = ((budget.minimum > 0) | (budget.order_cost > 0))[budget.supplier]
        mean = rate[:, None].astype(np.float32)
        scatter = now.forecast.variance.sum(axis=1, keepdims=True) / now.forecast.mean.sum(axis=1, keepdims=True).clip(
            1e-9
        )
        forecast = replace(now.forecast, mean=mean, variance=mean * scatter.clip(1), ordinary=np.full(1, np.nan))
        empty, terms = (
            Stock.with_pipeline(np.zeros(n), np.zeros((n, 1))),
            replace(now.terms, cycle=forward.usual_gap / length),
        )
        steady = replace(
            now,
            forecast=order_intervals.reaching(forecast, now.forecast.horizon),
            stock=empty,
            terms=terms,
            today=0.0,
            source=None,
        )
        intervals = order_intervals.cheapest(steady, budget)
        reachable = budget.shortfall(order_intervals.largest_order(steady)) == 0
        self._ordered_from = reachable & (intervals.pays | (budget.order_cost == 0))
        self.cover: Floats = np.where(self._joint, intervals.cycle * length, forward.usual_gap)

    def __call__(self, due: Ints, gap: Ints, rate: Floats, need: Floats, quantity: Floats, pack: Floats) -> Floats:
        """The (m, P) quantities of the suppliers whose lines have used up an interval, raised to their minimums.

        `need` is what each line lacks of its level, `rate` its demand in a day, and `gap` the days to its next order.
        """
        budget = self._budget.take(due)
        suppliers, supplier = np.unique(budget.supplier, return_inverse=True)
        places = supplier, np.arange(len(due))
        held, valued = (sparse.csr_array((weights, places)) for weights in (self._holding[due], budget.price))
        used_up = np.maximum(self.cover[due], gap) - (1 - _EARLY) * gap
        is_due = held @ (np.maximum(need, 0) - rate * (used_up * (self.cover[due] > gap + 0.5))[:, None]) >= 0
        raising = np.maximum(budget.minimum[suppliers, None] / (valued @ quantity).clip(1e-9), 1)
        is_due &= self._ordered_from[suppliers, None] & (raising < _MOST_RAISED)
        raised = np.ceil(quantity * (raising * is_due)[supplier] / pack - 1e-4).clip(0) * pack
        return np.where(self._joint[due, None], raised, quantity).astype(np.float32)
