"""How a week's demand is spread over its days, by empirical Bayes: from the chain, to groups, to each series."""

from collections.abc import Mapping

import numpy as np

from app.core.arrays import Floats, Ints

_CHAIN_VARIANCE = 0.25  # of a weekday's relative demand, before any sales are seen
_LEAST_VARIANCE = 1e-4
_SIGNIFICANT = 9.0  # squared standard errors from which a difference is taken as it stands


def weekday_patterns(sold: Floats, squares: Floats, days: Floats, groups: Mapping[str, Ints]) -> Floats:
    """(n, 7) relative demand from Monday to Sunday, with a mean of 1. All ones for a series with no known day.

    sold     (n, 7) each weekday's total sales, and `squares` (n, 7) the total of their squares
    days     (n, 7) how many days those are, counting days with no sale
    groups   as in a Panel
    """
    n, means = len(sold), sold / days.clip(1)
    noise = (squares - sold * means).sum(axis=1) / (days - 1).clip(0).sum(axis=1).clip(1)
    level = sold.sum(axis=1) / days.sum(axis=1).clip(1)
    # Weighted so that sales vary about as a Poisson's do. With a single week, the variance is taken to be large.
    noise = np.where(days.max(axis=1, initial=0) > 1, noise, level + level**2 / 4)
    weight = (level / (noise + (0.05 * level) ** 2 + 1e-12))[:, None]
    pattern = np.ones((n, 7))
    for codes in [np.zeros(n, np.int64), *sorted(groups.values(), key=lambda c: c.max(initial=0)), np.arange(n)]:
        expected = pattern * days
        expected *= (sold.sum(axis=1) / expected.sum(axis=1).clip(1e-12))[:, None]
        totals = np.zeros((2, codes.max(initial=0) + 2, 7))
        for total, values in zip(totals, (sold, expected), strict=True):
            np.add.at(total, codes[codes >= 0], (weight * values)[codes >= 0])
        pattern *= _shrunk(*totals)[codes]
    pattern /= pattern.mean(axis=1, keepdims=True)
    return np.where(days.any(axis=1, keepdims=True), pattern, 1).astype(np.float32)


def _shrunk(sold: Floats, expected: Floats) -> Floats:
    """(G, 7) ratios, each as far from 1 as the spread between the groups, beyond chance, warrants."""
    excess = ((sold - expected) ** 2 - expected * 6 / 7).sum()
    variance = _CHAIN_VARIANCE if len(sold) == 2 else max(excess / ((expected**2).sum() + 1), _LEAST_VARIANCE)
    surprise = (sold - expected) ** 2 / np.maximum(sold, expected).clip(1e-12)
    prior = 1 / (variance + (surprise - _SIGNIFICANT).clip(0) / expected.clip(1))
    return np.asarray((sold + prior) / (expected + prior))
