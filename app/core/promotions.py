"""Prices and promotions, past and planned, as signals of each period's demand."""

import numpy as np
from numba import njit

from app.core.arrays import Floats
from app.core.panel import Panel

_FOLLOW = 0.08  # the share of the gap to each new price by which the regular price moves


def prices_are_informative(panel: Panel) -> bool:
    """False for prices off invoice lines: known only where something sold, they give away the answer."""
    if panel.price is None:
        return False
    priced, idle = ~np.isnan(panel.price[:, : panel.periods]), panel.sales == 0
    return bool(priced.any() and (idle.mean() < 0.02 or priced[idle].mean() > priced[~idle].mean() / 2))


def offers(panel: Panel, columns: int) -> Floats:
    """(n, 2, columns): the discount on the regular price, as a log, and the promotion flag. Unknown is 0."""
    signals = np.zeros((len(panel), 2, columns), np.float32)
    if panel.price is not None:
        price = np.ascontiguousarray(panel.price[:, :columns], np.float32)
        signals[:, 0, : price.shape[1]] = _discount(price)
    if panel.promo is not None:
        promo = panel.promo[:, :columns]
        signals[:, 1, : promo.shape[1]] = promo > 0
    return signals


@njit(cache=True, nogil=True, error_model="numpy")
def _discount(price: Floats) -> Floats:
    discount = np.zeros(price.shape, np.float32)
    for i in range(len(price)):
        regular = np.nan
        for t in range(price.shape[1]):
            if price[i, t] > 0:
                now = np.log(price[i, t])
                regular = now if np.isnan(regular) else regular
                discount[i, t] = min(max(regular - now, -1.0), 1.0)
                regular += _FOLLOW * (now - regular)
    return discount
