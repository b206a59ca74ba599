"""Each metric against a twin that works one point at a time."""

import math
from itertools import pairwise
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from app.core.evaluation.metrics import LEVELS, Points, Scores
from app.core.forecasting.forecast import Forecast

METRICS = [name for name in Scores.model_fields if name not in ("series", "points")]


def forecast_of(mean):
    mean = np.array(mean, float)
    return Forecast(0, mean, 2 * mean, np.ones(len(mean)))


def scores(actual, mean, history=None):
    actual = np.array(actual, float)
    return Points.of(forecast_of(mean), actual, actual[:, :0] if history is None else history).scores()


def average(values):
    values = [value for value in values if value is not None]
    return fmean(values) if values else None


def heading(move):
    return max(-1, min(move, 1))


def usual_step(history):
    while history and not history[0] > 0:
        history = history[1:]
    return average([abs(b - a) for a, b in pairwise(history) if not math.isnan(a + b)])


def slow_metrics(series):
    """`series` is a list of (history, [(actual, mean, quantiles), ...])."""
    points = [(a, f, q, usual_step(history)) for history, row in series for a, f, q in row if not math.isnan(a)]
    moves = [(a2 - a1, f2 - f1) for _, row in series for (a1, f1, _), (a2, f2, _) in pairwise(row)]
    moves = [(real, fitted) for real, fitted in moves if not math.isnan(real)]
    sold, centre = sum(a for a, *_ in points), fmean(a for a, *_ in points)
    squares, variation = [(f - a) ** 2 for a, f, *_ in points], sum((a - centre) ** 2 for a, *_ in points)
    result = dict.fromkeys(METRICS) | {
        "rmse": math.sqrt(fmean(squares)),
        "r2": 1 - sum(squares) / variation if variation else None,
        "mape": average([abs(f - a) / a for a, f, *_ in points if a]),
        "mase": average([abs(f - a) / step for a, f, _, step in points if step]),
        "coverage": fmean(q[0] <= a <= q[-1] for a, _, q, _ in points),
    }
    if not sold:
        return result
    wape = sum(abs(f - a) for a, f, *_ in points) / sold
    close = fmean(abs(f - a) <= 1 or abs(f - a) <= a / 2 for a, f, *_ in points)
    direction = average([1 - abs(heading(real) - heading(fitted)) / 2 for real, fitted in moves])
    overreaction = sum(max(abs(fitted) - abs(real), 0) for real, fitted in moves) / sold
    small = average([abs(f - a) / (a + 1) for a, f, *_ in points if a <= 5]) or 0
    losses = [
        sum(level * (a - q[i]) if a >= q[i] else (1 - level) * (q[i] - a) for a, _, q, _ in points)
        for i, level in enumerate(LEVELS)
    ]
    return result | {
        "wape": wape,
        "bias": sum(f for _, f, *_ in points) / sold - 1,
        "robust": average([max(1 - wape, 0), close, direction]),
        "stable": wape + overreaction / 2 + small / 2,
        "quantile_loss": 2 * fmean(losses) / sold,
    }


QUANTITIES = st.sampled_from([0, 0, 0, 1, 2, 3, 7, 40, 5000, math.nan])


@settings(max_examples=150)
@given(
    arrays(float, (4, 5), elements=QUANTITIES),
    arrays(float, (4, 5), elements=st.sampled_from([0, 0.25, 1, 2.5, 8, 4800])),
    arrays(float, (4, 6), elements=QUANTITIES),
)
def test_every_metric_matches_its_slow_twin_pooled_and_per_series(actual, mean, history):
    quantiles = forecast_of(mean).quantiles(LEVELS).tolist()
    series = [
        (history[i].tolist(), list(zip(actual[i].tolist(), mean[i].tolist(), quantiles[i], strict=True)))
        for i in range(len(actual))
        if not np.isnan(actual[i]).all()
    ]
    fast = scores(actual, mean, history)
    pooled, each = slow_metrics(series) if series else dict.fromkeys(METRICS), [slow_metrics([one]) for one in series]
    for name in METRICS:
        own = [one[name] for one in each]
        expected = np.array([pooled[name], average(own), own.count(None)], float)
        found = np.array([value for _, value in getattr(fast, name)], float)
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5, err_msg=name)


def test_a_small_and_a_large_item_pull_the_two_flavours_apart():
    result = scores([[5], [5000]], [[8], [4800]])
    assert result.wape.pooled == pytest.approx(203 / 5005, abs=1e-6)
    assert result.wape.per_series == pytest.approx((0.6 + 0.04) / 2)


def test_a_perfect_forecast_is_fully_robust_and_fully_stable():
    result = scores([[1, 9, 0, 4]], [[1, 9, 0, 4]])
    assert (result.robust.pooled, result.stable.pooled, result.r2.pooled) == (1, 0, 1)


def test_robust_hardly_moves_when_a_forecast_hardly_does():
    actual, flat, drift = [[0, 0, 0, 1, 0, 0]], np.full((1, 6), 0.3), 0.01 * np.arange(6)
    robust = [scores(actual, mean).robust.pooled for mean in (flat, flat + drift - 0.025, flat - drift + 0.025)]
    assert max(robust) - min(robust) < 0.01


def test_at_equal_wape_robust_rewards_the_trend_and_stable_rewards_calm():
    rising, falling = scores([[20, 22]], [[18, 24]]), scores([[20, 22]], [[22, 20]])
    assert rising.wape == falling.wape and rising.robust.pooled > falling.robust.pooled
    calm, jumpy = scores([[20, 20]], [[24, 24]]), scores([[20, 20]], [[16, 24]])
    assert calm.wape == jumpy.wape and calm.stable.pooled < jumpy.stable.pooled


def test_an_all_zero_item_is_left_out_and_counted_and_never_gives_nan():
    result = scores([[0, 0], [4, 6]], [[1, 1], [5, 5]])
    assert dict(result.wape) == {"pooled": 0.4, "per_series": 0.2, "left_out": 1}
    assert dict(scores([[0, 0]], [[1, 1]]).wape) == {"pooled": None, "per_series": None, "left_out": 1}


def test_a_constant_decimal_series_has_no_r2():
    assert scores([[0.1] * 7], [[0.2] * 7]).r2.pooled is None
