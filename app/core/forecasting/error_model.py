"""From a forecaster's means to the distribution around them, as learned from its out-of-fold errors."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from app.core.arrays import Floats
from app.core.artifact import Saved
from app.core.forecasting.dispersion import Dispersion
from app.core.forecasting.features.matrix import FeatureMatrix
from app.core.forecasting.forecast import Forecast

if TYPE_CHECKING:
    from app.core.forecasting.calibration import Calibration


@dataclass(frozen=True)
class ErrorModel:
    """`correlation` is between the errors of two periods of one series. A short history gives no `calibration`."""

    dispersion: Dispersion
    correlation: float
    calibration: "Calibration | None" = None

    def around(self, rows: FeatureMatrix, mean: Floats, factor: Floats, unit: Floats, cycle: int) -> Forecast:
        """n series' forecast for the periods of the (n, H) `factor`, from the same number of first `rows` of each.

        Past those rows, the level of the last `cycle` goes on with its factor.
        """
        n, learned = len(factor), len(rows) // len(factor)
        variance, zero_inflation = (values.reshape(n, learned) for values in self.dispersion.around(rows, mean))
        mean, last = mean.reshape(n, learned), slice(max(learned - cycle, 0), learned)
        first, known = slice(cycle), factor[:, :learned]
        later = _grown(*_average(mean[:, last], variance[:, last], known[:, last]), factor[:, learned:], unit)
        means, variances = map(np.hstack, zip(_grown(mean, variance, np.ones(1), np.ones(1), unit), later, strict=True))
        ordinary = np.hstack(_grown(*_average(mean[:, first], variance[:, first], known[:, first]), np.ones(1), unit))
        forecast = Forecast(0, means, variances, unit, self.correlation, {}, zero_inflation[:, 0], ordinary)
        if self.calibration is None:
            return forecast
        corrections = self.calibration.corrections(rows.take(slice(None, None, learned)), mean[:, 0])
        return replace(forecast, longest_span=np.array(self.calibration.longest_span), corrections=corrections)

    def save(self) -> Saved:
        calibration = self.calibration.save() if self.calibration else Saved()
        values = {"dispersion": asdict(self.dispersion), "correlation": self.correlation}
        return Saved(values | calibration.values, calibration.files)

    @classmethod
    def load(cls, saved: Saved) -> "ErrorModel":
        errors = cls(Dispersion(**saved.values["dispersion"]), saved.values["correlation"])
        if "calibration" not in saved.values:
            return errors
        from app.core.forecasting import calibration  # torch is slow to import

        return replace(errors, calibration=calibration.load(saved))


def _average(mean: Floats, variance: Floats, factor: Floats) -> tuple[Floats, Floats, Floats]:
    """(n, 1) the mean, variance and factor of one period like these."""
    excess = (variance - mean).sum(axis=1, keepdims=True) / (mean**2).sum(axis=1, keepdims=True).clip(1e-30)
    mean = mean.mean(axis=1, keepdims=True)
    return mean, mean + excess * mean**2, factor.mean(axis=1, keepdims=True)


def _grown(mean: Floats, variance: Floats, factor: Floats, wanted: Floats, unit: Floats) -> tuple[Floats, Floats]:
    """At the `wanted` factor, in stock units. The variance beyond a Poisson's grows with the square."""
    growth = wanted / factor
    variance = (mean * growth + (variance - mean) * growth**2) * unit[:, None] ** 2
    return (mean * growth * unit[:, None]).astype(np.float32), variance.astype(np.float32)
