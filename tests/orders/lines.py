"""Lines for the ordering arithmetic, with no model and no database."""

from functools import partial
from types import SimpleNamespace

import numpy as np
from hypothesis import strategies as st

from app.core.forecasting.forecast import Forecast
from app.core.inventory.state import Stock, Terms
from app.core.planning import policies
from app.core.planning.problem import Limits, PlanningProblem
from tests.core.cases import weekly_terms

textbook = partial(policies.wanted, SimpleNamespace(order=lambda lines: (lines.cheapest(lines.terms.ratio), {})))


def wanting(quantity):
    return lambda projection: (np.full(len(projection), float(quantity)), {})


def lines_for(rates, on_hand=0, lead=2, unit=1, **others):
    """Poisson demand at each rate, the default costs, and nothing on order."""
    n, mean = len(rates), np.tile(np.array(rates, float)[:, None], 12)
    stock = Stock.with_pipeline(np.zeros(n) + on_hand, np.zeros((n, 2)))
    return PlanningProblem(
        Forecast(0, mean, mean * unit, np.full(n, float(unit))), stock, weekly_terms(n, lead), **others
    )


@st.composite
def catalogues(draw, n=30):
    """Every kind of demand, timing, stock and limit, mixed at random."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))

    def some(*values):
        return random.choice(np.array(values, float), n)

    rate, unit = some(0, 0.2, 1, 5, 40, 900), some(1, 1, 0.1)
    mean = rate[:, None] * random.uniform(0.5, 1.5, (n, 14))
    return PlanningProblem(
        Forecast(0, mean, mean * (unit * some(1, 2, 8))[:, None], unit, draw(st.sampled_from([0, 0.3]))),
        Stock(
            rate * some(0, 1, 3, 6), rate[:, None] * random.integers(0, 2, (n, 3)), random.integers(0, 50, (n, 3)) / 7
        ),
        Terms(
            some(0, 3 / 7, 1, 2, 5), some(1, 1, 3 / 7, 4), some(0.05, 0.2), some(0.5, 1, 9), some(np.nan, np.nan, 0.9)
        ),
        Limits(
            min_order=some(0, 0, 10, 35),
            pack_size=some(1, 1, 0.1, 6, 12.5),
            max_stock=some(np.inf, np.inf, 10, 60.5, 3000),
            reserved=some(0, 0, 0, 7),
            ends_in=some(np.inf, np.inf, np.inf, 4),
        ),
        today=draw(st.sampled_from([0, 2 / 7])),
    )
