"""Members turn examples into mean demand. Each is a module with `fit` and `load`; a forecaster blends them."""

from importlib import import_module
from typing import Protocol, cast

from app.core.arrays import Floats
from app.core.forecasting.features.matrix import Examples
from app.core.forecasting.training_set import Lessons

MEMBERS = ("moving_average", "croston_sba", "lightgbm", "neural")
LEARNERS = ("lightgbm", "neural")  # a moving average stands in for these where there is little to learn from

# Each forecaster by name, with the weights of its members.
FORECASTERS: dict[str, dict[str, float]] = {name: {name: 1.0} for name in MEMBERS} | {
    "ensemble": {"lightgbm": 0.4, "neural": 0.4, "moving_average": 0.2}
}


class Member(Protocol):
    def predict(self, examples: Examples) -> Floats:
        """(m,) mean demand, 0 or more, in the steps that the examples are counted in."""

    def save(self) -> bytes: ...


class Kind(Protocol):
    def fit(self, lessons: Lessons, seed: int) -> Member: ...

    def load(self, saved: bytes) -> Member: ...


def kind(name: str) -> Kind:
    """The member's module, imported on first use since its library is slow to load."""
    return cast(Kind, import_module(f"{__name__}.{MEMBERS[MEMBERS.index(name)]}"))
