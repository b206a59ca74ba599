"""Whether forecasts of total demand hold at the points where orders are decided: their empirical coverage."""

import numpy as np

from app.core.arrays import Floats
from app.core.evaluation.report import TotalsCoverage
from app.core.forecasting.forecast import Forecast

LEVELS = np.array([0.9, 0.95, 0.99, 0.999])
_SPAN_DAYS = (1, 3, 7, 28, 56, 91, 140, 210)


def spans(period_days: float) -> list[int]:
    """In periods, ascending."""
    return sorted({max(round(days / period_days), 1) for days in _SPAN_DAYS})


def coverage(forecaster: str, forecasts: list[Forecast], demand: list[Floats], periods: int) -> TotalsCoverage | None:
    """`demand` has the (n, any) periods that followed each forecast. None where no total is known."""
    held, chance, none = [], [], []
    for forecast, came in zip(forecasts, demand, strict=True):
        if came.shape[1] >= periods:
            total = came[:, :periods].sum(axis=1)
            known = ~np.isnan(total) & ~forecast.flags["no_history"]
            held.append(total[known, None] <= forecast.take(known).total_quantiles(periods, LEVELS) + 1e-6)
            chance.append(forecast.take(known).no_demand_chance(periods))
            none.append(total[known] == 0)
    if not (count := sum(map(len, held))):
        return None
    return TotalsCoverage(
        forecaster=forecaster,
        periods=periods,
        forecasts=count,
        coverage=dict(zip(map(str, LEVELS), np.vstack(held).mean(axis=0).round(5), strict=True)),
        no_demand_forecast=np.concatenate(chance).mean().round(4),
        no_demand_actual=np.concatenate(none).mean().round(4),
    )
