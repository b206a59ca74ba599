"""Croston's method with the Syntetos-Boylan correction: one flat rate for each series."""

import numpy as np
from statsforecast.models import CrostonSBA

from app.core.arrays import Floats
from app.core.features import Examples
from app.core.lessons import Lessons


class Croston:
    def predict(self, examples: Examples) -> Floats:
        width = examples.history.shape[1] + 1
        cases, position = np.unique(examples.series * width + examples.origin, return_inverse=True)
        return np.array([_rate(examples.history[case // width, : case % width]) for case in cases])[position]

    def save(self) -> bytes:
        return b""


def _rate(history: Floats) -> float:
    """statsforecast counts NaN as a sale and zeros before launch as an interval, and raises on an empty series."""
    known = history[~np.isnan(history)]
    if not known.any():
        return 0.0
    return float(CrostonSBA().forecast(known[(known > 0).argmax() :], 1)["mean"][0])


def fit(lessons: Lessons, seed: int) -> Croston:
    return Croston()


def load(saved: bytes) -> Croston:
    return Croston()
