"""Runs of zeros that are not a low level of demand: the time before a launch, and stockouts that no flag reported."""

import numpy as np
from numba import njit
from scipy.special import betaln, expit, logit

from app.core.arrays import Bools, Floats, Ints
from app.core.history.constants import Constants
from app.core.panel import Panel

_USUAL_LAUNCH_SHARE, _PRIOR_SERIES = 0.02, 2
_TELLING = 8  # periods before and after a first sale, from which a series tells whether that was a launch


def launch_share(sold: Floats) -> float:
    """Of the series that had zeros before their first sale, the share for which that sale was a launch. By EM."""
    before, sales, since = (count[:, -1] for count in _counts(sold))
    telling = (before >= _TELLING) & (since >= _TELLING)
    evidence, share = _launch_evidence(before[telling], sales[telling], since[telling]), 0.5
    for _ in range(30):
        launches = expit(logit(share) + evidence).sum() + _USUAL_LAUNCH_SHARE * _PRIOR_SERIES
        share = launches / (len(evidence) + _PRIOR_SERIES)
    return round(float(share), 4)


def rare_seller_factor(sold: Floats, origins: Ints, share: float) -> Floats:
    """(n, origins) what a level that ignores the zeros before the first sale is multiplied by.

    Either that sale was a launch, or the item was on offer all along and sells rarely. Bayes' rule weighs the two.
    """
    factor = np.ones((len(sold), len(origins)), np.float32)
    if share < 1 and len(origins) and sold.size:
        first_known = sold[np.arange(len(sold)), (~np.isnan(sold)).argmax(axis=1)]
        rows = np.flatnonzero(first_known == 0)
        before, sales, since = (count[:, origins] for count in _counts(sold[rows]))
        launched = expit(logit(share) + _launch_evidence(before.clip(1), sales.clip(1), since.clip(1)))
        factor[rows] = launched + (1 - launched) * since / (before + since).clip(1)
    return factor


def _counts(sold: Floats) -> list[Ints]:
    """(n, T + 1) by origin: zeros before the first sale, periods with a sale, and known periods from the first on."""
    begun = np.logical_or.accumulate(sold > 0, axis=1)
    periods = (sold == 0) & ~begun, sold > 0, begun & ~np.isnan(sold)
    return [np.pad(each, ((0, 0), (1, 0))).cumsum(axis=1, dtype=np.int32) for each in periods]


def _launch_evidence(before: Ints, sales: Ints, since: Ints) -> Floats:
    """The log likelihood ratio of what followed the first sale, with a beta-binomial chance of a sale in a period."""
    idle = since - sales
    return np.asarray(betaln(sales, idle + 1) - betaln(sales, idle + before) + betaln(1, before))


def unexplained_zeros(panel: Panel, constants: Constants, settled: int, closed: Bools) -> tuple[Bools, Bools]:
    """(n, T) zeros with no `in_stock` flag that the sales before them cannot explain, and those that were a stockout.

    They were if sales resumed within a season, or up to a morning on which the shelf was empty. Otherwise the item may
    have ended. Only the first `settled` periods are read. A run goes on through those that are `closed`.
    """
    found, stockout = np.zeros((2, *panel.sales.shape), bool)
    if panel.unflagged is not None:
        sales = np.array(panel.sales[:, :settled], np.float32, order="C")
        unflagged, empty, closed = (f[:, :settled].copy() for f in (panel.unflagged, panel.stockout, closed))
        found[:, :settled], stockout[:, :settled] = _runs(
            sales, unflagged, empty, closed, panel.calendar.per_year, constants
        )
    return found, stockout


@njit(cache=True, nogil=True, error_model="numpy")
def _runs(
    sales: Floats, unflagged: Bools, empty: Bools, closed: Bools, year: int, constants: Constants
) -> tuple[Bools, Bools]:
    found, stockout = np.zeros(sales.shape, np.bool_), np.zeros(sales.shape, np.bool_)
    periods = sales.shape[1]
    for i in range(len(sales)):
        start = zeros = 0
        for t in range(periods + 1):
            if t < periods and sales[i, t] == 0 and unflagged[i, t]:
                zeros += 1
                continue
            if t < periods and zeros and closed[i, t]:
                continue
            if zeros > 2 and _is_unexplained(sales[i], start, t, zeros, year, constants):
                resumed = t < periods and sales[i, t] > 0 and t - start < 0.4 * year
                for period in range(t - 1, start - 1, -1):
                    resumed = resumed or empty[i, period]
                    found[i, period] = not closed[i, period]
                    stockout[i, period] = resumed and found[i, period]
            start, zeros = t + 1, 0
    return found, stockout


@njit(cache=True, nogil=True, error_model="numpy")
def _is_unexplained(sales: Floats, start: int, stop: int, length: int, year: int, constants: Constants) -> bool:
    """Not if sales were thin or tapering off, or if the same periods of another year were as quiet."""
    known, zeros, total, recent, chance = 0, 0, 0.0, int(constants.zero_runs[0]), constants.zero_runs[1]
    for value in sales[max(start - recent, 0) : start]:
        if value >= 0:
            known, zeros, total = known + 1, zeros + (value == 0), total + value
    if known < recent // 2 or zeros > known // 4 or ((zeros + 0.5) / (known + 1)) ** length > chance:
        return False
    for lag in (-year, year):
        if start + lag >= 0 and stop + lag <= len(sales) and np.mean(sales[start + lag : stop + lag] == 0) > 0.5:
            return False
    return bool(np.nanmean(sales[start - 3 : start]) > total / known / 2)
