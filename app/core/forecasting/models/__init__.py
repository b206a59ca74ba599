"""Members turn rows into mean demand. Each is a module with `fit` and `load`; a forecaster blends them."""

from importlib import import_module
from typing import Protocol, cast

from app.core.arrays import Floats
from app.core.forecasting.features.matrix import FeatureMatrix
from app.core.forecasting.training_set import TrainingSet

MEMBERS = ("moving_average", "croston_sba", "lightgbm", "neural")
LEARNERS = ("lightgbm", "neural")  # a moving average stands in for these where there is little to learn from

# Each forecaster by name, with the weights of its members.
FORECASTERS: dict[str, dict[str, float]] = {name: {name: 1.0} for name in MEMBERS} | {
    "ensemble": {"lightgbm": 0.4, "neural": 0.4, "moving_average": 0.2}
}


class Member(Protocol):
    def predict(self, matrix: FeatureMatrix) -> Floats:
        """(m,) mean demand, 0 or more, in the steps that the rows are counted in."""

    def save(self) -> bytes: ...


class Kind(Protocol):
    def fit(self, training_set: TrainingSet, seed: int) -> Member: ...

    def load(self, saved: bytes) -> Member: ...


def kind(name: str) -> Kind:
    """The member's module, imported on first use since its library is slow to load."""
    return cast(Kind, import_module(f"{__name__}.{MEMBERS[MEMBERS.index(name)]}"))
