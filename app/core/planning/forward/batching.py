"""Suppliers with a minimum or an order cost, under tabled levels: a (Q, S) policy on the planner's own interval."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from app.core.arrays import Floats, Ints
from app.core.inventory.state import Stock
from app.core.planning import order_intervals
from app.core.planning.allocation import Budget
from app.core.planning.forward.problem import ForwardProblem

_EARLY = 0.75  # of a cycle, by which an order comes before its interval has been used up
_TOP_UPS = 3  # rounds in which an order is raised towards the minimum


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
        self.cover: Floats = np.where(
            budget.order_cost[budget.supplier] > 0, intervals.cycle * length, forward.usual_gap
        )

    def __call__(self, due: Ints, gap: Ints, rate: Floats, need: Floats, in_lots: Callable[[Floats], Floats]) -> Floats:
        """(m, P) nothing until a supplier's lines have nearly used up their cover, and then its minimum or more.

        `need` is what each line lacks of its level, `rate` its demand in a day, and `gap` the days to its next order.
        `in_lots` gives the lines' own quantities for levels that are so much higher.
        """
        budget, cover = self._budget.take(due), np.maximum(self.cover[due], gap)
        suppliers, supplier = np.unique(budget.supplier, return_inverse=True)
        places, minimum = (supplier, np.arange(len(due))), budget.minimum[suppliers, None]
        held, valued = (sparse.csr_array((weights, places)) for weights in (self._holding[due], budget.price))
        is_due = held @ (np.maximum(need, 0) - rate * (cover - _EARLY * gap)[:, None]) >= 0
        is_due &= self._ordered_from[suppliers, None]
        quantity, days = in_lots(np.zeros((), np.float32)), np.zeros(is_due.shape)
        for _ in range(_TOP_UPS):
            value = valued @ quantity
            if not (lacking := (minimum - value).clip(0) * (is_due & (value > 0))).any():
                break
            days += lacking / (valued @ rate).clip(1e-9)
            quantity = in_lots((rate * days[supplier]).astype(np.float32))
        return np.asarray(quantity * (is_due[supplier] | ~self._joint[due, None]))
