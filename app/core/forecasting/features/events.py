"""What events do to demand: a penalised quasi-Poisson regression on a local level, from the chain down to each series.

Each group starts from the effects of the coarser ones, and moves away as far as its own sales warrant.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numba import njit

from app.core.arrays import Bools, Floats, Ints
from app.core.calendar import Calendar
from app.core.forecasting.features.exposure import DATE, NAME, Exposure
from app.core.forecasting.features.reference import GroupSales
from app.core.forecasting.forecast import NAMED_EVENTS
from app.core.history.constants import Constants

CHAIN, GROUP, SERIES = range(3)
_ROUNDS = (6, 3, 1)  # of estimating the level and then the effects, for each of the three
_NOTABLE = 0.1  # in logs


@dataclass(frozen=True)
class Effects:
    """Of events on R rows: (R, P) `coefficients`, and what they come to in each of the (R, columns) periods.

    factor    demand relative to the same period with no event, apart from `replaced`
    replaced  the share of the weekday's log effect that does not apply
    """

    coefficients: Floats
    factor: Floats
    replaced: Floats

    def with_weekday(self, logs: Floats) -> Floats:
        """The factor together with the (R, columns) weekday's."""
        return np.asarray(self.factor * np.exp(logs * (1 - self.replaced)))


@dataclass(frozen=True)
class Regression:
    """Effects are learned from the (T,) periods `seen`."""

    exposure: Exposure
    calendar: Calendar
    constants: Constants
    seen: Bools

    def of_groups(self, sales: GroupSales, weekdays: list[Floats] | None) -> tuple[list[Floats], list[Effects]]:
        """For each level, the coefficients that it adds, and its whole effects. `weekdays` are each level's logs."""
        exposures, effects = [self.exposure.of_groups(sales, level) for level in range(len(sales.pairs))], {}

        def fit(level: int, prior: Floats) -> Floats:
            regression, weekday = replace(self, exposure=exposures[level]), weekdays[level] if weekdays else None
            effects[level] = regression.fit(
                min(level, GROUP), sales.pairs[level], weekday, prior, np.arange(len(prior))
            )
            return effects[level].coefficients - prior

        exposed = [np.add.reduceat(each.share, each.starts[:-1], axis=1) for each in exposures]
        return sales.descend(len(self.exposure.terms), fit, exposed), [effects[level] for level in range(len(exposed))]

    def fit(self, depth: int, pair: Floats, weekday: Floats | None, prior: Floats, audience: Ints) -> Effects:
        """For the (R, 2, T) `pair` of sales and reference, with its (R, P) `prior` coefficients and (R,) `audience`."""
        exposure, constants = self.exposure, self.constants
        whose, window, replaces = (exposure.of_terms(field) for field in ("whose", "window", "replaces"))
        on, around, dated, replacing = constants.event_variances
        variance = np.select([replaces > 0, whose == DATE, window == 0], [replacing, dated, on], around)
        variance *= np.where(exposure.of_terms("holiday"), constants.holiday_variance, 1)
        outlying = (whose == NAME) & (replaces == 0) & ((window == 0) | (depth < SERIES))
        significant = np.where(outlying, constants.event_significance[depth == SERIES], np.inf)
        priors = variance * constants.event_levels[depth], significant, replaces > 0
        years_ago = np.arange(len(self.seen), 0, -1) / self.calendar.per_year
        weight = self.seen * constants.event_fade ** (years_ago - 1).clip(0)
        slots = exposure.starts, exposure.period, exposure.share, exposure.ordinariness, audience.astype(np.int64)
        weekday = np.zeros((0, 0), np.float32) if weekday is None else np.ascontiguousarray(weekday)
        reference = pair[:, 1] * (np.exp(weekday[:, : pair.shape[2]]) if len(weekday) else 1)
        noise = 0.5 ** (1 / constants.event_half_life), constants.event_variation**2
        rows = pair, reference, weekday, prior.astype(np.float32)
        return Effects(*_fit(*rows, slots, priors, weight, noise, _ROUNDS[depth]))


def notable(
    exposure: Exposure, audience: Ints, coefficients: Floats, origin: int, weekday: Floats, closed: Bools
) -> Floats:
    """`Forecast.events` for the H periods from `origin`, whose weekday logs and closed days are (n, H)."""
    (n, horizon), ahead, runs = closed.shape, exposure.period - origin, []
    coming, replaces = (ahead >= 0) & (ahead < horizon), exposure.of_terms("replaces")[exposure.term] > 0
    for event in np.unique(exposure.event[coming]):
        slots = np.flatnonzero(coming & (exposure.event == event))
        for run in np.split(periods := np.unique(ahead[slots]), np.flatnonzero(np.diff(periods) > 1) + 1):
            some = slots[np.isin(ahead[slots], run)]
            share, values = exposure.share[:, some][audience], coefficients[:, exposure.term[some]]
            logs = np.where(
                replaces[some], -values * share * weekday[:, ahead[some]], np.log1p(share * np.expm1(values))
            )
            where = (ahead[some, None] == run).astype(np.float32)
            shut = closed[:, run] & ((share * (exposure.window[some] == 0)) @ where > 0)
            runs.append((run[0], event, np.where(closed[:, run], shut, np.abs(logs @ where) >= _NOTABLE)))
    found, count = np.full((n, NAMED_EVENTS, 3), -1, np.float32), np.zeros(n, np.int64)
    for start, event, moved in sorted(runs, key=lambda run: run[:2]):
        rows = np.flatnonzero(moved.any(axis=1) & (count < NAMED_EVENTS))
        first, after = moved[rows].argmax(axis=1), moved.shape[1] - moved[rows, ::-1].argmax(axis=1)
        found[rows, count[rows]] = np.column_stack([np.full(len(rows), event), start + first, start + after])
        count[rows] += 1
    return found


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "arcp"})
def _fit(
    pair: Floats,
    reference: Floats,
    weekday: Floats,
    prior: Floats,
    slots: tuple[Ints, Ints, Floats, Floats, Ints],
    priors: tuple[Floats, Floats, Bools],
    weight: Floats,
    noise: tuple[float, float],
    rounds: int,
) -> tuple[Floats, Floats, Floats]:
    """By coordinate descent. A term multiplies demand by 1 + share * (exp(coefficient) - 1)."""
    (starts, period, shares, ordinary, audience), (variance, significant, replaces) = slots, priors
    periods, columns, coefficients = pair.shape[2], ordinary.shape[1], prior.copy()
    factors, replaced = np.ones((len(pair), columns), np.float32), np.zeros((len(pair), columns), np.float32)
    expected, flat, work = np.zeros(columns), np.zeros(columns, np.float32), np.zeros((2, periods))
    for i in range(len(pair)):
        sold, share, logs = pair[i, 0], shares[audience[i]], weekday[i] if len(weekday) else flat
        row = period, share, logs, expected, factors[i], replaced[i]
        expected[:periods] = reference[i]
        for p in range(len(variance)):
            _move(row, starts[p], starts[p + 1], replaces[p], 0.0, prior[i, p])
        for _ in range(rounds):
            dispersion = _follow_level(sold, expected, ordinary[audience[i]], weight, noise[0], work)
            for p in range(len(variance)):
                value, score, information = float(coefficients[i, p]), 0.0, 0.0
                grown = math.exp(value)
                for s in range(starts[p], starts[p + 1]):
                    t = period[s]
                    if t < periods and share[s] > 0 and expected[t] > 0:
                        slope = -share[s] * logs[t] if replaces[p] else share[s] * grown / (1 + share[s] * (grown - 1))
                        trust = weight[t] * slope / (dispersion + noise[1] * expected[t])
                        score += trust * (sold[t] - expected[t])
                        information += trust * slope * expected[t]
                if information > 1e-9:
                    step = _step(score, information, value - prior[i, p], variance[p], significant[p])
                    coefficients[i, p] = (
                        min(max(value + step, 0.0), 1.0) if replaces[p] else min(max(value + step, -4), 5)
                    )
                    _move(row, starts[p], starts[p + 1], replaces[p], value, coefficients[i, p])
    return coefficients, factors, replaced


@njit(inline="always")
def _step(score: float, information: float, moved: float, variance: float, significant: float) -> float:
    """Newton's step on the factor. The prior has heavy tails: it gives way to a departure that is `significant`."""
    if significant < np.inf:
        ratio = max(1 + score / information, 0.05)
        departure = (moved + math.log(ratio)) ** 2
        variance += max(departure - significant / (information * math.sqrt(ratio)), 0.0)
    return math.log(max(1 + (score - moved / variance) / (information + 1 / variance), 0.05))


@njit(inline="always")
def _move(
    row: tuple[Ints, Floats, Floats, Floats, Floats, Floats],
    start: int,
    stop: int,
    replaces: bool,
    old: float,
    new: float,
) -> None:
    """Change one term's coefficient in the expected sales, the factor and the share of the weekday that is replaced."""
    period, share, logs, expected, factor, replaced = row
    before, after = math.exp(np.float32(old)) - 1, math.exp(np.float32(new)) - 1
    for s in range(start, stop if new != old else start):
        t = period[s]
        if replaces:
            replaced[t] += (new - old) * share[s]
            expected[t] *= math.exp((old - new) * share[s] * logs[t])
        else:
            change = (1 + share[s] * after) / (1 + share[s] * before)
            factor[t] *= change
            expected[t] *= change


@njit(inline="always")
def _follow_level(
    sold: Floats, expected: Floats, ordinary: Floats, weight: Floats, decay: float, work: Floats
) -> float:
    """Scale `expected` to the sales on either side of each period. Returns their variance over their mean around it."""
    came = meant = squares = total = 0.0
    for t in range(len(sold)):
        work[0, t], work[1, t] = came, meant
        trust = ordinary[t] * (weight[t] > 0)
        came, meant = (came + trust * sold[t]) * decay, (meant + trust * expected[t]) * decay
    came = meant = 0.0
    for t in range(len(sold) - 1, -1, -1):
        trust, level = ordinary[t] * (weight[t] > 0), (came + work[0, t] + 0.1) / (meant + work[1, t] + 0.1)
        came, meant = (came + trust * sold[t]) * decay, (meant + trust * expected[t]) * decay
        expected[t] *= level
        squares, total = squares + (trust * (sold[t] - expected[t])) ** 2, total + trust**2 * expected[t]
    return (squares + 3) / (total + 3)
