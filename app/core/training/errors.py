"""An error model, fitted to the out-of-fold means of the first `known` origins and to no later demand."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from app.core.arrays import Floats, Ints
from app.core.chunks import chunks
from app.core.forecasting import totals
from app.core.forecasting.dispersion import fit_dispersion
from app.core.forecasting.error_model import ErrorModel
from app.core.forecasting.forecast import Forecast
from app.core.training.cross_validation import CrossValidation

_DISPERSION_ROWS = 30_000
_SPANS = 80_000
_PRIOR_DAYS = 182  # out of fold, at which corrections count for half: the days of one month are much alike
_UNSEEN_SEASONS = 0.35  # the deviation, in logs, that is added for seasons while history is under a year
_MIN_SALES = 300  # periods with a sale, below which quantiles are not corrected
_PRIOR_SALES = 400  # periods with a sale at which the corrections count for half
_MOST_UNKNOWN = 0.25  # the share of a span's periods that may be unknown; the others are scaled up


def fit_errors(folds: CrossValidation, mean: Floats, known: int) -> ErrorModel:
    rng, targets = np.random.default_rng(folds.seed), folds.targets(known, folds.depth).ravel()
    rows = rng.permutation(np.flatnonzero(~np.isnan(targets)))[:_DISPERSION_ROWS]
    dispersion = fit_dispersion(folds.matrix.take(rows), mean[rows], targets[rows])
    variance = dispersion.around(folds.matrix, mean)[0]
    standardised = folds.by_origin((targets - mean) / np.sqrt(variance + 1e-9))
    errors = ErrorModel(dispersion, _correlation(standardised, folds.by_origin(mean)))
    if (sales := int(np.count_nonzero(folds.targets(known, 1) > 0))) < _MIN_SALES:
        return errors
    from app.core.forecasting import calibration  # torch is slow to import

    row, length, demand = _spans(folds, known, rng)
    forecast = _stacked(folds, errors, mean, folds.factor.shape[2])
    moments = np.vstack([_summed(forecast.take(row[some]), length[some]) for some in chunks(len(row))])
    scale = _shared_error(folds, forecast, known)[row // len(folds.rows), length - 1]
    if folds.origins[0] + known < folds.per_year:
        unseen = np.sqrt(length / forecast.horizon) if folds.by_day else 1
        scale *= rng.lognormal(0, _UNSEEN_SEASONS * unseen, len(row))
    moments *= scale[:, None] ** np.array([1, 2, 1])
    moments[:, 1] = np.maximum(moments[:, 1], moments[:, 0])
    shape = errors.correlation, forecast.zero_inflation[row], np.zeros(len(row)), forecast.corrections[row]
    quantiles, scale = totals.quantiles(np.column_stack([length, moments]), *shape, ndtr(totals.SCORES))
    first, spans = slice(None, None, folds.depth), calibration.Spans(row, length, quantiles, scale, demand)
    credibility = sales / (sales + _PRIOR_SALES) * (known / (known + _PRIOR_DAYS) if folds.by_day else 1)
    fitted = calibration.fit(folds.matrix.take(first), mean[first], spans, round(credibility, 4), folds.seed)
    return replace(errors, calibration=fitted)


def out_of_fold_forecasts(folds: CrossValidation, errors: ErrorModel, mean: Floats) -> list[Forecast]:
    """One for each origin, numbered by its column. Factors further ahead than the horizon would read later sales."""
    if not len(folds.origins):
        return []
    stacked, n = _stacked(folds, errors, mean, folds.design.horizon), len(folds.rows)
    return [replace(stacked.take(slice(t * n, t * n + n)), first=at) for t, at in enumerate(folds.origins.tolist())]


def _stacked(folds: CrossValidation, errors: ErrorModel, mean: Floats, horizon: int) -> Forecast:
    """A row for each origin and series."""
    factor = folds.factor[..., :horizon].reshape(-1, horizon)
    forecast = errors.around(folds.matrix, mean, factor, np.tile(folds.unit, len(folds.origins)), folds.design.cycle)
    return forecast.closed_on(folds.closed[..., :horizon].reshape(-1, horizon))


def _summed(forecast: Forecast, length: Ints) -> Floats:
    """(m, 3) the moments of each row's first periods, added up."""
    return forecast.moments().cumsum(axis=1)[np.arange(len(length)), length - 1]


def _spans(folds: CrossValidation, known: int, rng: np.random.Generator) -> tuple[Ints, Ints, Floats]:
    """The stacked row, the length and the total demand of spans of log-uniform length. Of days, more are short."""
    reach, n = folds.factor.shape[2], len(folds.rows)
    demand = folds.targets(known, reach, closed=0)[:known].reshape(-1, reach)
    row, length = (
        rng.integers(len(demand), size=3 * _SPANS),
        np.rint(reach ** rng.random(3 * _SPANS) ** (2 if folds.by_day else 1)).astype(np.int64),
    )
    total, seen = (values.cumsum(axis=1)[row, length - 1] for values in (np.nan_to_num(demand), ~np.isnan(demand)))
    usable = (row // n + length <= known) & (seen >= (1 - _MOST_UNKNOWN) * length)
    chosen = np.flatnonzero(usable)[:_SPANS]
    return row[chosen], length[chosen], np.rint(total[chosen] * length[chosen] / seen[chosen])


def _shared_error(folds: CrossValidation, forecast: Forecast, known: int) -> Floats:
    """(T, reach) all series' demand over their forecast, by origin and span. No one series decides it.

    A history holds few such surprises, as one first Christmas, and their sign need not recur. So forecasts are scaled
    by them before the quantiles are fitted, and the quantiles learn how series differ from the whole. Days hold many,
    such as the weather's, and only their mean is taken out.
    """
    demand = folds.targets(known, forecast.horizon)
    mean = (forecast.mean / forecast.unit[:, None]).reshape(demand.shape)
    begun = folds.by_origin(folds.matrix.columns(["age"]))[..., :1] > 0
    weight = (~np.isnan(demand) & begun) / np.sqrt(1 + mean[..., :1])
    came, expected = ((np.nan_to_num(v) * weight).sum(axis=1).cumsum(axis=1) + 20 for v in (demand, mean))
    if folds.by_day:
        came, expected = (np.broadcast_to(values.sum(axis=0), values.shape) for values in (came, expected))
    return np.asarray(came / expected)


def _correlation(errors: Floats, mean: Floats) -> float:
    """Between the standardised errors of neighbouring periods, with fast movers weighing more."""
    errors = errors.clip(-3, 3) * mean**0.25
    together, apart = errors[..., 1:] * errors[..., :-1], (errors[..., 1:] ** 2 + errors[..., :-1] ** 2) / 2
    return round(float(np.clip(np.nansum(together) / (np.nansum(apart) + 100), 0, 0.9)), 2)
