"""Some daily series in memory. Their factor also has the weekday and the date, and their location may be closed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.calendar import weekday
from app.core.forecasting.features import closures, daily_tables, events, promotions, recurring, seasons
from app.core.forecasting.features.block import PooledPanel, weighted
from app.core.history import smoothing


@dataclass(frozen=True)
class DailyPanel(PooledPanel):
    """Patterns are learned from all of the history, but the drivers are worked out only from `start` on."""

    @property
    def start(self) -> int:
        return int(self.columns - self.shared["dates"][0].table.shape[2])

    @cached_property
    def was_closed(self) -> Bools:
        closed = self.shared["closed"][0]
        return np.asarray(closed.table[closed.codes, closures.WAS_CLOSED, : self.panel.periods])

    @cached_property
    def counts(self) -> smoothing.Counts:
        return smoothing.count(self.panel, self.constants, self.settled, self.was_closed)

    @property
    def demand(self) -> Floats:
        weighted_sales, known = self._pair[:, 0], self._pair[:, 1] > 0
        sold, settled = self.counts.sold[:, : self.settled], weighted_sales[:, : self.settled]
        units = np.nansum(sold, axis=1) / settled.sum(axis=1).clip(1e-9)
        return np.where(known, weighted_sales * units[:, None], np.float32(np.nan))

    @cached_property
    def _pair(self) -> Floats:
        return self.against_mean(self.counts.sold)[0]

    @cached_property
    def _weekdays(self) -> tuple[Floats, Floats]:
        """What each series adds to its groups' weekdays, as in `recurring`, and the (n, columns) logs of both."""
        inherited = reduce(np.add, (shared.table[shared.codes, 0] for shared in self.shared["weekdays"]))
        trust = self.exposure.ordinariness[self.audience] if self.exposure else np.ones((1, self.columns), np.float32)
        own = recurring.weekdays(self._pair, trust, inherited, self.constants.weekday_priors[2], self.constants)
        return own, recurring.dated_back(inherited + own[:, 0], self.settled)

    @cached_property
    def event_effects(self) -> events.Effects | None:
        return self._fit_events(self._pair, self._weekdays[1]) if self.exposure else None

    @cached_property
    def own_seasons(self) -> Floats:
        """By week."""
        logs, effects, design = self._weekdays[1], self.event_effects, self.design
        factor = (effects.with_weekday(logs) if effects else np.exp(logs))[:, : self.panel.periods]
        usual = daily_tables.against_usual(self._pair[:, 0], self._pair[:, 1] * factor, design, self.settled)
        chain, horizon = self.shared["seasons"][0].table, daily_tables.horizon_in_weeks(design)
        return seasons.group_pattern(usual, chain, daily_tables.WEEKS, horizon, self.constants)

    @cached_property
    def reactions(self) -> Floats:
        return promotions.daily_reactions(self.offers[..., self.start :], self.panel, self.start)

    @property
    def pattern_priors(self) -> list[float]:
        levels = len(self.members)
        return [1.0, 0.0] * (levels + 1) + super().pattern_priors + [0.0] * levels * recurring.DATE_VIEWS

    def drivers(self) -> Iterator[Floats]:
        yield from (logs * self._kept[:, None, self.start :] for logs in self._weekday_drivers())
        yield from map(self._by_day, self._season_drivers())
        yield from self._date_drivers()
        yield from self._offer_drivers()

    def _weekday_drivers(self) -> Iterator[Floats]:
        yield from (shared.table[shared.codes, :, self.start :] for shared in self.shared["weekdays"])
        yield self._weekdays[0][..., self.start :]

    def _season_drivers(self) -> Iterator[Floats]:
        yield from (shared.per_series() for shared in self.shared["seasons"])
        yield self.own_seasons

    def _date_drivers(self) -> Iterator[Floats]:
        return (shared.per_series() for shared in self.shared["dates"])

    def _by_day(self, by_week: Floats) -> Floats:
        """From `start` on, in straight lines between the weeks' middle days."""
        week, part = np.divmod((np.arange(self.start, self.columns) - 3).clip(0), 7)
        later = (part / 7).astype(np.float32)
        return np.asarray(by_week[..., week] * (1 - later) + by_week[..., week + 1] * later)

    @cached_property
    def _kept(self) -> Floats:
        """(n, columns) the share of the weekday's log effect that applies."""
        effects = self.event_effects
        return 1 - effects.replaced if effects else np.broadcast_to(np.float32(1), (len(self.panel), self.columns))

    @cached_property
    def _logs(self) -> tuple[Floats, Floats, Floats]:
        """(n, columns from `start`) the weighted weekdays, dates, and all drivers but the weekdays."""
        effects, shape = iter(self.design.effects), (len(self.panel), self.columns - self.start)
        weekdays = weighted(self._weekday_drivers(), effects, shape)
        yearly = self._by_day(weighted(self._season_drivers(), effects, self.own_seasons[:, 0].shape))
        dates = weighted(self._date_drivers(), effects, shape)
        return weekdays, dates, yearly + dates + weighted(self._offer_drivers(), effects, shape)

    @cached_property
    def factor(self) -> Floats:
        (weekdays, _, others), factor = self._logs, np.ones((len(self.panel), self.columns), np.float32)
        logs = (others + weekdays * self._kept[:, self.start :]).clip(-6, 4)
        factor[:, self.start :] = np.exp(logs) * self.event_factor[:, self.start :]
        return factor

    def weekday_from(self, series: Ints, origin: Ints | int, ahead: Ints) -> Floats:
        return self._logs[0][series, origin + ahead % 7 - self.start]

    def factor_from(self, series: Ints, origin: Ints | int, ahead: Ints) -> Floats:
        target, weekdays = origin + ahead, self.weekday_from(series, origin, ahead)
        logs = self._logs[2][series, target - self.start] + weekdays * self._kept[series, target]
        return np.asarray(np.exp(logs.clip(-6, 4)) * self.event_factor[series, target])

    def closed_from(self, series: Ints, origin: Ints | int, ahead: Ints) -> Bools:
        table, place = self.shared["closed"][0].table, self.shared["closed"][0].codes[series]
        weekly = table[place, closures.EVERY_WEEK, origin + ahead % 7]
        return np.asarray(weekly | table[place, closures.FOR_THE_DATE, origin + ahead])

    def features(self, smoothed: smoothing.Demand, series: Ints, origin: Ints, ahead: Ints) -> list[Floats]:
        """Then the DAILY ones."""
        target, same_day, start = origin + ahead, origin + ahead % 7, self.start
        closed, momentum = self.shared["closed"][0], self.shared["momentum"][0]
        demand, expected = (np.ascontiguousarray(values[:, start:]) for values in (smoothed.mean, smoothed.expected))
        errors = recurring.recent_errors(demand, expected, self.constants.error_half_lives)
        offered = np.zeros((len(self.panel), 2, self.panel.periods - start + 8), np.float32)
        if self.design.offers:
            self.offers[..., start : self.panel.periods].cumsum(axis=2, out=offered[..., 8:])
        columns = [
            self.weekday_from(series, origin, ahead),
            self._weekdays[0][series, 1, same_day],
            weekday((self.panel.first + target).astype("datetime64[D]")),
            np.log(errors[series, 0, origin - start] + 0.01),
            *errors[series, 1:, same_day - start].T,
            *(closed.table[closed.codes[series], closures.FOR_THE_DATE, (target + days).clip(0)] for days in (1, -1)),
            self._logs[1][series, target - start],
            momentum.table[0, 0, origin - start],
            *(offered[series, :, origin - start + 7] - offered[series, :, origin - start]).T / 7,
        ]
        return [*super().features(smoothed, series, origin, ahead), np.stack(columns, axis=1, dtype=np.float32)]
