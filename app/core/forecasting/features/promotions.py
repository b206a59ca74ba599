"""Prices and promotions, past and planned, as signals of each period's demand."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from scipy.ndimage import uniform_filter1d

from app.core.arrays import Floats
from app.core.panel import Panel


def prices_are_informative(panel: Panel) -> bool:
    """False for prices off invoice lines: known only where something sold, they give away the answer."""
    if panel.price is None:
        return False
    priced, idle = ~np.isnan(panel.price[:, : panel.periods]), panel.sales == 0
    return bool(priced.any() and (idle.mean() < 0.02 or priced[idle].mean() > priced[~idle].mean() / 2))


def offers(panel: Panel, columns: int, prices: bool, smoothing: float) -> Floats:
    """(n, 2, columns): the discount on the regular price, as a log, and the promotion flag. Unknown is 0."""
    signals = np.zeros((len(panel), 2, columns), np.float32)
    if prices and panel.price is not None:
        price = np.ascontiguousarray(panel.price[:, :columns], np.float32)
        signals[:, 0, : price.shape[1]] = _discount(price, smoothing)
    if panel.promo is not None:
        promo = panel.promo[:, :columns]
        signals[:, 1, : promo.shape[1]] = promo > 0
    return signals


@njit(cache=True, nogil=True, error_model="numpy")
def reactions(offers: Floats, demand: Floats, expected: Floats) -> Floats:
    """(n, 4, columns): the terms of each series' regression of its log surprise on its two offers, period by period."""
    terms = np.zeros((len(offers), 4, offers.shape[2]), np.float32)
    for i in range(len(offers)):
        weights, usual_surprise, usual_offer = 0.0, 0.0, np.zeros(2)
        for t in range(demand.shape[1]):
            if np.isnan(demand[i, t]) or not expected[i, t] > 0:
                continue
            surprise, weight = np.log((demand[i, t] + 1) / (expected[i, t] + 1)), expected[i, t] / (expected[i, t] + 3)
            weights = 0.95 * weights + weight
            usual_surprise += (surprise - usual_surprise) * weight / weights
            for k in range(2):
                usual_offer[k] += (offers[i, k, t] - usual_offer[k]) * weight / weights
                offer = offers[i, k, t] - usual_offer[k]
                terms[i, k, t], terms[i, 2 + k, t] = weight * offer * (surprise - usual_surprise), weight * offer**2
    return terms


def ended(offers: Floats, periods: int) -> Floats:
    """For the dip after an offer: the one before each period, or how far the mean of several was above its own."""
    before = np.pad(offers[..., :-1], ((0, 0), (0, 0), (1, 0)))
    if periods == 1:
        return before
    return np.asarray((uniform_filter1d(before, periods, mode="constant", origin=periods // 2) - offers).clip(0))


def daily_reactions(offers: Floats, panel: Panel, start: int) -> Floats:
    """As `reactions`, from the change since the same day a week earlier. `offers` and the result begin at `start`."""
    sales = np.where(panel.stockout[:, start:], np.float32(np.nan), panel.sales[:, start:].astype(np.float32))
    return _changes(np.ascontiguousarray(offers), sales)


@njit(cache=True, nogil=True, error_model="numpy")
def _changes(offers: Floats, sales: Floats) -> Floats:
    terms = np.zeros((len(offers), 4, offers.shape[2]), np.float32)
    for i in range(len(offers)):
        for t in range(7, sales.shape[1]):
            discount, promo = offers[i, 0, t] - offers[i, 0, t - 7], offers[i, 1, t] - offers[i, 1, t - 7]
            total = sales[i, t] + sales[i, t - 7]
            if (abs(discount) > 0.02 or promo != 0) and total > 0:
                weight, change = total / (total + 6) / 2, 2 * (sales[i, t] - sales[i, t - 7]) / total
                terms[i, 0, t], terms[i, 1, t] = weight * discount * change, weight * promo * change
                terms[i, 2, t], terms[i, 3, t] = weight * discount**2, weight * promo**2
    return terms


def response(totals: Floats, horizon: int, priors: Sequence[float], chain: Floats | float = 0.0) -> Floats:
    """(G, 2, columns): how much more than the `chain` each group responds, from `reactions` a horizon earlier."""
    past = np.pad(totals.cumsum(axis=2), ((0, 0), (0, 0), (horizon, 0)))[..., : totals.shape[2]]
    return np.asarray((past[:, :2] - chain * past[:, 2:]) / (past[:, 2:] + np.array(priors, np.float32)[:, None]))


@njit(cache=True, nogil=True, error_model="numpy")
def _discount(price: Floats, smoothing: float) -> Floats:
    discount = np.zeros(price.shape, np.float32)
    for i in range(len(price)):
        regular = last = now = np.nan
        for t in range(price.shape[1]):
            if price[i, t] > 0:
                if price[i, t] != last:
                    last, now = price[i, t], np.log(price[i, t])
                regular = now if np.isnan(regular) else regular
                discount[i, t] = min(max(regular - now, -1.0), 1.0)
                regular += smoothing * (now - regular)
    return discount
