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

    def around(self, rows: FeatureMatrix, mean: Floats, factor: Floats, unit: Floats) -> Forecast:
        """n series' forecast for the periods of the (n, H) `factor`, from the same number of first `rows` of each.

        Past those rows, the last level goes on with its factor.
        """
        (n, horizon), learned = factor.shape, len(rows) // len(factor)
        variance, zero_inflation = (values.reshape(n, learned) for values in self.dispersion.around(rows, mean))
        mean, last = mean.reshape(n, learned), np.minimum(np.arange(horizon), learned - 1)
        periods = _grown(mean[:, last], variance[:, last], factor / factor[:, last], unit)
        ordinary = np.hstack(_grown(mean[:, :1], variance[:, :1], 1 / factor[:, :1], unit))
        forecast = Forecast(0, *periods, unit, self.correlation, {}, zero_inflation[:, 0], ordinary)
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


def _grown(mean: Floats, variance: Floats, growth: Floats, unit: Floats) -> tuple[Floats, Floats]:
    """In stock units. The variance beyond a Poisson's grows with the square."""
    variance = (mean * growth + (variance - mean) * growth**2) * unit[:, None] ** 2
    return (mean * growth * unit[:, None]).astype(np.float32), variance.astype(np.float32)
