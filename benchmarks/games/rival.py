"""The textbook safety-stock rule. It is told the true demand and lateness, and is tuned in hindsight."""

import itertools
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.games.businesses import Business
from benchmarks.games.erp import Json
from benchmarks.games.history import Array
from benchmarks.games.stock import Stock, play, summary


class Textbook:
    """A moving average over `window` periods. If `seasonal`, by each series' weekdays or the catalogue's weeks."""

    def __init__(self, business: Business, window: int, seasonal: int) -> None:
        terms, observed = business.terms, business.history.observed
        factor = _seasonal_factors(business) ** seasonal
        adjusted = (observed / factor[:, : observed.shape[1]]).T
        self._level = adjusted.rolling(window, 1).mean().ffill().fillna(0).to_numpy()
        self._sd = adjusted.rolling(max(window, 26), 2).std().fillna(0).to_numpy()
        self._cumulative = np.broadcast_to(factor.cumsum(axis=1), (len(observed), factor.shape[1]))
        self._late_variance = business.late.var(axis=1)
        span = terms.lead + terms.cycle + business.late.mean(axis=1).round().astype(int)
        self._span = np.where(terms.life == 1, 1, span)

    def order(self, t: int, stock: Stock, z: float, centre_z: float = 0.0) -> Array:
        """Up to expected demand plus z standard deviations. A centre orders on echelon stock, and shares pro rata."""
        terms, position = stock.terms, stock.on_hand + stock.on_order
        need, supplied = self._target(t, self._span, z) - position, terms.source >= 0
        if not supplied.any():
            packs = np.ceil(np.maximum(need.round(), terms.min_order) / terms.pack)
            return np.where(need >= 0.5, packs * terms.pack, 0)
        echelon = stock.by_source(self._target(t, self._span + terms.lead[terms.source], centre_z) - position)
        need = np.where(supplied, need, echelon - position).clip(0).round()
        share = np.minimum((stock.on_hand + stock.arrivals[:, t]) / stock.by_source(need).clip(1), 1)
        return np.asarray(np.where(supplied, np.floor(need * share[terms.source] + 1e-9), need))

    def _target(self, t: int, periods: Array, z: float) -> Array:
        weight = self._cumulative[np.arange(len(periods)), t + periods - 1] - self._cumulative[:, t - 1]
        variance = self._sd[t - 1] ** 2 * weight**2 / periods + self._level[t - 1] ** 2 * self._late_variance
        return np.asarray(self._level[t - 1] * weight + z * np.sqrt(variance))


def opening(business: Business) -> Stock:
    """The stock, open orders and receipts that up to 52 periods under a plain rule leave, the same for all."""
    stock = Stock(business)
    if not business.opens_empty:
        play(stock, partial(Textbook(business, 13, 0).order, z=0.5), max(business.start - 52, 4), business.start)
    return stock


def best_rule(business: Business, stock: Stock) -> Json:
    """The summary of the cheapest settings, which are chosen apart for each shelf life."""
    windows = (7, 14, 28) if business.days == 1 else (4, 8, 13, 26, 52)
    has_centre = (business.terms.source >= 0).any()
    safety = [np.arange(-1, 2.1, 0.25)] * 2 if has_centre else [np.arange(-1, 6.1, 0.25), np.zeros(1)]
    results = []
    for window, seasonal in itertools.product(windows, (0, 1)):
        textbook = Textbook(business, window, seasonal)
        for z, centre_z in itertools.product(*safety):
            money = play(stock.copy(), partial(textbook.order, z=z, centre_z=centre_z), business.start, business.stop)
            results.append(money.groupby(business.terms.life).sum())
    tried = pd.concat(results).rename_axis("life").reset_index()
    return summary(tried.loc[tried.groupby("life")["cost"].idxmin()].drop(columns="life"))


def _seasonal_factors(business: Business) -> Array:
    """(n, T + 60) under days and (1, T + 60) under weeks, from the periods before the game."""
    dates, past = business.history.dates, business.history.observed.iloc[:, : business.start]
    calendar = pd.date_range(dates[0], periods=len(dates) + 60, freq=f"{business.days}D")
    if business.days == 1:
        slot = calendar.weekday.to_numpy()
    else:
        slot, past = calendar.isocalendar().week.to_numpy(int), past.mean().to_frame().T
    profile = past.T.groupby(slot[: business.start]).mean()
    return np.asarray((profile / profile.mean()).reindex(slot).fillna(1).clip(0.05).to_numpy().T)
