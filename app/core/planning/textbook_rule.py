"""The yardstick: order up to a moving average of demand plus a safety stock of z standard deviations."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from app.core.arrays import Floats
from app.core.inventory.state import DELAY_CHANCES, Terms


@dataclass(frozen=True)
class TextbookRule:
    """The average is over `window` periods, and the deviation over its own. A service level sets its own z."""

    window: int
    deviation_window: int
    z: float

    def __str__(self) -> str:
        return f"A {self.window}-period average over lead time and cycle, plus {self.z:g} standard deviations."

    def order_up_to(self, history: Floats, terms: Terms) -> Floats:
        """(n,) from the (n, T) demand so far, which is NaN where unknown. Lateness adds to span and variance."""
        rate, recent = average(history, self.window), history[:, -self.deviation_window :]
        variance = average((recent - average(recent, self.deviation_window)[:, None]) ** 2, self.deviation_window)
        late = terms.delays @ DELAY_CHANCES
        span, lateness = terms.lead + late + terms.cycle, (terms.delays - late[:, None]) ** 2 @ DELAY_CHANCES
        z = np.where(np.isnan(terms.service_level), self.z, ndtri(terms.service_level))
        return np.asarray(rate * span + z * np.sqrt(variance * span + rate**2 * lateness))


def average(history: Floats, window: int) -> Floats:
    """(n,) the mean of what is known in the last `window` periods, or 0."""
    recent = history[:, -window:]
    return np.asarray(np.nansum(recent, axis=1, dtype=float) / np.sum(~np.isnan(recent), axis=1).clip(1))
