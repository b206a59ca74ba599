"""What a forecaster hands to a policy."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from app.core import distributions
from app.core.arrays import Bools, Floats, Rows

FLAGS = {
    "no_history": "The series has no known sales, so its forecast is borrowed from others.",
    "short_history": "The series has too few known periods for its forecast to be reliable.",
    "spike_ignored": "An outlier in the last year was not taken as demand.",
    "fallback_moving_average": "There was too little history to train the forecaster, so a moving average stands in.",
}
BY_SERIES = ("mean", "variance", "unit", "zero_inflation")


@dataclass(frozen=True)
class Forecast:
    """The distribution of demand for n series over H periods, in stock units.

    first        the calendar's number for column 0
    mean         (n, H)
    variance     (n, H), at least `mean * unit`
    unit         (n,) the step in which demand comes: 1, or a decimal fraction for goods sold by measure
    correlation  between the errors of two periods of one series
    flags        a name in FLAGS to (n,)
    zero inflation    (n,) as in `counts`; one value stands for every series
    """

    first: int
    mean: Floats
    variance: Floats
    unit: Floats
    correlation: float = 0.0
    flags: dict[str, Bools] = field(default_factory=dict)
    zero_inflation: Floats = field(default_factory=lambda: np.zeros(1))

    def __post_init__(self) -> None:
        object.__setattr__(self, "zero_inflation", np.broadcast_to(self.zero_inflation, len(self)).astype(np.float64))

    def __len__(self) -> int:
        return len(self.mean)

    @property
    def horizon(self) -> int:
        return int(self.mean.shape[1])

    def take(self, rows: Rows) -> "Forecast":
        flags = {name: raised[rows] for name, raised in self.flags.items()}
        return replace(self, flags=flags, **{name: getattr(self, name)[rows] for name in BY_SERIES})

    def head(self, horizon: int) -> "Forecast":
        return replace(self, mean=self.mean[:, :horizon], variance=self.variance[:, :horizon])

    def quantiles(self, levels: Floats) -> Floats:
        """(n, H, Q) for Q levels between 0 and 1, in any order."""
        order, unit = np.argsort(levels), self.unit[:, None]
        mean, variance = (self.mean / unit).ravel(), (self.variance / unit**2).ravel()
        steps = distributions.quantiles(mean, variance, self.zero_inflation.repeat(self.horizon), levels[order])
        return np.round(steps[:, np.argsort(order)].reshape(*self.mean.shape, len(levels)) * unit[..., None], 9)


def concatenate(parts: list[Forecast]) -> Forecast:
    """The series of several forecasts that cover the same periods."""
    names = {name: None for part in parts for name in part.flags}
    joined: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in BY_SERIES}
    return replace(
        parts[0],
        **joined,
        flags={name: np.concatenate([p.flags.get(name, np.zeros(len(p), bool)) for p in parts]) for name in names},
    )
