"""Members' out-of-fold means, blended and given a dispersion, so that policies can rehearse on them."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from app.core.arrays import Floats
from app.core.forecasting.dispersion import Dispersion, fit_dispersion
from app.core.forecasting.forecast import Forecast
from app.core.forecasting.forecaster import blend, in_stock_units
from app.core.planning.policies.newsvendor import Newsvendor
from app.core.planning.simulation import SimulationData
from app.core.training.cross_validation import CrossValidation

_DISPERSION_ROWS = 30_000
_SHIFTS = (-1.1, -0.7, -0.3)


@dataclass(frozen=True)
class Blend:
    weights: dict[str, float]
    dispersion: Dispersion
    correlation: float
    simulation_data: SimulationData


def calibrate(folds: CrossValidation, stage: SimulationData, weights: dict[str, float], known: int) -> Blend:
    """Learn the errors' dispersion and correlation in the first `known` periods of `stage`, and forecast them all."""
    mean = blend(folds.out_of_fold, weights)
    answers = np.where(np.isin(folds.matrix.target, folds.origins[:known]), folds.answers, np.nan)
    rows = np.random.default_rng(folds.seed).permutation(np.flatnonzero(~np.isnan(answers)))[:_DISPERSION_ROWS]
    dispersion = fit_dispersion(folds.matrix.take(rows), mean[rows], answers[rows])
    variance = dispersion.around(folds.matrix, mean)[0]
    correlation = _correlation(folds.by_origin((answers - mean) / np.sqrt(variance + 1e-9)), folds.by_origin(mean))
    return Blend(
        weights, dispersion, correlation, replace(stage, forecasts=_forecasts(folds, mean, dispersion, correlation))
    )


def candidates(
    ensemble: Blend, folds: CrossValidation, known: int
) -> dict[str, tuple[dict[str, float], SimulationData]]:
    """The ensemble, each pair of its members and each member, by name, with the ensemble's dispersion."""
    mixes = {"ensemble": ensemble.weights}
    for size in (2, 1):
        mixes |= {" + ".join(some): dict.fromkeys(some, 1 / size) for some in combinations(ensemble.weights, size)}
    found = {}
    for name, weights in mixes.items():
        mean = blend(folds.out_of_fold, weights)
        forecasts = _forecasts(folds, mean, ensemble.dispersion, ensemble.correlation)
        found[name] = weights, replace(ensemble.simulation_data, forecasts=forecasts).between(0, known)
    return found


def least_cost(simulation_data: SimulationData) -> Floats:
    """(n, T) costs under the best of a few newsvendors, so that no forecaster loses by a bias that one would undo."""
    return min((simulation_data.play(Newsvendor(shift).order).cost for shift in _SHIFTS), key=np.sum)


def average(mixes: list[dict[str, float]], shares: Floats) -> dict[str, float]:
    """The weights that result from giving each mix its share."""
    weights: dict[str, float] = {}
    for mix, share in zip(mixes, shares.tolist(), strict=True):
        for name, weight in mix.items():
            weights[name] = weights.get(name, 0) + share * weight
    return {name: round(weight, 4) for name, weight in weights.items() if weight}


def _forecasts(folds: CrossValidation, mean: Floats, dispersion: Dispersion, correlation: float) -> list[Forecast]:
    """Numbered by column: simulation data has no calendar."""
    mean, variance, zero_inflation = map(folds.by_origin, (mean, *dispersion.around(folds.matrix, mean)))
    unit = folds.unit
    return [
        Forecast(origin, *in_stock_units(mean[t], variance[t], unit), unit, correlation, {}, zero_inflation[t, :, 0])
        for t, origin in enumerate(folds.origins.tolist())
    ]


def _correlation(errors: Floats, mean: Floats) -> float:
    """Between the standardised errors of neighbouring periods, with fast movers weighing more."""
    errors = errors.clip(-3, 3) * mean**0.25
    together, apart = errors[..., 1:] * errors[..., :-1], (errors[..., 1:] ** 2 + errors[..., :-1] ** 2) / 2
    return round(float(np.clip(np.nansum(together) / (np.nansum(apart) + 100), 0, 0.9)), 2)
