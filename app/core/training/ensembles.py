"""The blends of members that `auto` compares, and the newsvendor loss by which it does."""

from itertools import combinations

import numpy as np
from scipy.special import ndtri

from app.core.arrays import Floats
from app.core.forecasting.forecaster import blend
from app.core.inventory.state import Terms
from app.core.training.cross_validation import CrossValidation

Weights = dict[str, float]

_SAFETY_FACTORS = (0.25, 0.5, 0.75, 1.0)  # shares of the textbook safety stock


def candidates(ensemble: Weights) -> dict[str, Weights]:
    """The ensemble, each pair of its members and each member, by name."""
    mixes = {"ensemble": ensemble}
    for size in (2, 1):
        mixes |= {" + ".join(some): dict.fromkeys(some, 1 / size) for some in combinations(ensemble, size)}
    return mixes


def newsvendor_loss(folds: CrossValidation, terms: Terms, weights: Weights, known: int) -> Floats:
    """(n, known) the cost of stocking once, at each origin, for the demand over the lead time and the cycle.

    It is taken at the best of a few safety stocks, so that no blend loses by a bias that a policy would undo.
    """
    targets = folds.targets(known, folds.depth)[:known]
    counted = ~np.isnan(targets) & (np.arange(folds.depth) < (terms.lead + terms.cycle)[:, None])
    means = folds.by_origin(blend(folds.out_of_fold, weights))[:known]
    mean, demand = (np.where(counted, values, 0).sum(axis=2) for values in (means, targets))
    dispersion = np.exp(folds.by_origin(folds.matrix.columns(["dispersion"]))[:known, :, 0])
    deviation = np.sqrt(mean + dispersion * mean**1.5)
    z, holding = ndtri(terms.ratio / (terms.ratio + terms.cycle)), terms.holding * terms.cycle
    overs = ((mean + factor * z * deviation).clip(0) - demand for factor in _SAFETY_FACTORS)
    losses: list[Floats] = [(np.maximum(holding * over, -terms.shortage * over) * folds.unit).T for over in overs]
    return min(losses, key=np.sum)


def average(mixes: list[Weights], shares: Floats) -> Weights:
    """The weights that result from giving each mix its share."""
    weights: Weights = {}
    for mix, share in zip(mixes, shares.tolist(), strict=True):
        for name, weight in mix.items():
            weights[name] = weights.get(name, 0) + share * weight
    return {name: round(weight, 4) for name, weight in weights.items() if weight}
