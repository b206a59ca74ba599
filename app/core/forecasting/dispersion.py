"""How demand strays from a forecaster's mean, learned from its errors on periods that it did not train on."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma, expit, gammaln, logit

from app.core.arrays import Floats
from app.core.chunks import chunks
from app.core.forecasting.features.matrix import FeatureMatrix
from app.core.forecasting.features.spec import for_errors

_RIDGE = 20.0
_ROWS_AT_ONCE = 65_536
_ZERO_INFLATION = -2.0  # its logit where there is no evidence


@dataclass(frozen=True)
class Dispersion:
    """Distributional regression on a series' own features: a correction to its log dispersion, and zero inflation."""

    features: list[str]
    coefficients: list[list[float]]

    def around(self, matrix: FeatureMatrix, mean: Floats) -> tuple[Floats, Floats]:
        """(m,) variance and zero inflation, as `counts` takes them."""
        inputs = (_inputs(matrix.take(rows), self.features, mean[rows]) for rows in chunks(len(mean), _ROWS_AT_ONCE))
        excess, zero_inflation = np.hstack([_shape(*each, np.array(self.coefficients)) for each in inputs])
        return mean + excess * mean**2, zero_inflation


def fit_dispersion(matrix: FeatureMatrix, mean: Floats, demand: Floats) -> Dispersion:
    """Maximise the likelihood. With little evidence, each series keeps its own dispersion."""
    features = for_errors(matrix.names)
    inputs, own = _inputs(matrix, features, mean)
    mean = mean.clip(1e-3).astype(float)
    weight = np.sqrt(1 + mean)
    weight *= len(weight) / max(weight.sum(), 1)
    # In whitened inputs the optimiser needs few steps.
    values, vectors = np.linalg.eigh(inputs.T @ inputs / 10 + _RIDGE * np.eye(inputs.shape[1]))
    whitening = (vectors / np.sqrt(values)).T

    def surprise(flat: Floats) -> tuple[float, Floats]:
        coefficients = flat.reshape(2, -1) @ whitening
        likelihood, slopes = _likelihood(demand, mean, *_shape(inputs, own, coefficients))
        slope = _RIDGE * coefficients - (weight * slopes) @ inputs
        return _RIDGE * np.square(coefficients).sum() / 2 - weight @ likelihood, (slope @ whitening.T).ravel()

    fitted = minimize(surprise, np.zeros(2 * len(whitening)), jac=True, method="L-BFGS-B", options={"maxiter": 30})
    return Dispersion(features, (fitted.x.reshape(2, -1) @ whitening).tolist())


def _inputs(matrix: FeatureMatrix, features: list[str], mean: Floats) -> tuple[Floats, Floats]:
    """The (m, F) inputs, and the (m,) log excess that each series' own dispersion gives."""
    log_mean, own = np.log(mean.clip(1e-3), dtype=float), matrix.columns(features)
    zeros = logit(0.02 + 0.96 * own[:, features.index("zeros")])
    columns = [np.ones(len(mean)), log_mean, np.log1p(mean), zeros, own]
    return np.column_stack(columns), own[:, features.index("dispersion")] - log_mean / 2


def _shape(inputs: Floats, own: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
    """The variance beyond a Poisson's, over the mean squared, and the zero inflation."""
    correction, zero_inflation = coefficients @ inputs.T
    return np.exp((own + correction).clip(-12, 8)), expit((zero_inflation + _ZERO_INFLATION).clip(-8, 5))


def _likelihood(demand: Floats, mean: Floats, excess: Floats, zero_inflation: Floats) -> tuple[Floats, Floats]:
    """The (m,) log likelihood, less a constant, and its (2, m) slopes in log excess and logit zero inflation."""
    odds = zero_inflation * excess  # of an idle period
    idle, busy_mean, size = odds / (1 + odds), mean * (1 + odds), (1 + odds) / (excess - odds)
    log_p = -np.log1p(busy_mean / size)
    busy = gammaln(demand + size) - gammaln(size) + size * log_p - demand * np.log1p(size / busy_mean)
    either = np.where(demand == 0, np.logaddexp(busy, np.log(odds)), busy)
    was_busy, gap = np.exp(busy - either), (demand - busy_mean) / (size + busy_mean)
    by_size = was_busy * size * (digamma(demand + size) - digamma(size) + log_p - gap)
    by_odds = 1 - was_busy - idle + was_busy * size * gap * idle + by_size * idle
    return either - np.log1p(odds), np.stack(
        [by_odds - by_size, by_odds * (1 - zero_inflation) + by_size * zero_inflation]
    )
