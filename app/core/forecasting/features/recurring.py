"""What comes back on the same weekday, day of the month or date, as ratios of sales to a moving average."""

import numpy as np
from numba import njit
from scipy.ndimage import uniform_filter1d

from app.core.arrays import Floats, Ints
from app.core.history.constants import Constants

_TIMES_A_YEAR = np.array([1, 1, 24, 4.3])  # that each view's key comes up. The day of the month fades at half the rate.
DATE_VIEWS = len(_TIMES_A_YEAR)
_RADIUS = 7  # days on either side with which a date is compared
_FIRST_WEEKS = 8
_SIGNIFICANT = 9.0  # squared standard errors from which a weekday's difference is taken as it stands
_HALF_SURE = 4.0  # squared standard errors at which a date's counts for half


def weekdays(pair: Floats, trust: Floats, inherited: Floats, prior: float, constants: Constants) -> Floats:
    """(R, 2, columns) logs: what each row adds to the `inherited` (R, columns), and how its last weeks differ again.

    `pair` is (R, 2, T) sales and their reference, and `trust` (R or 1, T or more) each day's weight.
    A column reads only the days up to the same weekday a week earlier, so it is known seven days ahead.
    """
    slow, fast = constants.weekday_half_lives
    decays = np.array([0.5 ** (7 / slow), 0.5 ** (7 / fast), 0.5 ** (1 / slow)], np.float32)
    ratios = _weekdays(pair, trust, np.exp(inherited), decays, prior, constants.weekday_priors[3])
    return np.log(ratios, out=ratios)


@njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _weekdays(pair: Floats, trust: Floats, inherited: Floats, decays: Floats, prior: float, recent: float) -> Floats:
    """Each step is a loop of its own over the days, which the compiler runs several days at a time."""
    periods, columns = pair.shape[2], inherited.shape[1]
    ratios, days = np.empty((len(pair), 2, columns), np.float32), np.zeros((3, columns), np.float32)
    sums, one, strong, lately = (
        np.zeros((6, columns + 7), np.float32),
        np.float32(1),
        np.float32(prior),
        np.float32(recent),
    )
    for i in range(len(pair)):
        _against_week(pair[i, 0], pair[i, 1], trust[i % len(trust)], days)
        for t in range(columns):
            days[2, t] = days[1, t] * inherited[i, t]
        for kind in range(4):
            added, fading, decay = days[kind % 2], sums[kind], decays[kind // 2]
            for t in range(columns):
                fading[t + 7] = added[t] + fading[t] * (decay if t < periods and pair[i, 1, t] > 0 else one)
        # A row that lacks a weekday has another mean than its group's, which is no pattern.
        sold = expected = np.float32(0)
        for t in range(columns):
            sold, expected = decays[2] * sold + days[0, t], decays[2] * expected + days[2, t]
            sums[4, t + 7], sums[5, t + 7] = sold, expected
        for t in range(columns):
            scale = inherited[i, t] * (sums[4, t] + strong) / (sums[5, t] + strong)
            came, meant = sums[0, t], sums[1, t] * scale
            beyond_chance = max((came - meant) ** 2 / max(came, meant, one) - np.float32(_SIGNIFICANT), np.float32(0))
            strength = strong * max(meant, one) / (max(meant, one) + strong * beyond_chance)
            ratios[i, 0, t] = ratio = (came + strength) / (meant + strength)
            ratios[i, 1, t] = (sums[2, t] + lately) / (sums[3, t] * scale * ratio + lately)
    return ratios


@njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _against_week(sold: Floats, reference: Floats, weight: Floats, days: Floats) -> None:
    """Fill `days` with weighted sales, and with what the seven days up to each would give it if all were alike."""
    for t in range(len(sold) - 6):
        week = week_reference = np.float32(0)
        for back in range(7):
            week += weight[t + back] * sold[t + back]
            week_reference += weight[t + back] * reference[t + back]
        days[0, t + 6] = weight[t + 6] * sold[t + 6] if reference[t + 6] > 0 else np.float32(0)
        days[1, t + 6] = weight[t + 6] * reference[t + 6] * week / (week_reference + np.float32(1e-20))


def dated_back(logs: Floats, settled: int) -> Floats:
    """Gives the first weeks of these (R, columns) weekday logs the pattern that they led to, in place."""
    weeks = min(_FIRST_WEEKS, settled // 7)
    logs[:, : 7 * weeks] = np.tile(logs[:, 7 * weeks : 7 * weeks + 7], weeks)
    return logs


@njit(cache=True, nogil=True, error_model="numpy")
def recent_errors(demand: Floats, expected: Floats, half_lives: tuple[float, ...]) -> Floats:
    """(n, 3, T + 7) means of the relative errors before each day: their size, and on its weekday their size and sign.

    The last two are known seven days ahead.
    """
    errors, same_day = np.empty((len(demand), 3, demand.shape[1] + 7), np.float32), np.zeros((7, 3))
    daily, weekly, fast = 0.5 ** (1 / half_lives[0]), 0.5 ** (7 / half_lives[0]), 0.5 ** (7 / half_lives[1])
    for i in range(len(demand)):
        same_day[:], size, count = 0.0, 0.3, 1.0
        for t in range(errors.shape[2]):
            own, usual = same_day[t % 7], size / count
            errors[i, 0, t], errors[i, 1, t], errors[i, 2, t] = usual, own[0] / (own[1] + 5), own[2]
            if t < demand.shape[1] and not np.isnan(demand[i, t] + expected[i, t]):
                error = min((demand[i, t] - expected[i, t]) / (expected[i, t] + 3), 1.5)
                size, count = daily * size + abs(error), daily * count + 1
                own[0], own[1] = weekly * own[0] + abs(error) / (usual + 0.01) - 1, weekly * own[1] + 1
                own[2] += (1 - fast) * (error - own[2])
    return errors


def date_keys(first: int, columns: int) -> Ints:
    """(DATE_VIEWS, columns): the date, the weekday in its week, the day of the month, and the weekday in its month."""
    days = (first + np.arange(columns)).astype("datetime64[D]")
    month, into = days.astype("datetime64[M]"), (days - days.astype("datetime64[M]")).astype(np.int64)
    last = (days + 1).astype("datetime64[M]") != month
    month_of_year, number = month.astype(np.int64) % 12, np.arange(columns)
    return np.stack([31 * month_of_year + into, number % 364, np.where(last, 30, into), 7 * month_of_year + number % 7])


def dates(pair: Floats, keys: Ints, inherited: Floats, horizon: int, fade: float) -> Floats:
    """(R, DATE_VIEWS, columns) logs that each row adds to the chain's `inherited`, as known a horizon earlier."""
    around = uniform_filter1d(pair, 2 * _RADIUS + 1, mode="constant")
    expected = pair[:, 1] * (around[:, 0].clip(0) / around[:, 1].clip(1e-6))
    return _dates(pair[:, 0].copy(), expected, keys, np.exp(inherited), horizon + _RADIUS, fade ** (1 / _TIMES_A_YEAR))


@njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _dates(sold: Floats, expected: Floats, keys: Ints, inherited: Floats, lag: int, decays: Floats) -> Floats:
    logs, sums = np.zeros((len(sold), *keys.shape), np.float32), np.zeros((keys.max() + 1, 2))
    for i in range(len(sold)):
        for view in range(len(keys)):
            sums[:], decay = 0.0, decays[view]
            squares = total = 3.0
            for t in range(lag, keys.shape[1]):
                past = t - lag
                if past < sold.shape[1] and expected[i, past] > 0:
                    own = sums[keys[view, past]]
                    own[0], own[1] = decay * own[0] + sold[i, past], decay * own[1] + expected[i, past]
                    squares, total = squares + (sold[i, past] - expected[i, past]) ** 2, total + expected[i, past]
                came, meant = sums[keys[view, t], 0], sums[keys[view, t], 1] * inherited[view, t]
                if meant > 0:
                    gap, noise = (came - meant) ** 2, squares / total
                    sure = gap / (gap + _HALF_SURE * noise * max(came, meant))
                    logs[i, view, t] = sure * np.log(np.float32((came + noise) / (meant + noise)))
    return logs
