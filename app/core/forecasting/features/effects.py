"""How much weight each pattern and offer has earned: a Poisson regression within short stretches of each series."""

import numpy as np
from scipy.optimize import minimize

from app.core.arrays import Bools, Floats
from app.core.forecasting.features import promotions
from app.core.forecasting.features.block import PooledPanel
from app.core.forecasting.features.spec import FeatureSpec
from app.core.panel import Panel

_RIDGE = 30.0
_STRETCH = {"day": 91, "week": 26, "month": 6}
_STRETCH_OF_LIFTS = _STRETCH | {"day": 28}


def fit_effects(block: PooledPanel, seen: Bools) -> list[float]:
    """One weight a driver, from the (T,) periods `seen`. A pattern's weight lies between none and all of it."""
    drivers = [driver for some in block.drivers() for driver in some.swapaxes(0, 1)]
    demand, stretch = np.where(seen, block.demand, np.nan), _STRETCH[block.panel.calendar.period]
    return _regress(demand, drivers, block.event_factor, block.pattern_priors, stretch)


def fit_lifts(panel: Panel, design: FeatureSpec) -> list[float]:
    """The effects of the two offers alone."""
    offers = promotions.offers(panel, panel.periods, design.prices, design.constants.price_smoothing)
    known = np.logical_or.accumulate(panel.sales > 0, axis=1) & ~(panel.stockout & (panel.sales == 0))
    demand, stretch = np.where(known, panel.sales, np.nan), _STRETCH_OF_LIFTS[panel.calendar.period]
    return _regress(demand, list(offers.swapaxes(0, 1)), np.ones(demand.shape, np.float32), [], stretch)


def _regress(demand: Floats, logs: list[Floats], offset: Floats, patterns: list[float], stretch: int) -> list[float]:
    """Of (n, T) demand on logs that are as wide or wider. The first are patterns, with these prior weights."""
    periods, demand = demand.shape[1], _in_stretches(demand, stretch, np.nan)
    selling = np.nansum(demand, axis=1) > 0
    drivers = np.stack([_in_stretches(log[:, :periods], stretch, 0)[selling].ravel() for log in logs])
    known = ~np.isnan(demand[selling])
    exposed, demand = _in_stretches(offset[:, :periods], stretch, 0)[selling] * known, np.nan_to_num(demand[selling])
    demand /= np.sqrt(1 + demand.sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True))
    total = demand.sum(axis=1, keepdims=True)

    def deviance(effects: Floats) -> tuple[float, Floats]:
        log_factor = (effects.astype(np.float32) @ drivers).reshape(demand.shape).clip(-20, 20)
        factor, moved = np.exp(log_factor) * exposed, effects - prior
        norm = factor.sum(axis=1, keepdims=True)
        value = (total * np.log(norm)).sum(dtype=float) - (demand * log_factor).sum(dtype=float)
        slope = drivers @ (total * factor / norm - demand).ravel()
        return value + _RIDGE * (moved**2 @ ridge) / 2, slope + _RIDGE * ridge * moved

    is_pattern, prior = np.arange(len(drivers)) < len(patterns), np.r_[patterns, np.zeros(len(drivers) - len(patterns))]
    ridge = np.where(is_pattern, 0.1, 0.01)
    bounds = [(0, 1) if pattern else (-5, 5) for pattern in is_pattern]
    fitted = minimize(deviance, prior, jac=True, bounds=bounds, options={"maxiter": 40})
    return [round(effect, 4) for effect in fitted.x.tolist()]


def _in_stretches(values: Floats, stretch: int, padding: float) -> Floats:
    """(n, T) as (n * stretches, stretch), counted back from the end."""
    return np.pad(values, ((0, 0), (-values.shape[1] % stretch, 0)), constant_values=padding).reshape(-1, stretch)
