"""The distribution of total demand over a span of any length, far into its tail.

It starts as a zero-inflated negative binomial with the periods' summed means and correlated variances. A learned
correction then moves each quantile: see `calibration`. Quantities are in steps of the series' unit.
"""

import math

import numpy as np
from numba import njit
from scipy.special import ndtri

from app.core.arrays import Floats
from app.core.distributions import fill_smooth_quantiles

SCORES = np.array([-2.0, -1.2, 0.0, 1.0, 1.7, 2.3, 3.0])
"""The standard normal quantiles at which corrections are given. Between them, corrections are interpolated."""
SPANS = 3
"""Corrections are given for one period, for the longest span that was learned, and for their geometric mean."""

Span = tuple[float, float, float, float]  # its length, and the sums of its periods' means, variances and deviations
Shape = tuple[float, float, float, Floats]  # correlation, zero inflation, longest span, (SPANS, SCORES) corrections


@njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def fill_total(span: Span, shape: Shape, levels: Floats, scores: Floats, out: Floats) -> float:
    """Write the quantiles at ascending `levels`, whose normal `scores` are given, to `out`. They are not yet rounded.

    Returns the scale of the corrections, which is about the total's standard deviation.
    """
    (length, mean, variance, deviation), (correlation, zero_inflation, longest, corrections) = span, shape
    variance += correlation * max(deviation * deviation - variance, 0.0)
    fill_smooth_quantiles(mean, variance, zero_inflation / max(length, 1.0), levels, scores, out)
    scale = math.sqrt(variance + min(0.1, 10 * mean))
    if longest > 1:
        place = min(math.log(max(length, 1.0)) / math.log(longest), 1.0) * (SPANS - 1)
        short = min(int(place), SPANS - 2)
        longer, knot, highest = place - short, -1, -1e300
        low = slope = 0.0
        for i in range(len(out)):
            while knot < 0 or (knot < len(SCORES) - 2 and scores[i] > SCORES[knot + 1]):
                knot += 1
                low = (1 - longer) * corrections[short, knot] + longer * corrections[short + 1, knot]
                high = (1 - longer) * corrections[short, knot + 1] + longer * corrections[short + 1, knot + 1]
                slope = (high - low) / (SCORES[knot + 1] - SCORES[knot])
            # Past the last knot a correction may go on rising, and never falls.
            score = max(scores[i], SCORES[0]) if slope > 0 else min(max(scores[i], SCORES[0]), SCORES[-1])
            out[i] = highest = max(out[i] + scale * (low + slope * (score - SCORES[knot])), highest)
    return scale


def quantiles(
    spans: Floats, correlation: float, zero_inflation: Floats, longest: Floats, corrections: Floats, levels: Floats
) -> tuple[Floats, Floats]:
    """`fill_total` for m rows: (m, Q) quantiles and (m,) scales. `spans` is (m, 4), and `levels` ascend."""
    spans, zero_inflation, longest = (np.array(a, np.float64, order="C") for a in (spans, zero_inflation, longest))
    corrections = np.array(corrections, np.float32, order="C")
    return _quantiles(spans, correlation, zero_inflation, longest, corrections, levels, ndtri(levels))


@njit(cache=True, nogil=True, error_model="numpy")
def _quantiles(
    spans: Floats,
    correlation: float,
    zero_inflation: Floats,
    longest: Floats,
    corrections: Floats,
    levels: Floats,
    scores: Floats,
) -> tuple[Floats, Floats]:
    out, scale = np.empty((len(spans), len(levels))), np.empty(len(spans))
    for i in range(len(spans)):
        span = spans[i, 0], spans[i, 1], spans[i, 2], spans[i, 3]
        scale[i] = fill_total(
            span, (correlation, zero_inflation[i], longest[i], corrections[i]), levels, scores, out[i]
        )
    return out, scale
