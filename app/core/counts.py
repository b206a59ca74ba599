"""The distribution of one period's demand: a negative binomial, given by its mean and variance in whole units."""

import math

import numpy as np
from numba import njit
from scipy.special import ndtri

from app.core.arrays import Floats

_STEPS = 300.0  # how many values are walked through, at most, to reach four standard deviations
_LARGE = 50.0  # from this mean on, a gamma distribution is as good and needs no walk


@njit(cache=True, nogil=True, error_model="numpy")
def _recursion(mean: float, variance: float) -> tuple[float, float, float]:
    """P(0), and the a and b of P(k + 1) = P(k) * (a + b * k) / (k + 1)."""
    ratio = max(variance / mean, 1 + 1e-6)
    return math.exp(-mean * math.log(ratio) / (ratio - 1)), mean / ratio, 1 - 1 / ratio


@njit(cache=True, nogil=True, error_model="numpy")
def fill_quantiles(mean: float, variance: float, levels: Floats, normal: Floats, out: Floats) -> None:
    """Write the quantiles at ascending `levels` to `out`. `normal` holds the standard normal's at those levels."""
    if mean < 1e-9:
        out[:] = 0
    elif mean > _LARGE and variance * 4 < mean * mean:
        skew = variance / (9 * mean * mean)  # Wilson and Hilferty's cube root
        for i in range(len(levels)):
            out[i] = np.rint(mean * max(1 - skew + normal[i] * math.sqrt(skew), 0.0) ** 3)
    else:
        stride = math.ceil((mean + 4 * math.sqrt(variance)) / _STEPS)
        chance, a, b = _recursion(mean / stride, variance / stride**2)
        k, below = 0, chance
        for i in range(len(levels)):
            while below < levels[i] and chance > 1e-300:
                chance *= (a + b * k) / (k + 1)
                k += 1
                below += chance
            out[i] = k * stride


@njit(cache=True, nogil=True, error_model="numpy")
def _quantiles(mean: Floats, variance: Floats, levels: Floats, normal: Floats) -> Floats:
    out = np.empty(levels.shape)
    for i in range(len(mean)):
        fill_quantiles(mean[i], variance[i], levels[i], normal[i], out[i])
    return out


def quantiles(mean: Floats, variance: Floats, levels: Floats) -> Floats:
    """(m, Q) quantiles of m distributions. `levels` is (Q,) or (m, Q), ascending, each between 0 and 1."""
    shape = (len(mean), levels.shape[-1])
    normal = np.broadcast_to(ndtri(levels), shape).astype(np.float64, order="C")
    every = np.broadcast_to(levels, shape).astype(np.float64, order="C")
    return _quantiles(mean.astype(np.float64), variance.astype(np.float64), every, normal)


@njit(cache=True, nogil=True, error_model="numpy")
def at_least(sold: float, mean: float, variance: float) -> tuple[float, float]:
    """The mean and variance of demand, given that it was at least `sold`."""
    stride = math.ceil((max(mean, sold) + 4 * math.sqrt(variance)) / _STEPS)
    chance, a, b = _recursion(mean / stride, variance / stride**2)
    mass, first, second = 1.0, mean, variance + mean * mean
    for k in range(math.ceil(sold / stride)):
        mass -= chance
        first -= chance * k * stride
        second -= chance * (k * stride) ** 2
        chance *= (a + b * k) / (k + 1)
    if mass < 1e-4:  # so far out that the forecast says nothing of the tail
        return sold + math.sqrt(variance), variance
    return max(first / mass, sold), max(second / mass - (first / mass) ** 2, 0.0)
