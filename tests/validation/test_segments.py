import numpy as np

from app.core.calendar import Calendar
from app.core.evaluation.segments import demand_classes, seasonal_peaks, special_periods
from app.core.panel import Panel

MONTHS = Calendar("month")


def test_series_are_classed_by_how_often_and_how_evenly_they_sell():
    cases = [
        ("smooth", [5, 6, 5, 4, 5, 6]),
        ("erratic", [1, 30, 2, 1, 25, 1]),
        ("intermittent", [3, 0, 0, 3, 0, 4]),
        ("lumpy", [1, 0, 0, 40, 0, 1]),
        ("smooth", [0, 0, 0, 5, np.nan, 5]),  # neither the time before launch nor an unknown period is a gap
        (None, [0, 0, 0, 0, 0, 0]),
    ]
    classes = demand_classes(np.array([history for _, history in cases], float))
    for row, (expected, _) in enumerate(cases):
        assert [name for name, members in classes.items() if members[row]] == ([expected] if expected else [])


def test_a_peak_is_known_from_the_year_before_and_not_from_its_own_demand():
    demand = np.full((20, 24), 10.0)
    demand[0, 11], demand[1, 20] = 40, 40
    assert np.argwhere(seasonal_peaks(demand, MONTHS)).tolist() == [[0, 23]]


def test_a_peak_of_the_whole_catalogue_counts_for_every_series():
    demand = np.full((5, 24), 10.0)
    demand[1:, 11] = 20
    assert seasonal_peaks(demand, MONTHS)[:, 23].all()


def test_a_history_is_short_for_half_a_year_from_the_first_sale():
    demand = np.array([[0, 0, *[3] * 10]], float)
    promo = np.array([[np.nan, 0, 1, *[0] * 12]])
    special = special_periods(Panel(MONTHS, 0, demand, demand < 0, promo=promo), demand)
    assert np.flatnonzero(special["short_history"]).tolist() == [2, 3, 4, 5, 6, 7]
    assert np.flatnonzero(special["promoted"]).tolist() == [2]
