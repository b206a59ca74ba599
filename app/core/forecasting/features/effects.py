"""How much weight each season and offer has earned: a Poisson regression within short stretches of each series."""

import numpy as np
from scipy.optimize import minimize

from app.core.arrays import Bools, Floats
from app.core.forecasting.features import seasons
from app.core.forecasting.features.pooled import PooledPanel

_RIDGE = 30.0


def fit_effects(block: PooledPanel, seen: Bools) -> list[float]:
    """One weight a driver, from the (T,) periods `seen`. A season's weight lies between none and all of it."""
    stretch = block.panel.calendar.per_year // 2
    demand = _in_stretches(np.where(seen, block.plain.mean, np.nan), stretch, np.nan)
    drivers = np.stack(
        [_in_stretches(d[:, : len(seen)], stretch, 0) for some in block.drivers() for d in some.swapaxes(0, 1)]
    )
    selling = np.nansum(demand, axis=1) > 0
    known, drivers = ~np.isnan(demand[selling]), drivers[:, selling].reshape(len(drivers), -1)
    demand = np.nan_to_num(demand[selling])
    demand /= np.sqrt(1 + demand.sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True))
    total = demand.sum(axis=1, keepdims=True)

    def deviance(effects: Floats) -> tuple[float, Floats]:
        log_factor = (effects.astype(np.float32) @ drivers).reshape(demand.shape).clip(-20, 20)
        factor = np.exp(log_factor) * known
        norm = factor.sum(axis=1, keepdims=True)
        value = (total * np.log(norm)).sum(dtype=float) - (demand * log_factor).sum(dtype=float)
        slope = drivers @ (total * factor / norm - demand).ravel()
        return value + _RIDGE * (effects**2 @ ridge) / 2, slope + _RIDGE * ridge * effects

    seasonal = np.arange(len(drivers)) < (len(block.shared["seasons"]) + 1) * seasons.VIEWS
    ridge = np.where(seasonal, 0.1, 0.01)
    bounds = [(0, 1) if season else (-5, 5) for season in seasonal]
    fitted = minimize(deviance, np.zeros(len(drivers)), jac=True, bounds=bounds, options={"maxiter": 40})
    return [round(effect, 4) for effect in fitted.x.tolist()]


def _in_stretches(values: Floats, stretch: int, padding: float) -> Floats:
    """(n, T) as (n * stretches, stretch), counted back from the end."""
    return np.pad(values, ((0, 0), (-values.shape[1] % stretch, 0)), constant_values=padding).reshape(-1, stretch)
