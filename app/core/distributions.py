"""The zero-inflated negative binomial: one period's demand in whole units, by its mean, variance and zero inflation.

A period is either idle or has negative-binomial demand. Zero inflation, from 0 to below 1, is the share of the variance
beyond a Poisson's that idle periods account for: high for an item that is bought now and then by the case.
"""

import math

import numpy as np
from numba import njit

from app.core.arrays import Floats

_STEPS = 300.0  # how many values are walked through, at most, to reach four standard deviations
_LARGE = 50.0  # from this mean on, a gamma distribution is as good and needs no walk
_SELDOM_IDLE = 0.02


@njit(cache=True, nogil=True, error_model="numpy")
def _recursion(mean: float, variance: float) -> tuple[float, float, float]:
    """P(0), and the a and b of P(k + 1) = P(k) * (a + b * k) / (k + 1)."""
    ratio = max(variance / mean, 1 + 1e-6)
    return math.exp(-mean * math.log(ratio) / (ratio - 1)), mean / ratio, 1 - 1 / ratio


@njit(cache=True, nogil=True, error_model="numpy")
def _busy(mean: float, variance: float, zero_inflation: float) -> tuple[float, float, float]:
    """The chance of an idle period, and the mean and variance of the others."""
    excess = max(variance - mean, 0.0) / max(mean * mean, 1e-18)
    odds = zero_inflation * excess
    busy = mean * (1 + odds)
    return odds / (1 + odds), busy, busy + busy * mean * (excess - odds)


@njit(cache=True, nogil=True, error_model="numpy")
def _normal_quantile(level: float) -> float:
    """Tukey's lambda approximation, which is within 0.05 from the 0.1% to the 99.9% level."""
    return float(4.91 * (level**0.14 - (1 - level) ** 0.14))


@njit(cache=True, nogil=True, error_model="numpy")
def fill_quantiles(mean: float, variance: float, zero_inflation: float, levels: Floats, out: Floats) -> None:
    """Write the quantiles at ascending `levels` to `out`."""
    idle, mean, variance = _busy(mean, variance, zero_inflation)
    if mean < 1e-9:
        out[:] = 0
    elif mean > _LARGE and variance * 4 < mean * mean:
        for i in range(len(levels)):
            level = (levels[i] - idle) / (1 - idle)
            out[i] = np.rint(_gamma_quantile(mean, variance, _normal_quantile(level))) if level > 0 else 0.0
    else:
        _walk(idle, mean, variance, _STEPS, False, levels, out)


@njit(cache=True, nogil=True, error_model="numpy")
def fill_smooth_quantiles(
    mean: float, variance: float, zero_inflation: float, levels: Floats, scores: Floats, out: Floats
) -> None:
    """As `fill_quantiles`, with each count spread evenly over the half unit on either side: rounding gives it back.

    `scores` are the standard normal quantiles of the `levels`.
    """
    idle, busy_mean, busy_variance = _busy(mean, variance, zero_inflation)
    if mean < 1e-9:
        out[:] = 0
    elif mean > _LARGE and variance * 4 < mean * mean and idle < _SELDOM_IDLE:
        for i in range(len(levels)):
            out[i] = _gamma_quantile(mean, variance, scores[i])
    else:
        _walk(idle, busy_mean, busy_variance, _STEPS / 3, True, levels, out)


@njit(inline="always")
def _gamma_quantile(mean: float, variance: float, score: float) -> float:
    """Wilson and Hilferty's cube-root approximation."""
    skew = variance / (9 * mean * mean)
    return mean * max(1 - skew + score * math.sqrt(skew), 0.0) ** 3


@njit(cache=True, nogil=True, error_model="numpy")
def _walk(idle: float, mean: float, variance: float, steps: float, smooth: bool, levels: Floats, out: Floats) -> None:
    """Add up probabilities until each level is reached, in strides where there are many values."""
    stride = math.ceil((mean + 4 * math.sqrt(variance)) / steps)
    chance, a, b = _recursion(mean / stride, variance / stride**2)
    chance *= 1 - idle
    k, below = 0, idle + chance
    for i in range(len(levels)):
        while below < levels[i] and chance > 1e-300:
            chance *= (a + b * k) / (k + 1)
            k += 1
            below += chance
        within = 0.5 - max(below - levels[i], 0.0) / (chance if k else below) if smooth else 0.0
        out[i] = (k + within) * stride


@njit(cache=True, nogil=True, error_model="numpy")
def _quantiles(mean: Floats, variance: Floats, zero_inflation: Floats, levels: Floats) -> Floats:
    out = np.empty(levels.shape)
    for i in range(len(mean)):
        fill_quantiles(mean[i], variance[i], zero_inflation[i], levels[i], out[i])
    return out


def quantiles(mean: Floats, variance: Floats, zero_inflation: Floats, levels: Floats) -> Floats:
    """(m, Q) quantiles of m distributions. `levels` is (Q,) or (m, Q), ascending, each between 0 and 1."""
    every = np.broadcast_to(levels, (len(mean), levels.shape[-1])).astype(np.float64, order="C")
    return _quantiles(mean.astype(np.float64), variance.astype(np.float64), zero_inflation.astype(np.float64), every)


def draw(mean: Floats, variance: Floats, zero_inflation: Floats, rng: np.random.Generator) -> Floats:
    """(m,) one value from each of m distributions."""
    return quantiles(mean, variance, zero_inflation, rng.random((len(mean), 1)))[:, 0]


@njit(cache=True, nogil=True, error_model="numpy")
def at_least(sold: float, mean: float, variance: float) -> tuple[float, float]:
    """The mean and variance of negative-binomial demand, given that it was at least `sold`."""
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
