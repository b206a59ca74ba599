"""Solved problems with an order cost, Poisson demand and holding cost 1, and the exact cost of any policy in them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, stats

from app.core.inventory.state import Stock, Terms
from app.core.planning.allocation import Budget
from app.core.planning.planner import plan
from app.core.planning.problem import PlanningProblem
from tests.core.zipkin import poisson


@dataclass(frozen=True)
class Case:
    mean: float
    lead: int
    shortage: float
    order_cost: float
    backorders: bool
    optimum: float

    def terms(self, n):
        return replace(Terms.uniform(n, self.lead, 1, self.shortage), backorders=np.full(n, self.backorders))

    def budget(self, n):
        """Each line has a supplier to itself."""
        return Budget(np.ones(n), np.arange(n), np.zeros(n), order_cost=np.full(n, self.order_cost))

    def planned(self, order):
        """The planner's orders with that policy and the true distribution, as `long_run_cost` asks for them."""

        def quantities(stock):
            n = len(stock.on_hand)
            problem = PlanningProblem(poisson(n, self.mean), stock, self.terms(n), budget=self.budget(n))
            return plan(order, problem, explained=False).quantity

        return quantities

    def long_run_cost(self, quantities):
        """From the stationary distribution of (stock after today's delivery, later deliveries), with no sampling."""
        demand = np.arange(stats.poisson.ppf(1 - 1e-9, self.mean) + 1)
        chance = stats.poisson.pmf(demand, self.mean)
        number, new, costs, successors = {}, [(0.0,) * max(self.lead, 1)], [], []
        while new:
            number |= {state: len(number) + at for at, state in enumerate(new)}
            states = np.array(new)
            ordered = quantities(Stock.with_pipeline(states[:, 0], states * (np.arange(states.shape[1]) > 0)))
            pipeline = np.column_stack([states, ordered] if self.lead else [states[:, 0] + ordered, 0 * ordered])
            gap = pipeline[:, :1] - demand
            costs += list(np.maximum(gap, -self.shortage * gap) @ chance + self.order_cost * (ordered > 0))
            left = (gap if self.backorders else gap.clip(0)) + pipeline[:, 1:2]
            found = [(stock, *later) for row, later in zip(left, pipeline[:, 2:], strict=True) for stock in row]
            successors += found
            new = sorted(set(found) - set(number))
        n, to = len(number), [number[state] for state in successors]
        step = sparse.csr_array((np.tile(chance, n), (to, np.arange(n).repeat(len(demand)))), (n, n))
        share = np.full(n, 1 / n)
        for _ in range(1000):
            share = (share + step @ share) / 2  # The same distribution, reached even if the chain is periodic.
        return share @ costs / share.sum()


CASES = [
    # Zheng and Federgruen, Operations Research 39(4), 1991
    Case(10, 0, 9, 64, True, 35.022),
    Case(25, 0, 9, 64, True, 54.262),
    Case(50, 0, 9, 64, True, 70.975),
    # Bijvank, Bhulai and Huh, European Journal of Operational Research 241(2), 2015
    Case(5, 2, 14, 5, False, 11.46),
]
