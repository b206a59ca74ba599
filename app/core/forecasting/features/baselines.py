"""What a series sells with and without an offer, as geometric means.

An offer that sells far more than its factor says raises the level for weeks. These are little moved by it.
"""

import math

import numpy as np
from numba import njit

from app.core.arrays import Floats, Ints
from app.core.history import smoothing

_FAST, _SLOW = 0.5 ** (1 / 4), 0.5 ** (1 / 20)  # what is left of a period's weight after the next
_DECAYS = np.array([_FAST, _SLOW, _SLOW, _FAST, _SLOW, _FAST])
_FULL_DISCOUNT = 0.15  # from which a period counts wholly as an offer
_PRIOR = 0.3  # periods of evidence for the level's own answer


def features(
    smoothed: smoothing.Demand, factor: Floats, offers: Floats, series: Ints, origin: Ints, ahead: Ints
) -> Floats:
    """(m, BASELINES) of the feature spec, from the (n, columns) factor and (n, 2, columns) offers."""
    which, target = np.searchsorted(smoothed.origins, origin), origin + ahead
    on_offer = np.maximum(offers[:, 1], (offers[:, 0] / _FULL_DISCOUNT).clip(0, 1))
    factor, on_offer, discount = (np.ascontiguousarray(each, np.float32) for each in (factor, on_offer, offers[:, 0]))
    sums, weights = _fading_sums(smoothed.mean, factor, on_offer, discount, smoothed.origins)[:, series, which]
    level, offered = smoothed.statistics[series, which, smoothing.LEVEL], on_offer[series, target]
    base, usual = np.log1p(level * factor[series, target]), np.log1p(level)
    gaps = (sums - weights * np.column_stack([base, base, base, usual, usual, 0 * usual])) / (weights + _PRIOR)
    gaps[:, :3] *= np.column_stack([1 - offered, 1 - offered, offered])
    return np.hstack([gaps, offers[series, :, (target - 1).clip(0)]], dtype=np.float32)


@njit(cache=True, nogil=True, error_model="numpy")
def _fading_sums(demand: Floats, factor: Floats, on_offer: Floats, discount: Floats, origins: Ints) -> Floats:
    """(2, n, origins, 6): the weighted sums behind each mean, and their weights."""
    out, running = np.zeros((2, len(demand), len(origins), len(_DECAYS)), np.float32), np.zeros((2, len(_DECAYS)))
    for i in range(len(demand)):
        running[:], t, launched = 0.0, 0, False
        for place, origin in enumerate(origins):
            while t < origin:
                launched |= demand[i, t] > 0
                known = launched and not np.isnan(demand[i, t])
                sold, offer = np.float64(demand[i, t]) if known else 0.0, np.float64(on_offer[i, t])
                raw, plain = (math.log1p(sold), math.log1p(sold / factor[i, t])) if sold else (0.0, 0.0)
                values = (raw, raw, raw, plain, plain, np.float64(discount[i, t]))
                for k, weight in enumerate((1 - offer, 1 - offer, offer, 1.0, 1.0, 1.0)):
                    running[0, k] = running[0, k] * _DECAYS[k] + known * weight * values[k]
                    running[1, k] = running[1, k] * _DECAYS[k] + known * weight
                t += 1
            out[:, i, place] = running
    return out
