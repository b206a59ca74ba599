"""Served forecasts beside the sales that came, and whether demand has drifted from what the model expects."""

from dataclasses import dataclass
from datetime import date

import numpy as np
from pydantic import BaseModel, Field

from app.core.arrays import Bools, Floats
from app.core.evaluation import exceptions
from app.core.evaluation.metrics import Points, Scores
from app.core.evaluation.report import ForecastException
from app.core.forecasting.forecast import Forecast
from app.core.inventory.state import Terms
from app.core.panel import Panel

_RECENT = {"day": 14, "week": 4, "month": 4}  # periods that drift is judged on
_BIASED = 0.15  # of the forecast
_OUTSIDE, _TOO_OFTEN_OUTSIDE = 0.2, 0.3  # shares of demand outside the 80% band
_SIGMAS = 3.0
_BAND_IN_SIGMAS = 2.563  # the width of a normal distribution's 80% band


class PeriodScore(BaseModel):
    """One period, against the last forecast that was served for it."""

    period: date
    model: int
    series: int
    demand: float
    forecast: float
    wape: float | None
    bias: float | None
    coverage: float | None


class Monitoring(BaseModel):
    drift: bool = Field(False, description="Whether recent demand is off the forecasts by more than chance.")
    retrained: bool = Field(False, description="Whether the champion has since been trained on all those periods.")
    signs: list[str] = Field([], description="What shows the drift, in sentences.")
    periods: list[PeriodScore] = Field([], description="Oldest first. Empty until sales arrive for a served forecast.")
    recent: Scores | None = Field(None, description="The last four of those periods, or 14 if they are days.")
    earlier: Scores | None = Field(None, description="The ones before.")
    by_horizon: dict[str, Scores] = Field({}, description="Every served forecast, by periods ahead.")
    suspicious: list[ForecastException] = Field([], description="The series that went most wrong recently, by money.")


@dataclass(frozen=True)
class Served:
    """A model's forecast for a panel's rows. `made` is (n, H): false where none was served."""

    model: int
    forecast: Forecast
    made: Bools


def assess(keys: exceptions.Keys, panel: Panel, demand: Floats, terms: Terms, served: list[Served]) -> Monitoring:
    """`served` is oldest first, and each starts within the panel. `demand` is (n, T), NaN where unknown."""
    ahead = np.arange(served[0].forecast.horizon)
    columns = np.array([each.forecast.first - panel.first for each in served])[:, None] + ahead
    padded = np.pad(demand, ((0, 0), (0, len(ahead))), constant_values=np.nan)
    points = Points.join(
        [
            Points.of(each.forecast, np.where(each.made, padded[:, window], np.nan), demand[:, : window[0]])
            for each, window in zip(served, columns, strict=True)
        ]
    )
    superseded = columns >= np.append(columns[1:, 0], panel.periods)[:, None]
    origins, steps = np.nonzero(~superseded & ~np.isnan(points.actual).all(axis=0))
    if not len(origins):
        return Monitoring()

    last = _RECENT[panel.calendar.period]
    scored, recent = columns[origins, steps], points.strung(origins[-last:], steps[-last:])
    usual = exceptions.usual_demand(demand[:, : scored[-last:][0]], panel.calendar.per_year)
    faults = exceptions.faults(recent, usual[:, None], np.zeros(recent.mean.shape, bool))
    signs = signs_of_drift(recent)
    return Monitoring(
        drift=bool(signs),
        signs=signs,
        periods=[
            _period_score(day, served[origins[k]].model, points.strung(origins[[k]], steps[[k]]))
            for k, day in enumerate(panel.calendar.start(panel.first + scored).tolist())
        ],
        recent=recent.scores(),
        earlier=points.strung(origins[:-last], steps[:-last]).scores() if len(origins) > last else None,
        by_horizon=points.scores_by_horizon(),
        suspicious=exceptions.rank("served", recent, faults, terms, keys).series,
    )


def signs_of_drift(points: Points) -> list[str]:
    """Each sign needs a gap that matters, and one that is beyond what the forecasts' own spread allows."""
    known, signs = ~np.isnan(points.actual), []
    forecast, demand = points.mean[known].sum(dtype=float), points.actual[known].sum(dtype=float)
    sigma = np.maximum((points.high - points.low) / _BAND_IN_SIGMAS, np.sqrt(points.mean))
    noise = np.linalg.norm((sigma * known).sum(axis=(1, 2)))  # a series' errors go together, so they add up
    if abs(demand - forecast) > max(_BIASED * forecast, _SIGMAS * noise + 1):
        side = "above" if demand > forecast else "below"
        signs.append(f"Demand of {demand:,.0f} was well {side} the forecast of {forecast:,.0f}.")
    outside = ((points.actual < points.low) | (points.actual > points.high)).sum() / known.sum()
    if outside > max(_TOO_OFTEN_OUTSIDE, _OUTSIDE + _SIGMAS * np.sqrt(_OUTSIDE * (1 - _OUTSIDE) / known.sum())):
        signs.append(f"Demand fell outside the 80% band in {outside:.0%} of cases, where {_OUTSIDE:.0%} is expected.")
    return signs


def _period_score(period: date, model: int, points: Points) -> PeriodScore:
    scores, known = points.scores(), ~np.isnan(points.actual)
    return PeriodScore(
        period=period,
        model=model,
        series=scores.series,
        demand=round(points.actual[known].sum(dtype=float), 3),
        forecast=round(points.mean[known].sum(dtype=float), 3),
        wape=scores.wape.pooled,
        bias=scores.bias.pooled,
        coverage=scores.coverage.pooled,
    )
