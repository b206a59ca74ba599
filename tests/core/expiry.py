"""The exact long-run cost of any policy where demand is Poisson and goods expire, from its Markov chain."""

from dataclasses import replace

import numpy as np
from scipy import stats

from app.core.inventory.state import Stock, Terms
from app.core.planning.planner import plan
from app.core.planning.problem import PlanningProblem
from tests.core.zipkin import poisson, stationary


def expiring_terms(n, lead, life=3, shortage=100, waste=100):
    return replace(Terms.uniform(n, lead, 0, shortage), shelf_life=life, waste=waste)


def cost_with_expiry(order, lead, life=3, mean=4, shortage=100, waste=100):
    """A state is what is on hand by its periods left, the oldest first, and then what is on order."""
    demand, digits = np.arange(4 * mean + 8), 64 ** np.arange(life - 1 + lead)
    chance = stats.poisson.pmf(demand, mean)
    states, successors, costs, new = [], [], [], np.array([0])
    while n := len(new):
        parts = new[:, None] // digits % 64 * 1.0
        batches, due = parts[:, : life - 1], np.pad(parts[:, life - 1 :], ((0, 0), (0, 1)))
        stock = Stock.with_pipeline(batches.sum(axis=1), due)
        stock = replace(stock, batches=batches, expires_in=np.tile(np.arange(1.0, life), (n, 1)))
        problem = PlanningProblem(poisson(n, float(mean)), stock, expiring_terms(n, lead, life, shortage, waste))
        parts = np.column_stack([parts, plan(order, problem, explained=False).quantity])
        gap = parts[:, None, :life].cumsum(axis=2) - demand[:, None]
        left = np.diff(gap.clip(0), prepend=0)
        following = np.dstack([left[..., 1:], parts[:, None, life:].repeat(len(demand), axis=1)])
        states.append(new)
        successors.append(following.astype(int) @ digits)
        costs.append((waste * left[..., 0] + shortage * (-gap[..., -1]).clip(0)) @ chance)
        new = np.setdiff1d(successors[-1], np.concatenate(states))
    return stationary(np.concatenate(states), np.concatenate(successors), chance) @ np.concatenate(costs)
