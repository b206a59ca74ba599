"""What groups of daily series share, from their totals: closed days, weekdays, events, dates, seasons and momentum."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from app.core.arrays import Bools, Floats, Ints
from app.core.calendar import Calendar
from app.core.forecasting.features import closures, events, pooling, recurring, seasons
from app.core.forecasting.features.exposure import Exposure
from app.core.forecasting.features.reference import GroupSales
from app.core.forecasting.features.spec import FeatureSpec
from app.core.panel import PanelSource

WEEKS = Calendar("week")
"""Yearly seasons are those of whole weeks, counted from the first day of history."""


def horizon_in_weeks(design: FeatureSpec) -> int:
    """A day's season is drawn from the weeks on either side of it, and the week under way is not yet known."""
    return min(design.horizon // 7 + 3, WEEKS.per_year)


def against_usual(sold: Floats, expected: Floats, design: FeatureSpec, settled: int) -> Floats:
    """(R, 2, whole weeks) from (R, T) days: sales, and what they would be at the mean of the year around them."""
    weeks = sold.shape[1] // 7
    came, meant = (
        days[:, : 7 * weeks].reshape(len(days), weeks, 7) @ np.ones(7, np.float32) for days in (sold, expected)
    )
    index = np.divide(came, meant, out=np.full_like(came, np.nan), where=meant > 0)
    return pooling.against(came, meant * seasons.usual_demand(index, WEEKS, horizon_in_weeks(design), settled // 7))


def whole_weekdays(sales: GroupSales, tables: list[Floats], settled: int) -> list[Floats]:
    """For each level, the (G, columns) logs that its groups' days are judged against."""
    return [recurring.dated_back(logs, settled) for logs in sales.accumulate([table[:, 0] for table in tables])]


@dataclass(frozen=True)
class Days:
    """The tables have `columns`, of which `dates` and `momentum` leave out the first `start`."""

    panel: PanelSource
    design: FeatureSpec
    exposure: Exposure | None
    settled: int
    start: int
    columns: int

    def tables(self, sales: GroupSales, activity: Floats) -> dict[str, list[NDArray[Any]]]:
        """`sales` loses the reference of its closed days."""
        design, periods = self.design, self.panel.periods
        keys = recurring.date_keys(self.panel.first, self.columns)
        tables: dict[str, list[NDArray[Any]]] = {"closed": [self._close(sales, activity, keys[0])]}
        tables["weekdays"] = self._weekdays(sales)
        weekdays = whole_weekdays(sales, tables["weekdays"], self.settled)
        if self.exposure:
            seen = np.arange(periods) < self.settled
            regression = events.Regression(self.exposure, self.panel.calendar, design.constants, seen)
            tables["events"], effects = regression.of_groups(sales, weekdays)
            factors = map(events.Effects.with_weekday, effects, weekdays)
        else:
            factors = map(np.exp, weekdays)
        pairs = [
            np.stack([pair[:, 0], pair[:, 1] * factor[:, :periods]], axis=1)
            for pair, factor in zip(sales.pairs, factors, strict=True)
        ]
        usual = [against_usual(pair[:, 0], pair[:, 1], design, self.settled) for pair in pairs]
        weeks = self.columns // 7 + 2 + seasons.MAX_RADIUS
        tables["seasons"] = seasons.patterns(usual, WEEKS, horizon_in_weeks(design), weeks, design.constants)
        return tables | {"dates": self._dates(pairs, keys), "momentum": list(map(self._momentum, pairs))}

    def _close(self, sales: GroupSales, activity: Floats, dates: Ints) -> Bools:
        places = pooling.locations(self.panel)
        by_place = GroupSales([activity], [places], np.ones(len(places)), sales.audience)
        exposure = self.exposure.of_groups(by_place, 0) if self.exposure else None
        closed = closures.closed_days(activity, dates, exposure, self.settled)
        was_open = ~closed[:, closures.WAS_CLOSED, : self.panel.periods]
        # The zeros that were flagged as stockouts have no reference as it is.
        counted = np.where(was_open, 1, 1 - activity[:, 2] / activity[:, 1].clip(1)).clip(0)
        for level, pair in enumerate(sales.pairs):
            shares = [sales.mean(level, places, values.astype(np.float32)) for values in (was_open, counted)]
            pair[:, 1] *= shares[0] / shares[1].clip(1e-6)
        return closed

    def _weekdays(self, sales: GroupSales) -> list[Floats]:
        constants, exposure, tables = self.design.constants, self.exposure, {}

        def fit(level: int, inherited: Floats) -> Floats:
            trust = np.ones((1, self.columns), np.float32)
            if exposure:
                trust = exposure.of_groups(sales, level).ordinariness
            prior = constants.weekday_priors[min(level, 1)]
            tables[level] = recurring.weekdays(sales.pairs[level], trust, inherited, prior, constants)
            return tables[level][:, 0]

        sales.descend(self.columns, fit)
        return [tables[level] for level in range(len(tables))]

    def _dates(self, pairs: list[Floats], keys: Ints) -> list[Floats]:
        lags = self.design.horizon, self.design.constants.season_fade
        chain = recurring.dates(pairs[0], keys, np.zeros(keys.shape, np.float32), *lags)
        tables = [chain, *(recurring.dates(pair, keys, chain[0], *lags) for pair in pairs[1:])]
        return [table[..., self.start :].copy() for table in tables]

    def _momentum(self, pair: Floats) -> Floats:
        """(G, 2, origins) how far each group has lately run above a slower average of its own."""
        constants, pair = self.design.constants, np.pad(pair, ((0, 0), (0, 0), (1, 0)))
        *recent, usual = (lfilter([1], [1, -decay], pair)[..., self.start :] for decay in constants.momentum_decays)
        level, prior = usual[:, 0] / usual[:, 1].clip(1e-9), constants.momentum_prior
        ratios = [(sums[:, 0] + prior) / (sums[:, 1] * level + prior) for sums in recent]
        return np.asarray(np.log(np.stack(ratios, axis=1)), np.float32)
