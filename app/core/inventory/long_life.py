"""Goods that keep for many periods. Their expiry is rare, so it is taken as a write-off, and batches are netted off."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from app.core.arrays import Floats
from app.core.forecasting.forecast import Forecast
from app.core.inventory.protection import ordinary_period
from app.core.inventory.state import SOON, Stock, Terms
from app.core.inventory.timeline import Timeline


def as_write_offs(terms: Terms) -> Terms:
    """A unit is lost at the earlier of its expiry and its write-off. Paths charge for short-lived goods."""
    expires = terms.perishable & ((terms.shelf_life < terms.write_off_after) | (terms.write_off <= 0))
    write_off = np.where(expires, terms.waste, terms.write_off) * ~terms.short_lived
    return replace(
        terms, write_off=write_off, write_off_after=np.where(expires, terms.shelf_life, terms.write_off_after)
    )


def usable(forecast: Forecast, stock: Stock, terms: Terms, steps: Timeline) -> Stock:
    """Without what is expected to expire before the cycle ends."""
    ends = (terms.lead + terms.cycle)[:, None] - SOON
    expiring = _left_over(forecast, stock, terms, steps, np.minimum(stock.expires_in, ends - 2 * SOON))
    return replace(stock, on_hand=stock.on_hand - expiring)


def expected_waste(forecast: Forecast, stock: Stock, terms: Terms, steps: Timeline, quantity: Floats) -> Floats:
    """(n,) units of the stock, the open orders and the new `quantity` that would expire unsold."""
    life = np.where(terms.perishable, terms.shelf_life, 0)[:, None]
    ordered = replace(
        stock, due=np.column_stack([stock.due, quantity]), due_in=np.column_stack([stock.due_in, terms.lead])
    )
    times = np.hstack([stock.expires_in, life, (ordered.due_in + life) * (ordered.due > 0)])
    return _left_over(forecast, ordered, terms, steps, times)


def _left_over(forecast: Forecast, stock: Stock, terms: Terms, steps: Timeline, times: Floats) -> Floats:
    """(n,) the largest mean excess, at any of the (n, B) times, of all that has expired by then over all demand."""
    expired = stock.on_hand.clip(0)[:, None] - stock.lasting(times, terms.shelf_life)
    for due, due_in in zip(stock.due.T, stock.due_in.T, strict=True):
        expired += due[:, None] * ((due_in + terms.shelf_life)[:, None] <= times + SOON)
    ends, rates = steps.length.cumsum(axis=1), ordinary_period(forecast, terms, steps)
    gone = ((times[..., None] - (ends - steps.length)[:, None]) / steps.length.clip(SOON)[:, None]).clip(0, 1)
    mean, variance = (
        np.einsum("nbk,nk->nb", gone, values) + rate[:, None] * (times - ends[:, -1:]).clip(0)
        for values, rate in zip((steps.mean, steps.variance), rates, strict=True)
    )
    deviation = np.sqrt(variance * (1 + forecast.correlation * (times - 1).clip(0))) + 1e-9
    # Demand is taken as normal, and never below 0.
    excess = deviation * (normal_loss((mean - expired) / deviation) - normal_loss(mean / deviation))
    return np.asarray(excess.max(axis=1, initial=0) * terms.perishable)


def normal_loss(z: Floats) -> Floats:
    return np.asarray(np.exp(-z * z / 2) / np.sqrt(2 * np.pi) - z * ndtr(-z))
