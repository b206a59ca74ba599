"""Model selection by the Bayesian bootstrap: candidates' costs are compared on resampled series and periods."""

import numpy as np

from app.core.arrays import Floats

_RESAMPLES = 200
_RUN = 4  # periods that are resampled together, since stock carries over
_LEAST_SHARE = 0.15


def shares_won(costs: list[Floats], seed: int, head_start: float = 0.0) -> Floats:
    """For candidates' (n, T) costs, the share of resamples in which each is cheapest.

    The first wins ties, and is let off the share `head_start` of its cost.

    Small shares are dropped, since each would cost time at every order for next to nothing.
    """
    rng, (n, periods) = np.random.default_rng(seed), costs[0].shape
    by_series = rng.exponential(size=(_RESAMPLES, n))
    by_period = rng.exponential(size=(_RESAMPLES, periods // _RUN + 1)).repeat(_RUN, axis=1)[:, :periods]
    totals = np.array([((by_series @ cost) * by_period).sum(axis=1) for cost in costs])
    totals[0] *= 1 - head_start
    shares = np.bincount(totals.argmin(axis=0), minlength=len(costs)) / _RESAMPLES
    shares[shares < min(_LEAST_SHARE, shares.max())] = 0
    return np.asarray(shares / shares.sum())
