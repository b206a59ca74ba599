"""A backtest's forecasts beside what happened, scenario by scenario."""

from calendar import day_name
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.calendar import weekday
from app.core.evaluation import exceptions, segments
from app.core.evaluation.metrics import Points, number
from app.core.evaluation.report import Accuracy, ChartLine, ForecastExceptions, Overfitting, Scenario, SeriesChart
from app.core.forecasting.forecast import Forecast
from app.core.forecasting.forecaster import Forecaster
from app.core.inventory.state import Terms
from app.core.panel import Panel

_CHARTED = {"day": 182, "week": 156, "month": 36}  # periods


def estimated_demand(panel: Panel, forecaster: Forecaster) -> Floats:
    """(n, T) what forecasts and orders are scored against.

    Where stock ran out, sales are only a lower bound. Taking them as demand would reward low forecasts, and so
    would dropping those periods, which are the busy ones: their estimated lost sales are added. A period with
    nothing to sell tells nothing, and is NaN.
    """
    return np.where(panel.stockout & (panel.sales == 0), np.nan, panel.sales + np.rint(forecaster.lost_sales(panel)))


@dataclass(frozen=True)
class Scored:
    """One forecaster in one scenario. `columns` is (W, H): each point's period. Those before `trained` were seen."""

    scenario: Scenario
    forecaster: str
    points: Points
    columns: Ints
    trained: int

    @property
    def seen(self) -> Bools:
        return self.columns < self.trained


@dataclass(frozen=True)
class Truth:
    """What happened: the (n, T) `estimated_demand` of a panel, of which the last `hidden` periods were held out."""

    keys: exceptions.Keys
    panel: Panel
    demand: Floats
    hidden: int

    def score(self, scenario: Scenario, forecaster: str, forecasts: list[Forecast], trained: int) -> Scored:
        origins = [forecast.first - self.panel.first for forecast in forecasts]
        columns = np.array(origins)[:, None] + np.arange(forecasts[0].horizon)
        points = [
            Points.of(forecast, self.demand[:, window], self.demand[:, : window[0]])
            for forecast, window in zip(forecasts, columns, strict=True)
        ]
        return Scored(scenario, forecaster, Points.join(points), columns, trained)

    def accuracy(self, scored: Scored) -> Accuracy:
        apart = scored.points.scores_apart
        return Accuracy(
            scenario=scored.scenario,
            forecaster=scored.forecaster,
            includes_seen=bool(scored.seen.any()),
            overall=scored.points.scores(),
            by_horizon=scored.points.scores_by_horizon(),
            by_class=apart({name: members[:, None, None] for name, members in self._classes.items()}),
            by_segment=apart({name: periods[:, scored.columns] for name, periods in self._special.items()}),
            by_weekday=apart({name: days[scored.columns] for name, days in self._weekdays.items()}),
        )

    def suspicious(self, scored: Scored, terms: Terms) -> ForecastExceptions:
        year = self.panel.calendar.per_year
        usual = np.stack([exceptions.usual_demand(self.demand[:, :origin], year) for origin in scored.columns[:, 0]], 1)
        found = exceptions.faults(scored.points, usual, self._special["seasonal_peak"][:, scored.columns])
        return exceptions.rank(scored.forecaster, scored.points, found, terms, self.keys)

    def chart(self, row: int, lines: list[Scored]) -> SeriesChart:
        panel, first = self.panel, min(scored.columns[0, 0] for scored in lines)
        shown = slice(min(first, max(panel.periods - _CHARTED[panel.calendar.period], 0)), None)
        return SeriesChart(
            location=self.keys[row][0],
            sku=self.keys[row][1],
            periods=self._dates[shown].tolist(),
            sales=[None if np.isnan(sold) else sold for sold in _listed(panel.sales[row, shown])],
            stockout=panel.stockout[row, shown].tolist(),
            promoted=self._special["promoted"][row, shown].tolist(),
            lines=[
                ChartLine(
                    forecaster=scored.forecaster,
                    scenario=scored.scenario,
                    periods=self._dates[scored.columns.ravel()].tolist(),
                    seen=scored.seen.ravel().tolist(),
                    mean=_listed(scored.points.mean[row]),
                    low=_listed(scored.points.low[row]),
                    high=_listed(scored.points.high[row]),
                    scores={name: number(values[row]) for name, values in scored.points.by_series.items()},
                )
                for scored in lines
            ],
        )

    @cached_property
    def _dates(self) -> np.ndarray:
        return self.panel.calendar.start(np.arange(self.panel.first, self.panel.cutoff))

    @cached_property
    def _weekdays(self) -> dict[str, Bools]:
        if self.panel.calendar.period != "day":
            return {}
        return {name.lower(): weekday(self._dates) == day for day, name in enumerate(day_name)}

    @cached_property
    def _classes(self) -> dict[str, Bools]:
        return segments.demand_classes(self.demand[:, : -self.hidden])

    @cached_property
    def _special(self) -> dict[str, Bools]:
        return segments.special_periods(self.panel, self.demand)


def overfitting(semi_strict: Scored, smoke: Scored | None) -> Overfitting:
    def gap(unseen: float | None, seen: float | None) -> float | None:
        return None if unseen is None or seen is None else round(unseen - seen, 6)

    seen, unseen = (semi_strict.points.scores(where).wape.pooled for where in (semi_strict.seen, ~semi_strict.seen))
    return Overfitting(
        forecaster=semi_strict.forecaster,
        seen_wape=seen,
        unseen_wape=unseen,
        gap=gap(unseen, seen),
        same_periods_gap=gap(unseen, smoke.points.scores(~semi_strict.seen).wape.pooled) if smoke else None,
    )


def _listed(values: Floats) -> list[float]:
    return list(values.ravel().astype(float).round(3).tolist())
