import numpy as np
import pytest
from scipy import stats

from app.core import distributions

LEVELS = np.array([0.05, 0.3, 0.5, 0.8, 0.99])


def reference(mean, variance):
    return stats.poisson(mean) if variance == mean else stats.nbinom(mean**2 / (variance - mean), mean / variance)


@pytest.mark.parametrize(("mean", "variance"), [(0.05, 0.05), (0.4, 3), (5, 5), (5, 40), (45, 600)])
def test_small_quantiles_are_exact(mean, variance):
    found = distributions.quantiles(np.array([mean]), np.array([variance]), np.zeros(1), LEVELS)
    assert found.tolist() == [reference(mean, variance).ppf(LEVELS).tolist()]


@pytest.mark.parametrize(("mean", "variance"), [(400, 400), (400, 9000), (3000, 2e7), (1e6, 1e6), (1e6, 1e12)])
def test_large_quantiles_are_within_a_tenth_of_a_deviation(mean, variance):
    found = distributions.quantiles(np.array([mean]), np.array([variance]), np.zeros(1), LEVELS)[0]
    assert found == pytest.approx(reference(mean, variance).ppf(LEVELS), abs=0.1 * variance**0.5)


@pytest.mark.parametrize(("mean", "variance"), [(2, 14), (200, 40_000)])
def test_zero_inflation_adds_idle_periods_and_keeps_the_moments(mean, variance):
    smooth, lumpy = (
        distributions.quantiles(
            np.array([mean]), np.array([variance]), np.array([zero_inflation]), np.arange(0.5, 9999) / 9999
        )
        for zero_inflation in (0.0, 0.9)
    )
    assert (lumpy == 0).mean() > (smooth == 0).mean() + 0.1
    assert (lumpy.mean(), lumpy.var()) == pytest.approx((mean, variance), rel=0.02)


@pytest.mark.parametrize(("sold", "mean", "variance"), [(1, 0.5, 0.9), (4, 5, 12), (30, 20, 150), (5200, 5000, 1e6)])
def test_a_lower_bound_gives_the_moments_of_the_tail(sold, mean, variance):
    values = np.arange(sold, 20 * mean + 100)
    chance = reference(mean, variance).pmf(values)
    expected = np.average(values, weights=chance)
    spread = np.average((values - expected) ** 2, weights=chance)
    assert distributions.at_least(float(sold), float(mean), float(variance)) == pytest.approx(
        (expected, spread), rel=0.03
    )


@pytest.mark.parametrize(("sold", "mean"), [(1.0, 1e6), (1e6, 1e6), (1e6, 0.03), (2000.0, 1900.0)])
def test_a_lower_bound_is_respected_at_any_scale(sold, mean):
    expected, _ = distributions.at_least(sold, mean, mean)
    assert max(sold, mean) * 0.999 <= expected <= max(sold, mean) * 1.05
