"""Chains of lines with known demand, for tests that need no model and no database."""

from dataclasses import replace
from functools import partial

import numpy as np

from app.core.forecasting.forecast import Forecast
from app.core.inventory.state import Stock, Terms
from app.core.planning import policies
from app.core.planning.policies.newsvendor import Newsvendor
from app.core.planning.problem import Limits, PlanningProblem
from app.core.planning.simulation import Simulation

newsvendor = partial(policies.wanted, Newsvendor())


def chain(rates, on_hand, source=None, dispersion=2, limits=None, **terms):
    """Line 0 buys in 3 periods, and by default supplies the others in 1. Rates are for all periods, or for each."""
    n = len(rates)
    source = np.array([-1] + [0] * (n - 1) if source is None else source)
    mean = np.array([np.broadcast_to(rate, 20) for rate in rates], float)
    usual = Terms(np.where(source < 0, 3, 1), 1, np.where(source < 0, 0.3, 1), 19, np.nan)
    stock = Stock.with_pipeline(np.zeros(n) + on_hand, np.zeros((n, 4)))
    forecast = Forecast(0, mean, dispersion * mean, np.ones(n))
    return PlanningProblem(forecast, stock, replace(usual, **terms), limits or Limits(), source=source)


def with_due(problem, line, *quantities):
    due = problem.stock.due.copy()
    due[line, : len(quantities)] = quantities
    return replace(problem, stock=replace(problem.stock, due=due))


def simulated(problem, copies, periods, seed=0):
    """So many copies of the chain, meeting demand that is drawn from its forecast."""
    n, rng = len(problem.source), np.random.default_rng(seed)
    rows = np.tile(np.arange(n), copies)
    source = np.where(problem.source[rows] < 0, -1, problem.source[rows] + np.arange(len(rows)) // n * n)
    forecast = problem.forecast.take(rows)
    mean, scale = forecast.mean[:, :1], forecast.variance[:, :1] / forecast.mean[:, :1].clip(1e-9) - 1
    demand = rng.poisson(rng.gamma(mean / scale.clip(1e-9), scale.clip(1e-9), (len(rows), 26 + periods))).astype(float)
    return Simulation(demand, 26, 52, problem.terms.take(rows), problem.limits.take(rows), [forecast] * periods, source)
