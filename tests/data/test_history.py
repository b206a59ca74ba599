"""What rows of sales mean: zeros, gaps, complete periods and the grain."""

from itertools import pairwise
from random import Random

import pytest

from tests.data.conftest import daily, day, weekly


def test_weeks_with_no_row_are_zero(erp):
    erp.sales(weekly(4, ..., ..., 4))
    assert erp.row() == [4, 0, 0, 4]
    assert erp.next_period == "2026-03-30"


def test_an_item_that_stopped_selling_has_zeros_to_the_end(erp):
    erp.sales(weekly(3, 3) + weekly(*[5] * 22, sku="B"))
    assert erp.row() == [3, 3] + [0] * 20


def test_a_series_is_unknown_before_its_first_row(erp):
    erp.sales(weekly(1, 1, 1) + weekly(..., 2, ..., sku="B"))
    assert erp.row("B") == [None, 2, 0]


def test_totals_on_fridays_are_weeks_and_the_move_is_reported(erp):
    receipt = erp.sales(daily([4, 11, 18], 5))
    assert erp.row() == [5, 5, 5]
    assert "Friday 2026-03-06 to Monday 2026-03-02" in receipt["notes"][0]
    assert erp.sales(daily([25], 6))["grain"] == "period"
    assert erp.row() == [5, 5, 5, 6]


@pytest.mark.parametrize(("dated_by", "next_period"), [("end", "2026-03-23"), ("start", "2026-03-30")])
def test_totals_on_sundays_must_say_which_week_they_name(erp, dated_by, next_period):
    assert erp.sales(daily([6, 13, 20]), 422)["field"] == "dated_by"
    erp.sales(daily([6, 13, 20]), dated_by=dated_by)
    assert erp.next_period == next_period


def test_weeks_are_not_confused_at_the_turn_of_a_year(erp):
    erp.sales("sku,date,quantity\nA,2024-01-02,1\nA,2024-12-30,2", since="2024-01-01", through="2025-01-05")
    assert erp.row(location="default") == [1] + [0] * 51 + [2]


def test_a_week_that_straddles_two_years_is_one_week(erp):
    erp.sales("sku,date,quantity\nA,2020-12-31,1\nA,2021-01-03,2")
    assert (erp.row(location="default"), erp.next_period) == ([None], "2021-01-04")
    erp.sales("sku,date,quantity\nA,2020-12-31,1\nA,2021-01-03,2", since="2020-12-28")
    assert [(row["period"], row["quantity"]) for row in erp.get("/sales/periods")["items"]] == [("2020-12-28", 3)]


def test_an_unfinished_week_is_not_history_until_the_rest_comes(erp):
    assert erp.sales(daily(range(10)))["history_through"] == "2026-03-08"
    assert erp.row() == [7]
    erp.sales(daily([10]))
    assert erp.row() == [7]
    erp.sales(daily([11, 12, 13]))
    assert erp.row() == [7, 7]


def test_a_daily_feed_that_sends_only_a_monday_has_sent_one_day(erp):
    erp.sales(daily(range(14)))
    assert erp.sales(daily([14]))["grain"] == "day"
    assert erp.row() == [7, 7]


def test_one_monday_with_nothing_stored_must_name_its_grain(erp):
    assert erp.sales(weekly(4), 422)["field"] == "grain"
    erp.sales(weekly(4), grain="period")
    erp.sales(weekly(5, start=1))
    assert erp.row() == [4, 5]


def test_days_on_which_a_location_never_trades_need_no_upload(erp):
    for week in range(3):
        erp.sales(daily(range(7 * week, 7 * week + 5)))
    assert erp.row() == [5, 5, 5]
    assert erp.history.gaps.is_empty()


def test_a_few_weekdays_of_sales_do_not_end_the_week_early(erp):
    erp.sales(daily([0, 2, 7, 9, 14, 16, 21, 23]))
    assert erp.row() == [2, 2, 2]


def test_a_trading_day_that_no_upload_covered_makes_its_week_unknown(erp):
    erp.sales(daily(range(16)))
    receipt = erp.sales(daily(range(17, 21)))
    assert erp.row() == [7, 7, None]
    assert receipt["gaps"] == [{"location": "L", "period": "2026-03-16", "reason": "not_covered"}]


def test_a_location_missing_from_a_week_inside_an_upload_is_unknown_and_flagged(erp):
    receipt = erp.sales(daily(range(42), location="M") + daily([*range(21), *range(28, 42)]))
    assert erp.row() == [7, 7, 7, None, 7, 7]
    assert receipt["gaps"] == [{"location": "L", "period": "2026-03-23", "reason": "rows_missing"}]
    assert erp.history.flags["missing_periods"].tolist() == [True, False]
    erp.sales(daily(range(21, 28)))
    assert erp.row() == [7] * 6


def test_a_location_missing_from_the_latest_upload_trails_as_unknown(erp):
    erp.sales(daily(range(21)) + daily(range(21), location="M"))
    receipt = erp.sales(daily(range(21, 28), location="M"))
    assert erp.row() == [7, 7, 7, None]
    assert "missing 'L'" in receipt["notes"][-1]
    assert erp.history.ends.tolist() == [day(21), day(28)]
    assert erp.history.flags["missing_periods"].tolist() == [True, False]


def test_a_long_silence_stays_unknown_and_ends_the_locations_history(erp):
    erp.sales(daily(range(28)) + daily(range(140), location="M"))
    assert erp.row() == [7] * 4 + [None] * 16
    assert erp.history.ends[0].item() == day(28)


def test_a_daily_location_missing_from_its_second_week_is_unknown(erp):
    erp.sales(daily(range(21), location="M") + daily([*range(7), *range(14, 21)]) + daily([0, 3, 20], location="rare"))
    assert (erp.row(), erp.row(location="rare")) == ([7, None, 7], [2, 0, 1])


def test_a_small_location_that_falls_silent_while_others_go_on_has_a_dead_feed(erp):
    pausing, patchy = weekly(*[5] * 8, ..., ..., 5, 5, location="pausing"), weekly(*[5, ...] * 4, location="patchy")
    erp.sales(weekly(*[5] * 12, location="M") + weekly(*[5] * 8) + pausing + patchy)
    assert erp.row() == [5] * 8 + [None] * 4
    assert erp.history.ends[0].item() == day(56)
    assert (erp.row(location="pausing")[8:], erp.row(location="patchy")[8:]) == ([0, 0, 5, 5], [0] * 4)


def test_a_lone_series_that_stops_selling_has_zeros(erp):
    erp.sales(weekly(*[5] * 8), through=day(83))
    assert erp.row() == [5] * 8 + [0] * 4


def test_a_truncated_week_of_totals_keeps_its_rows_and_leaves_the_rest_unknown(erp):
    erp.sales([row for sku in "ABCDEFGH" for row in weekly(2, 2, 2, sku=sku)])
    erp.sales(weekly(3, start=3))
    assert (erp.row("A"), erp.row("B")) == ([2, 2, 2, 3], [2, 2, 2, None])


def test_a_feed_may_stop_sending_its_zeros(erp):
    erp.sales(weekly(2, 2, 2) + [row for sku in "BCDEFGH" for row in weekly(0, 0, 0, sku=sku)])
    erp.sales(weekly(3, start=3))
    assert erp.row("B") == [0, 0, 0, 0]


def test_a_partial_upload_says_nothing_of_other_series(erp):
    erp.sales(weekly(1, 1) + weekly(2, 2, sku="B"))
    erp.sales(weekly(..., 5, start=2), partial=True, since=day(14), grain="period")
    assert (erp.row("A"), erp.row("B")) == ([1, 1, 0, 5], [2, 2, None, None])


def test_a_partial_upload_of_days_completes_its_own_series_only(erp):
    erp.sales(daily(range(10)) + daily([0], sku="B"))
    erp.sales(daily([10, 13]), partial=True)
    assert (erp.row("A"), erp.row("B")) == ([7, 5], [1, None])


def test_absent_rows_can_be_unknown_and_an_empty_quantity_always_is(erp):
    erp.sales(weekly(4, ..., 4), absent="unknown")
    erp.sales(weekly(4, None, ..., 4, location="M"))
    assert (erp.row(), erp.row(location="M")) == ([4, None, 4, None], [4, None, 0, 4])


def test_through_adds_weeks_of_no_sales(erp):
    erp.sales(weekly(4, 4), through=day(27))
    assert erp.row() == [4, 4, 0, 0]


def test_a_total_for_an_unfinished_week_is_not_history(erp):
    erp.sales(weekly(4, 4, 1), through=day(16))
    assert erp.row() == [4, 4]


def test_returns_are_kept_apart_from_demand(erp):
    receipt = erp.sales(weekly(3, -2, 4))
    assert (erp.row(), receipt["sold"], receipt["returns"]) == ([3, 0, 4], 7, 2)
    assert [row["returned"] for row in erp.get("/sales")["items"]] == [0, 2, 0]


def test_a_line_cancelled_on_its_day_is_not_demand_but_a_later_return_cancels_nothing(erp):
    erp.sales(daily(range(7)) + daily([2], 80995) + daily([2], -80995) + daily([3], -3))
    assert erp.row() == [6]


@pytest.mark.parametrize("stray", ["2062-03-04", "1926-03-04", "2027-03-04", "2025-03-04"])
def test_a_stray_date_is_refused_by_row(erp, stray):
    problem = erp.sales([*daily(range(12)), {"location": "L", "sku": "A", "date": stray, "quantity": 1}], 422)
    assert (problem["row"], stray in problem["detail"]) == (13, True)
    assert len(erp.history.panel) == 0


def test_a_lone_row_years_from_the_stored_history_is_refused(erp):
    erp.sales(weekly(1, 1))
    assert erp.sales("location,sku,date,quantity\nL,A,2062-03-06,1", 422)["row"] == 2


MONTHS = "sku,date,quantity\nA,2026-01-01,1\nA,2026-02-01,2\nA,2026-04-01,3"


@pytest.mark.parametrize("options", [{}, {"grain": "period"}])
def test_months_under_a_weekly_calendar_name_the_setting(erp, options):
    assert erp.sales(MONTHS, 422, **options)["field"] == "period"


def test_a_monthly_calendar_takes_months_and_days_but_not_weekly_totals(erp):
    erp.http.patch("/settings", json={"period": "month"})
    assert erp.sales(weekly(1, 1, 1), 422)["field"] == "period"
    erp.sales(MONTHS)
    erp.sales(daily(range(-1, 35)))
    assert (erp.row(location="default"), erp.row()) == ([1, 2, 0, 3], [None, None, 31, None])


def test_days_sent_as_totals_are_refused(erp):
    assert erp.sales(daily(range(3)), 422, grain="period")["row"] == 2


def test_any_day_out_of_stock_marks_its_period(erp):
    erp.sales([row | {"in_stock": at != 3} for at, row in enumerate(daily(range(14)))])
    assert erp.row(of="stockout") == [True, False]


def test_a_periods_price_is_weighted_by_its_sales(erp):
    lines = [(0, 1, 4.0, 0), (0, 1, 2.0, 0), (6, 6, 1.0, 1)]
    erp.sales([daily([at], sold)[0] | {"price": price, "promo": promo} for at, sold, price, promo in lines])
    assert (erp.row(of="price"), erp.row(of="promo")) == ([1.5], [1])


def test_history_can_be_cut_to_the_periods_before_a_date(erp):
    erp.sales(weekly(1, 2, 3))
    past = erp.history
    cut = past.before(day(16))
    assert (cut.panel.sales.tolist(), cut.ends.tolist()) == ([[1, 2]], [day(14)])
    assert cut.version != past.version == past.before(day(21)).version
    assert past.before(day(-30)).panel.periods == 0


@pytest.mark.parametrize("seed", range(3))
def test_lines_give_the_same_weeks_however_they_are_split_and_ordered(erp, seed):
    random, days = Random(seed), 42
    lines = [(random.choice("ABC"), random.randrange(days), random.randint(-3, 9)) for _ in range(400)]
    cuts = [0, *sorted(random.sample(range(1, days), 4)), days]
    for start, stop in random.sample(list(pairwise(cuts)), 5):
        rows = [daily([at], units, sku)[0] for sku, at, units in lines if start <= at < stop]
        erp.sales(rows, grain="day", since=day(start), through=day(stop - 1))
    for sku in "ABC":
        net = [sum(units for *key, units in lines if key == [sku, at]) for at in range(days)]
        assert erp.row(sku) == [sum(max(units, 0) for units in net[at : at + 7]) for at in range(0, days, 7)]
