"""Zipkin's lost-sales cases (Operations Research 56(5), 2008, table 3), and the exact cost of any policy in them."""

import numpy as np
from scipy import sparse, stats

from app.core.forecasting.forecast import Forecast
from app.core.inventory.projection import project
from app.core.inventory.state import Stock, Terms
from app.core.planning.simulation import Simulation
from tests.core.cases import weekly_terms

# By shortage cost, for lead times 1 to 4. Demand is Poisson with mean 5, and holding costs 1.
OPTIMAL = {
    4: (4.04, 4.40, 4.60, 4.73),
    9: (5.44, 6.09, 6.53, 6.84),
    19: (6.68, 7.66, 8.36, 8.89),
    39: (7.84, 9.11, 10.04, 10.79),
}
CASES = [(shortage, lead) for shortage in OPTIMAL for lead in (1, 2, 3, 4)]


def poisson(n, mean=5.0):
    return Forecast(0, np.full((n, 12), mean), np.full((n, 12), mean), np.ones(n))


def simulation(n=640, periods=78):
    """All 16 cases, mixed."""
    shortage, lead = np.array(CASES * (n // 16), float).T
    terms = Terms(lead, np.ones(n), np.ones(n), shortage, np.full(n, np.nan))
    demand = np.random.default_rng(0).poisson(5, (n, periods)).astype(float)
    return Simulation(np.hstack([np.full((n, 1), 5.0), demand]), 1, 52, terms, forecasts=[poisson(n)] * periods)


def long_run_cost(order, shortage, lead):
    """From the stationary distribution of (stock after today's delivery, later deliveries), with no sampling."""
    demand, digits = np.arange(22), 100 ** np.arange(lead)
    chance = stats.poisson.pmf(demand, 5)
    states, successors, new = [], [], np.array([5 * digits.sum()])
    while len(new):
        pipeline = new[:, None] // digits % 100
        stock, terms = (
            Stock.with_pipeline(np.zeros(len(new)), pipeline * 1.0),
            weekly_terms(len(new), lead, 1, shortage),
        )
        coming = np.column_stack([pipeline[:, 1:], np.rint(order(project(poisson(len(new)), stock, terms))[0])])
        states.append(new)
        successors.append(np.maximum(pipeline[:, :1] - demand, 0) + (coming.astype(int) @ digits)[:, None])
        new = np.setdiff1d(successors[-1], np.concatenate(states))
    states = np.concatenate(states)
    share = stationary(states, np.concatenate(successors), chance)
    gap = states[:, None] % 100 - demand
    return share @ np.maximum(gap, -shortage * gap) @ chance


def stationary(states, successors, chance):
    """The long-run share of each state, given the one that follows it after each demand."""
    by_value, n = states.argsort(), len(states)
    to = by_value[np.searchsorted(states, successors.ravel(), sorter=by_value)]
    step = sparse.csr_array((np.tile(chance, n), (to, np.arange(n).repeat(len(chance)))), (n, n))
    share = np.full(n, 1 / n)
    for _ in range(150):
        share = step @ share
    return share / share.sum()
