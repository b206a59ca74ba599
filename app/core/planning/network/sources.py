"""A source as an ordinary line: its demand is all that is drawn from it, and what it cannot send is sent later."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from app.core.arrays import Bools, Floats, Ints
from app.core.forecasting.forecast import BY_SERIES, Forecast
from app.core.inventory.projection import Projection
from app.core.inventory.protection import effective_delays
from app.core.inventory.shortfall import weighted_quantile
from app.core.inventory.state import SOON, Stock, Terms
from app.core.inventory.timeline import look_ahead
from app.core.planning.constraints import set_aside
from app.core.planning.network.pooling import Cover, Pool, period_of
from app.core.planning.problem import Order, PlanningProblem


@dataclass(frozen=True)
class Sources:
    """m lines that supply others. A delivery waits for the next transfer, and today's order misses today's.

    interval       (m,) periods between transfers, at most 1
    service_level  (m,) a source's own, or else the highest of its lines', or NaN
    """

    problem: PlanningProblem
    interval: Floats
    service_level: Floats

    @classmethod
    def of(cls, problem: PlanningProblem, lines: Terms, source: Ints) -> "Sources":
        """`source` gives each of the `lines` its row in the `problem`."""
        own = problem.terms.service_level
        interval, level = np.ones(len(own)), np.full(len(own), np.nan)
        np.minimum.at(interval, source, lines.cycle)
        np.fmax.at(level, source, lines.service_level)
        return cls(problem, interval, np.where(np.isnan(own), level, own))

    def usable(self, times: Floats) -> Floats:
        """The first transfer that leaves at or after each of the (m,) or (m, K) times."""
        return np.asarray((np.ceil(times.T / self.interval - SOON) * self.interval).T)

    @property
    def arrival(self) -> Floats:
        return self.usable(self.problem.terms.lead.clip(10 * SOON))

    @cached_property
    def cover(self) -> Cover:
        terms, forecast = self.problem.terms, self.problem.forecast
        delays = np.pad(terms.delays, ((0, 0), (1, 0)))
        ends = self.usable((terms.lead.clip(10 * SOON) + terms.cycle)[:, None] + delays)
        ends = np.maximum(ends, (self.arrival + self.interval)[:, None])
        end, cycle = ends[:, 0], ends[:, 0] - self.arrival
        return Cover(
            end=end,
            ends=end[:, None] + effective_delays(replace(terms, delays=ends[:, 1:] - end[:, None])),
            holding=terms.least_holding * cycle,
            waiting=terms.least_holding * (cycle - self.interval),
            waste=terms.waste,
            keeps=(terms.shelf_life - cycle).clip(0),
            unit=forecast.unit.astype(float),
            ahead=look_ahead(forecast.calendar),
        )

    @property
    def free(self) -> Stock:
        """Less what is reserved."""
        return set_aside(self.problem.stock, self.problem.limits.reserved, self.problem.terms.lead)[0]

    @property
    def available(self) -> Floats:
        """(m,) for today's transfers: what is on hand or due this morning, less what is reserved."""
        stock = self.problem.stock
        here = stock.on_hand + (stock.due * (stock.due_in <= SOON)).sum(axis=1)
        return np.asarray((here - self.problem.limits.reserved).clip(0))

    def supply(self, horizon: int) -> Floats:
        """(m, horizon) all that the transfers of each period can have had: without limit once the new order is in."""
        free, ends = self.free, np.arange(horizon) + 1 - SOON
        come = [(free.due * (self.usable(free.due_in) < end)).sum(axis=1) for end in ends]
        return np.where(self.arrival[:, None] < ends, np.inf, free.on_hand[:, None] + np.column_stack(come))

    def own_customers(self) -> PlanningProblem:
        """As lines that ask for what they need of today's stock until the new order is in."""
        problem = self.problem
        stock = Stock(np.zeros(len(self.interval)), self.free.due * (self.free.due_in > SOON), self.free.due_in)
        cycle = np.maximum(problem.terms.lead, self.interval)
        terms = replace(problem.terms, lead=0 * cycle, cycle=cycle, delays=np.zeros(1), shelf_life=np.full(1, np.inf))
        return PlanningProblem(problem.forecast, stock, terms, today=problem.today)

    def as_lines(self, pool: Pool, lost: Floats, safety: Floats) -> PlanningProblem:
        """Without the (m, H) draws that are `lost`."""
        problem, end = self.problem, self.cover.end
        # A unit short is costed as it would be if a whole period's draws went unmet.
        last, lead = pool.at(end), self._time(self.arrival)
        penalty = last.penalty(np.maximum(last.demand, last.cushion))[:, 0] / self.interval
        terms = replace(
            problem.terms,
            lead=lead,
            cycle=self._time(end) - lead,
            shortage=np.maximum(penalty, problem.terms.least_holding),
            service_level=self.service_level,
            backorders=np.ones(1, bool),
            safety_stock=safety,
        )
        stock = replace(problem.stock, due_in=self._time(self.usable(problem.stock.due_in)))
        return replace(problem, forecast=self._forecast(pool, lost), terms=terms, stock=stock)

    def _forecast(self, pool: Pool, lost: Floats) -> Forecast:
        """The k-th period's draws fall in the k-th of the calendar's periods from today's."""
        forecast, last = self.problem.forecast, period_of(self.cover.end, pool.mean.shape[1])
        mean = (np.diff(pool.mean, prepend=0) - lost).clip(0)
        variance = np.diff(np.maximum.accumulate(pool.deviation**2, axis=1), prepend=0)
        # A projection will correlate the periods again.
        apart, together = (np.take_along_axis(v.cumsum(axis=1), last[:, None], 1) for v in (variance, variance**0.5))
        variance *= apart / (apart + forecast.correlation * (together**2 - apart) + 1e-12)
        variance = np.maximum(variance, mean * forecast.unit[:, None])
        none = np.zeros(1)
        return replace(
            forecast,
            mean=self._by_calendar(mean),
            variance=self._by_calendar(variance),
            zero_inflation=none,
            ordinary=none + np.nan,
            longest_span=none,
            corrections=none,
            weekdays=none + 1,
        )

    def _time(self, periods: Floats) -> Floats:
        """From whole periods after today to the calendar's, whose first is partly gone."""
        gone = self.problem.today % 1
        return np.where(periods < 1, periods * (1 - gone), periods - gone)

    def _by_calendar(self, values: Floats) -> Floats:
        """(m, H) values in the forecast's columns. Later ones go on at the rate of the last few."""
        forecast, (first, gone) = self.problem.forecast, divmod(self.problem.today, 1)
        columns = np.zeros(forecast.mean.shape, forecast.mean.dtype)
        columns[:, int(first) :] = values[:, -look_ahead(forecast.calendar) :].mean(axis=1, keepdims=True)
        columns[:, int(first) : int(first) + values.shape[1]] = values
        columns[:, int(first)] /= 1 - gone
        return columns


def for_sources_too(order: Order, projection: Projection) -> tuple[Floats, dict[str, Bools]]:
    """As `order`, but a line with a given safety stock gets that beyond its expected need, or its service level's."""
    steps, terms, safety = projection.timeline, projection.terms, projection.terms.safety_stock
    if (plain := np.isnan(safety)).all():
        return order(projection)
    quantity, flags = order(projection) if plain.any() else (np.zeros(len(plain)), {})
    expiring = projection.paths.expired if terms.perishable.any() else 0
    lacking = np.where(steps.in_cycle, (steps.mean - steps.arriving).cumsum(axis=1), -np.inf).max(axis=1)
    needed, level, unit = lacking - projection.stock.on_hand + expiring, terms.service_level, projection.forecast.unit
    if (promised := ~plain & ~np.isnan(level)).any():
        shortfall = projection.protection.shortfall
        needed = np.where(promised, weighted_quantile(shortfall.short[:, -1], shortfall.chances, level), needed)
    needed = np.rint((needed + safety).clip(0) / unit) * unit
    return np.where(plain, quantity, needed), {name: on & plain for name, on in flags.items()}


def with_lines(problem: PlanningProblem, rows: Ints, lines: PlanningProblem) -> PlanningProblem:
    """With the forecast, terms and stock of these rows replaced by those of the `lines`."""

    def put(whole: object, part: object, names: tuple[str, ...]) -> dict[str, Any]:
        columns = {name: getattr(whole, name).copy() for name in names}
        for name, values in columns.items():
            values[rows] = getattr(part, name)
        return columns

    forecast = replace(problem.forecast, **put(problem.forecast, lines.forecast, BY_SERIES))
    terms = Terms(**put(problem.terms, lines.terms, tuple(vars(problem.terms))))
    stock = replace(problem.stock, **put(problem.stock, lines.stock, ("due_in",)))
    return replace(problem, forecast=forecast, terms=terms, stock=stock)
