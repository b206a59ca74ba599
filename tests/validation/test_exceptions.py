from dataclasses import replace

import numpy as np

from app.core.evaluation import exceptions
from app.core.evaluation.drift import signs_of_drift
from app.core.evaluation.metrics import Points
from app.core.forecasting.forecast import Forecast
from tests.core.cases import weekly_terms


def points(actual, mean):
    actual, mean = np.array(actual, float), np.array(mean, float)
    return Points.of(Forecast(0, mean, mean, np.ones(len(mean))), actual, actual[:, :0])


def test_each_fault_is_named_and_the_list_is_ranked_by_money():
    cases = {
        "collapse": ([10, 9, 11, 10, 10, 10], [1] * 6),
        "runaway": ([10, 9, 11, 10, 10, 10], [20, 40, 60, 80, 100, 120]),
        "missed_peak": ([10, 9, 11, 10, 10, 45], [10] * 6),
        "lasting_bias": ([16, 17, 15, 16, 17, 15], [10] * 6),
        "sound": ([10, 13, 7, 10, 12, 8], [10] * 6),
    }
    scored, peaks = points(*zip(*cases.values(), strict=True)), np.zeros((5, 1, 6), bool)
    peaks[..., -1] = True
    terms = replace(weekly_terms(5), shortage=np.array([1, 1, 10, 1, 1.0]))
    found = exceptions.faults(scored, np.full((5, 1), 10.0), peaks)
    ranked = exceptions.rank("lightgbm", scored, found, terms, [("A", name) for name in cases])
    assert [(each.sku, each.fault, each.money) for each in ranked.series] == [
        ("missed_peak", "missed_peak", 350),
        ("runaway", "runaway", 72),
        ("collapse", "collapse", 54),
        ("lasting_bias", "lasting_bias", 36),
    ]
    assert set(ranked.counts.values()) == {1}


def test_true_forecasts_are_hardly_ever_suspected_and_show_no_drift():
    rng = np.random.default_rng(0)
    mean = rng.lognormal(0, 1.5, (2000, 1)).repeat(8, axis=1)
    scored = points(rng.poisson(mean), mean)
    found = exceptions.faults(scored, mean[:, :1], np.ones((2000, 1, 8), bool))
    assert np.any([where.any(axis=(1, 2)) for where in found.values()], axis=0).mean() < 0.03
    assert signs_of_drift(scored) == []


def test_errors_that_cancel_in_the_total_still_show_as_drift():
    (sign,) = signs_of_drift(points([[2, 18, 18, 2]] * 10, [[10] * 4] * 10))
    assert "outside the 80% band" in sign
