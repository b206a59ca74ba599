"""What a forecaster hands to a policy."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from app.core import distributions
from app.core.arrays import Bools, Floats, Ints, Rows
from app.core.calendar import Calendar
from app.core.forecasting import totals

FLAGS = {
    "no_history": "The series has no known sales, so its forecast is borrowed from others.",
    "short_history": "The series has too few known periods for its forecast to be reliable.",
    "spike_ignored": "An outlier in the last year was not taken as demand.",
    "unexplained_zeros": "Sales stopped for longer than chance explains. If they resumed, or the shelf was empty, "
    "that is taken as a stockout and left out.",
    "dormant": "Nothing has sold for a quarter of a year or more, so the item may have ended.",
    "fallback_moving_average": "There was too little history to train the forecaster, so a moving average stands in.",
}
NAMED_EVENTS = 6
# For one series. One value may stand for all of them.
_SHAPES = {
    "zero_inflation": (),
    "ordinary": (2,),
    "longest_span": (),
    "corrections": (totals.SPANS, len(totals.SCORES)),
    "weekdays": (7,),
    "events": (NAMED_EVENTS, 3),
}
BY_SERIES = ("mean", "variance", "unit", *_SHAPES)


@dataclass(frozen=True)
class Forecast:
    """The distribution of demand for n series over H periods, in stock units.

    first           the calendar's number for column 0
    mean            (n, H)
    variance        (n, H), at least `mean * unit`
    unit            (n,) the step in which demand comes: 1, or a decimal fraction for goods sold by measure
    correlation     between the errors of two periods of one series
    flags           a name in FLAGS to (n,)
    zero_inflation  (n,) as in `distributions`
    ordinary        (n, 2) the mean and variance of a distant period with no season or offer; NaN if not known
    longest_span    (n,) the most periods for which `corrections` were learned; 0 if none were
    corrections     (n, SPANS, SCORES) to the quantiles of demand, as in `totals`
    weekdays        (n, 7) relative demand from Monday to Sunday within a period; all ones if unknown, and for days
    events          (n, NAMED_EVENTS, 3) the next that move the forecast: the place in `event_names`, or -1 for none,
                    the first column that it moves, and the column after the last
    """

    first: int
    mean: Floats
    variance: Floats
    unit: Floats
    correlation: float = 0.0
    flags: dict[str, Bools] = field(default_factory=dict)
    zero_inflation: Floats = field(default_factory=lambda: np.zeros(1))
    ordinary: Floats = field(default_factory=lambda: np.full(1, np.nan))
    longest_span: Floats = field(default_factory=lambda: np.zeros(1))
    corrections: Floats = field(default_factory=lambda: np.zeros(1))
    weekdays: Floats = field(default_factory=lambda: np.ones(1))
    calendar: Calendar = field(default_factory=Calendar)
    events: Floats = field(default_factory=lambda: np.full(1, -1.0))
    event_names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, shape in _SHAPES.items():
            values = np.empty((len(self), *shape), np.float32 if shape else np.float64)
            values[:] = getattr(self, name)
            object.__setattr__(self, name, values)

    def __len__(self) -> int:
        return len(self.mean)

    @property
    def horizon(self) -> int:
        return int(self.mean.shape[1])

    @property
    def calibrated(self) -> Bools:
        return self.longest_span > 0

    def take(self, rows: Rows) -> "Forecast":
        flags = {name: raised[rows] for name, raised in self.flags.items()}
        return replace(self, flags=flags, **{name: getattr(self, name)[rows] for name in BY_SERIES})

    def head(self, horizon: int) -> "Forecast":
        return replace(self, mean=self.mean[:, :horizon], variance=self.variance[:, :horizon])

    def between(self, launch: Floats, end: Floats) -> "Forecast":
        """With no demand before each series' (n,) `launch` or from its `end` on, in periods after the first begins."""
        periods = np.arange(self.horizon)
        share = ((end[:, None] - periods).clip(0, 1) - (launch[:, None] - periods).clip(0, 1)).clip(0)
        return replace(self, **{name: getattr(self, name) * share.astype(np.float32) for name in ("mean", "variance")})

    def closed_on(self, closed: Bools) -> "Forecast":
        """With no demand in these (n, H) periods."""
        return replace(self, mean=self.mean * ~closed, variance=self.variance * ~closed)

    def events_between(self, start: Floats | float, stop: Floats | float) -> Ints:
        """(n, NAMED_EVENTS) places in `event_names` of the events that move demand between these times, and else -1.

        Times are in periods after the first begins, for all series or for each. An event that recurs may come twice.
        """
        event, first, after = self.events.transpose(2, 1, 0)
        return np.where((first < stop) & (after > start), event, -1).T.astype(np.int64)

    def moments(self) -> Floats:
        """(n, H, 3) each period's mean, variance and standard deviation, in steps of the unit."""
        mean, variance = self.mean / self.unit[:, None], self.variance / self.unit[:, None] ** 2
        return np.stack([mean, variance, np.sqrt(variance)], axis=2, dtype=np.float64)

    def quantiles(self, levels: Floats) -> Floats:
        """(n, H, Q) for Q levels between 0 and 1, in any order."""
        order, moments = np.argsort(levels), self.moments()
        steps, plain = np.empty((len(self), self.horizon, len(levels))), ~self.calibrated
        mean, variance, _ = moments[plain].reshape(-1, 3).T
        found = distributions.quantiles(mean, variance, self.zero_inflation[plain].repeat(self.horizon), levels[order])
        steps[plain] = found.reshape(steps[plain].shape)
        if self.calibrated.any():
            others = self.take(self.calibrated)
            for period in range(self.horizon):
                steps[~plain, period] = others._totals(1, moments[~plain, period], levels[order])
        return np.round(steps[..., np.argsort(order)] * self.unit[:, None, None], 9)

    def total_quantiles(self, periods: int, levels: Floats) -> Floats:
        """(n, Q) of the total demand in the first `periods`, at ascending `levels`."""
        return self._totals(periods, self.head(periods).moments().sum(axis=1), levels) * self.unit[:, None]

    def no_demand_chance(self, periods: int) -> Floats:
        """(n,) that nothing at all is wanted in the first `periods`, to the nearest percent."""
        return np.asarray((self.total_quantiles(periods, np.arange(0.5, 100) / 100) == 0).mean(axis=1))

    def _totals(self, periods: int, moments: Floats, levels: Floats) -> Floats:
        spans = np.column_stack([np.full(len(self), periods), moments])
        shape = self.correlation, self.zero_inflation, self.longest_span, self.corrections
        return np.rint(totals.quantiles(spans, *shape, levels)[0]).clip(0)


def concatenate(parts: list[Forecast]) -> Forecast:
    """The series of several forecasts that cover the same periods."""
    names = {name: None for part in parts for name in part.flags}
    joined: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in BY_SERIES}
    return replace(
        parts[0],
        **joined,
        flags={name: np.concatenate([p.flags.get(name, np.zeros(len(p), bool)) for p in parts]) for name in names},
    )
