"""Croston's method with the Syntetos-Boylan correction: one flat rate for each series."""

import numpy as np
from statsforecast.models import CrostonSBA

from app.core.arrays import Floats
from app.core.forecasting.features.matrix import FeatureMatrix
from app.core.forecasting.training_set import TrainingSet


class Croston:
    def predict(self, matrix: FeatureMatrix) -> Floats:
        # The rate changes only with a sale, so it is worked out once for each series and last sale.
        width = matrix.history.shape[1] + 1
        sold = np.pad(matrix.history > 0, ((0, 0), (1, 0)))
        last_sale = np.maximum.accumulate(sold * np.arange(width), axis=1)[matrix.series, matrix.origin]
        cases, position = np.unique(matrix.series * width + last_sale, return_inverse=True)
        return np.array([_rate(matrix.history[case // width, : case % width]) for case in cases])[position]

    def save(self) -> bytes:
        return b""


def _rate(history: Floats) -> float:
    """`history` is empty or ends with a sale. statsforecast would count NaN as a sale, and raise on no periods."""
    known = history[~np.isnan(history)]
    sales = np.flatnonzero(known)
    if not len(sales):
        return 0.0
    # The wait for the first sale seeds the interval. Beyond the usual interval, it is time before launch.
    start = sales[0] + 1 - round(np.diff(sales).mean()) if len(sales) > 1 else 0
    return float(CrostonSBA().forecast(known[max(start, 0) :], 1)["mean"][0])


def fit(training_set: TrainingSet, seed: int) -> Croston:
    return Croston()


def load(saved: bytes) -> Croston:
    return Croston()
