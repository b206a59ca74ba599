"""How far demand strays from a forecaster's mean, learned from its errors on periods that it did not train on."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma, gammaln

from app.core.arrays import Floats
from app.core.features import OWN, Examples

_RIDGE = 20.0


@dataclass(frozen=True)
class Spread:
    """variance = mean + mean ** 1.5 * exp(the series' own spread + a linear correction)."""

    coefficients: list[float]

    def variance(self, examples: Examples, mean: Floats) -> Floats:
        inputs, offset = _inputs(examples, mean)
        return np.asarray(mean + mean**2 * np.exp((offset + inputs @ np.array(self.coefficients)).clip(-12, 8)))


def fit_spread(examples: Examples, mean: Floats, demand: Floats) -> Spread:
    """Maximise the negative-binomial likelihood. With little evidence, each series keeps its own spread."""
    inputs, offset = _inputs(examples, mean)
    mean = mean.clip(1e-3).astype(float)
    weight = np.sqrt(1 + mean)
    weight /= weight.sum() / max(len(weight), 1) or 1
    centre = inputs.sum(axis=0) / max(len(inputs), 1) * (np.arange(inputs.shape[1]) > 0)
    inputs -= centre

    def surprise(coefficients: Floats) -> tuple[float, Floats]:
        size = np.exp(-(offset + inputs @ coefficients).clip(-12, 8))
        log_p = np.log(size / (size + mean))
        likelihood = gammaln(demand + size) - gammaln(size) + size * log_p - demand * np.log(size + mean)
        slope = size * (digamma(demand + size) - digamma(size) + log_p + (mean - demand) / (size + mean))
        penalty = _RIDGE * coefficients
        return penalty @ coefficients / 2 - weight @ likelihood, penalty + (weight * slope) @ inputs

    fitted = minimize(surprise, np.zeros(inputs.shape[1]), jac=True, method="L-BFGS-B", options={"maxiter": 40}).x
    fitted[0] -= centre @ fitted
    return Spread(fitted.tolist())


def _inputs(examples: Examples, mean: Floats) -> tuple[Floats, Floats]:
    log_mean = np.log(mean.clip(1e-3), dtype=float)
    columns = [np.ones(len(mean)), log_mean, np.log1p(mean), examples.features[:, : len(OWN)]]
    return np.column_stack(columns), examples.features[:, OWN.index("spread")] - log_mean / 2
