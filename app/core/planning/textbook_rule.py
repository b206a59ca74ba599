"""The yardstick: order up to a moving average of demand plus a safety stock of z standard deviations."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri

from app.core.arrays import Floats
from app.core.inventory.state import DELAY_CHANCES, Terms

_WEEKS = 26  # of history from which weekdays are averaged


@dataclass(frozen=True)
class TextbookRule:
    """The average is over `window` periods, and the deviation over its own. A service level sets its own z."""

    window: int
    deviation_window: int
    z: float
    by_weekday: bool = field(default=False, kw_only=True)  # for daily history

    def __str__(self) -> str:
        average = f"A {self.window}-period average{', by weekday,' * self.by_weekday}"
        return f"{average} over lead time and cycle, plus {self.z:g} standard deviations."

    def order_up_to(self, history: Floats, terms: Terms) -> Floats:
        """(n,) from the (n, T) demand so far, which is NaN where unknown. Lateness adds to span and variance."""
        late, weight = terms.delays @ DELAY_CHANCES, np.ones(len(history))
        span, lateness = terms.lead + late + terms.cycle, (terms.delays - late[:, None]) ** 2 @ DELAY_CHANCES
        if self.by_weekday:
            factors, history = _weekday_factors(history), history[:, -max(self.window, self.deviation_window) :]
            past = factors[:, np.arange(-history.shape[1], 0) % 7]
            history = history / np.where(past > 0, past, np.nan)
            days = span[:, None] // 7 + (span[:, None] % 7 - np.arange(7)).clip(0, 1)
            weight = (factors * days).sum(axis=1) / span.clip(1e-9)
        rate, recent = average(history, self.window), history[:, -self.deviation_window :]
        variance = average((recent - average(recent, self.deviation_window)[:, None]) ** 2, self.deviation_window)
        z = np.where(np.isnan(terms.service_level), self.z, ndtri(terms.service_level))
        return np.asarray(weight * (rate * span + z * np.sqrt(variance * span + rate**2 * lateness)))


def _weekday_factors(history: Floats) -> Floats:
    """(n, 7) each weekday's mean over the week's, from the next day's on."""
    recent = history[:, -7 * _WEEKS :]
    weeks = np.pad(recent, ((0, 0), (-recent.shape[1] % 7, 0)), constant_values=np.nan)
    means = np.column_stack([average(weeks[:, day::7], _WEEKS) for day in range(7)])
    usual = means.mean(axis=1, keepdims=True)
    return np.asarray(np.divide(means, usual, np.ones(means.shape), where=usual > 0))


def average(history: Floats, window: int) -> Floats:
    """(n,) the mean of what is known in the last `window` periods, or 0."""
    recent = history[:, -window:]
    return np.asarray(np.nansum(recent, axis=1, dtype=float) / np.sum(~np.isnan(recent), axis=1).clip(1))
