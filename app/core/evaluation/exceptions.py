"""Series whose forecasts went wrong in a way that a good total hides, ranked by money."""

from collections.abc import Sequence

import numpy as np

from app.core.arrays import Bools, Floats
from app.core.evaluation.metrics import Points, known_mean, since_launch
from app.core.evaluation.report import Fault, ForecastException, ForecastExceptions
from app.core.inventory.state import Terms

Keys = Sequence[tuple[str, str]]
"""Each row's location and SKU."""

LISTED = 100
_FAR = 3.0  # times too high or too low
_UNUSUAL = 2.0  # times above or below the series' own last year
_BIASED = 0.3  # of the larger of demand and forecast
_SIGMAS = 3.0
_LASTING = 4  # periods


def usual_demand(history: Floats, year: int) -> Floats:
    """(n,) mean demand a period over the last year of (n, T) history; NaN before the first sale."""
    return known_mean(since_launch(history)[:, -year:], axis=1)


def faults(points: Points, usual: Floats, peaks: Bools) -> dict[Fault, Bools]:
    """Each fault's (n, W, H) points, most specific fault first. `usual` is (n, W), and `peaks` (n, W, H).

    Each test also asks for a gap beyond what chance gives a count, or every slow mover would be listed.
    """
    known = ~np.isnan(points.actual)
    actual, forecast = (np.where(known, values, 0) for values in (points.actual, points.mean))
    sold, fitted, normal = actual.sum(axis=2), forecast.sum(axis=2), usual * known.sum(axis=2)
    collapse = (fitted * _FAR < sold) & (fitted * _UNUSUAL < normal) & _beyond_chance(sold, fitted)
    runaway = (fitted > sold * _FAR) & (fitted > normal * _UNUSUAL) & _beyond_chance(sold, fitted)
    missed = peaks & (actual > points.high) & (actual > _UNUSUAL * np.fmax(forecast, usual[..., None]))
    return {
        "collapse": known & collapse[..., None],
        "runaway": known & runaway[..., None],
        "missed_peak": missed & _beyond_chance(actual, forecast),
        "lasting_bias": known & _lasting_bias(points)[:, None, None],
    }


def rank(forecaster: str, points: Points, found: dict[Fault, Bools], terms: Terms, keys: Keys) -> ForecastExceptions:
    """Each series once, under the first of its faults."""
    error = np.nan_to_num(points.mean - points.actual)
    too_many = terms.holding + terms.waste / terms.shelf_life.clip(1)
    money = np.maximum(error * too_many[:, None, None], -error * terms.shortage[:, None, None])
    taken, counts, listed = np.zeros(len(error), bool), {}, []
    for fault, where in found.items():
        rows = np.flatnonzero(where.any(axis=(1, 2)) & ~taken)
        taken[rows], counts[fault] = True, len(rows)
        totals = np.array([v[rows].sum((1, 2), float, where=where[rows]) for v in (money, points.actual, points.mean)])
        for i in np.argsort(-totals[0], kind="stable")[:LISTED]:
            (location, sku), (cost, sold, fitted) = keys[rows[i]], totals[:, i].round(2)
            listed.append(
                ForecastException(location=location, sku=sku, fault=fault, money=cost, actual=sold, forecast=fitted)
            )
    return ForecastExceptions(
        forecaster=forecaster, counts=counts, series=sorted(listed, key=lambda s: -s.money)[:LISTED]
    )


def _beyond_chance(actual: Floats, forecast: Floats) -> Bools:
    return np.asarray(np.abs(actual - forecast) > _SIGMAS * np.sqrt(forecast) + 1)


def _lasting_bias(points: Points) -> Bools:
    """(n,) true where the errors are large, steady, and on the same side in every window."""
    error = (points.mean - points.actual).reshape(len(points.mean), -1)
    count, total = np.sum(~np.isnan(error), axis=1), np.nansum(error, axis=1)
    sold = np.nansum(points.actual, axis=(1, 2))
    scatter = np.nansum((error - known_mean(error, axis=1)[:, None]) ** 2, axis=1)
    large = (np.abs(total) > _BIASED * np.maximum(sold, sold + total)) & _beyond_chance(sold, (sold + total).clip(0))
    one_sided = (np.nansum(points.mean - points.actual, axis=2) * total[:, None] >= 0).all(axis=1)
    return np.asarray((count >= _LASTING) & large & (total**2 > _SIGMAS**2 * scatter) & one_sided)
