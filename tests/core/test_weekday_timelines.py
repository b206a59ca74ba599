from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from scipy import stats

from app.core.calendar import Calendar
from app.core.forecasting.forecast import Forecast
from app.core.inventory.projection import project
from app.core.inventory.state import Stock, Terms
from app.core.planning.textbook_rule import TextbookRule

BUSY_SATURDAY = np.array([1, 1, 1, 1, 1, 5, 0]) * 0.7
FRIDAY = date(2024, 3, 8)


def next_day(calendar, day, weekdays=BUSY_SATURDAY):
    """The projection of a daily order that takes a day, where a period sells 100."""
    morning, arrival, end = calendar.position(np.datetime64(day) + np.arange(3))
    first, demand = int(morning), np.full((1, 5), 100.0)
    forecast = Forecast(first, demand, demand, np.ones(1), calendar=calendar, weekdays=weekdays)
    terms = replace(Terms.uniform(1, arrival - morning, 1, 19), cycle=end - arrival)
    return project(forecast, Stock.with_pipeline(np.zeros(1), np.zeros((1, 1))), terms, morning - first)


@pytest.mark.parametrize("week_start", [0, 5, 6])
def test_part_of_a_week_has_its_weekdays_share_on_paths_and_on_totals(week_start):
    saturday = next_day(Calendar("week", week_start), FRIDAY)
    assert (saturday.demand_until_arrival[0], saturday.demand_in_cycle[0]) == pytest.approx((10, 50), abs=0.01)
    for shortfall in (saturday.paths.shortfall, saturday.protection.shortfall):
        assert shortfall.quantile(np.array([0.95])) == pytest.approx(stats.poisson.ppf(0.95, 50), abs=1)


def test_a_day_of_a_month_is_weighed_against_that_months_own_weekdays():
    # March 2024 has five Fridays, Saturdays and Sundays, and four of each other day.
    assert next_day(Calendar("month"), FRIDAY).demand_in_cycle == pytest.approx(100 * 5 / 46, abs=0.01)


def test_nothing_is_ordered_for_a_day_on_which_nothing_sells():
    sunday = next_day(Calendar(), date(2024, 3, 9))
    assert sunday.protection.shortfall.quantile(np.array([0.95])) == 0


def test_with_no_pattern_a_week_is_spread_evenly():
    assert next_day(Calendar(), FRIDAY, np.ones(7)).demand_in_cycle == pytest.approx(100 / 7, abs=0.01)


def test_the_textbook_rule_by_the_day_knows_weekdays():
    history, rule = np.tile(100 * BUSY_SATURDAY, 9)[None], TextbookRule(14, 28, 1.0, by_weekday=True)
    levels = [rule.order_up_to(history[:, : 56 + day], Terms.uniform(1, 1, 1, 9))[0] for day in (0, 4, 5, 6)]
    assert levels == pytest.approx([140, 420, 350, 70])
