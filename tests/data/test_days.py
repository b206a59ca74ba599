"""History under a calendar of days."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from app.services import history
from app.services.history import events, holidays, ledger, stockouts, weekdays
from app.services.preferences import Preferences
from app.store import stock
from tests.data.conftest import MONDAY, daily, day, weekly
from tests.data.test_calendar_changes import change, plan, plans
from tests.data.test_stockouts import order

SKUS = "ABCDE"
GOOD_FRIDAY, EASTER_MONDAY = 32, 35


@pytest.fixture
def erp(erp):
    change(erp, period="day")
    return erp


def shop(days, skus=SKUS):
    return [row for sku in skus for row in daily(days, 4, sku)]


def open_days(days, but=()):
    return [offset for offset in days if offset % 7 != 6 and offset not in but]


def test_both_grains_are_days_and_survive_a_change_of_period_and_back(erp):
    assert erp.sales(daily(range(7), 2), grain="period")["grain"] == "day"
    erp.sales(daily(range(7, 13), 3), grain="day")
    erp.sales(daily([13], 3))
    stored = erp.get("/sales")
    change(erp, period="week")
    assert erp.row() == [14, 21]
    change(erp, period="day")
    assert (erp.row(), erp.get("/sales")) == ([2] * 7 + [3] * 7, stored)


@pytest.mark.parametrize(
    ("dates", "other"), [([day(0), day(7), day(14)], "week"), (["2026-01-01", "2026-02-01", "2026-03-01"], "month")]
)
def test_totals_do_not_pass_for_days(erp, dates, other):
    rows = [{"sku": "A", "date": str(each), "quantity": 70} for each in dates]
    assert f"a {other} apart" in erp.sales(rows, 422)["detail"]
    assert erp.get("/sales")["total"] == 0
    assert any("not as a total" in note for note in erp.sales(rows, grain="day")["notes"])


def test_stored_totals_keep_the_calendar_from_becoming_days(erp):
    change(erp, period="week")
    erp.sales(weekly(5, 6, 7))
    assert erp.http.patch("/settings", json={"period": "day"}).status_code == 409
    assert erp.row() == [5, 6, 7]


def test_todays_sales_are_history_from_tomorrow(erp, monkeypatch):
    today = datetime.now(UTC).date()
    offset = (today - MONDAY).days
    reply = erp.sales(daily(range(offset - 3, offset), 9) + daily([offset], 2))
    assert (reply["history_through"], erp.row()) == (str(today - timedelta(1)), [9, 9, 9])
    assert any("from tomorrow" in note for note in reply["notes"])
    monkeypatch.setattr(Preferences, "today", lambda _: today + timedelta(1))
    assert erp.row() == [9, 9, 9, 2]


def test_a_closed_weekday_is_a_zero_whether_or_not_an_upload_covers_it(erp):
    erp.sales(shop(open_days(range(27))))
    assert erp.sales(shop([28]))["gaps"] == []
    assert erp.row() == ([4] * 6 + [0]) * 4 + [4]


def test_a_location_is_not_behind_on_its_closed_day(erp):
    erp.sales(daily(range(28), location="M"))
    erp.sales(shop(open_days(range(27))))
    assert (erp.row()[-1], len(erp.history.gaps)) == (0, 0)


def test_a_quiet_weekday_is_no_gap(erp):
    rows = shop([each for each in range(28) if each % 7 != 5], map(str, range(60))) + shop(range(5, 28, 7))
    assert erp.sales(rows)["gaps"] == []


def test_a_silent_trading_day_is_unknown_until_a_holiday_or_an_event_explains_it(erp):
    reply = erp.sales(shop(open_days(range(34), but=[23, GOOD_FRIDAY])))
    assert [gap["period"] for gap in reply["gaps"]] == [str(day(23)), str(day(GOOD_FRIDAY))]
    erp.sales(shop([36]))

    def quiet_days():
        return [erp.row()[at] for at in (23, GOOD_FRIDAY, EASTER_MONDAY)]

    assert quiet_days() == [None, None, None]
    change(erp, country="DE")
    assert quiet_days() == [None, 0, 0]
    erp.post("/events", [{"name": "Stocktaking", "date": str(day(23)), "location": "L"}])
    assert quiet_days() == [0, 0, 0]


def test_a_holiday_with_no_upload_is_unknown_where_holidays_are_trading_days(erp):
    change(erp, country="DE")
    erp.sales(shop(range(EASTER_MONDAY)))
    erp.sales(shop([36]))
    assert erp.row()[-2:] == [None, 4]


def test_an_empty_shelf_has_been_empty_since_its_last_sale(erp):
    erp.sales(daily(range(8), 5) + daily(range(8, 11), 0))
    order(erp, 11, on_hand=0)
    assert erp.row(of="stockout") == [False] * 7 + [True] * 4
    erp.sales(daily([11], 5))
    assert erp.row(of="stockout") == [False] * 7 + [True] * 4 + [False]
    order(erp, 9, on_hand=2)
    assert erp.row(of="stockout") == [False] * 9 + [True] * 2 + [False]


def test_backordered_sales_are_never_censored(erp):
    erp.sales([row | {"in_stock": False} for row in shop(range(3), "AB")])
    erp.sales(shop([3], "AB"))
    erp.post("/items", [{"sku": "A", "unmet_demand": "backorder"}])
    order(erp, 4, on_hand=0)
    assert (erp.row("A", of="stockout"), erp.row("B", of="stockout")) == ([False] * 4, [True] * 3 + [False])


def test_one_more_day_adds_up_only_its_own_segment_and_a_correction_is_still_seen(erp):
    erp.sales(shop(range(-200, 0)))
    before = erp.call(ledger.load).sold.parts
    erp.sales(shop([0]) + daily([0], 7, "new", "K"))
    after = erp.call(ledger.load).sold.parts
    assert [old is new for old, new in zip(before, after, strict=True)] == [True] * (len(before) - 1) + [False]
    assert (erp.row(), erp.row("new", "K")) == ([4] * 201, [None] * 200 + [7])
    erp.sales(daily([-150], 9), mode="correct")
    assert erp.row()[50] == 9
    erp.http.post(f"/uploads/{erp.get('/uploads')['items'][0]['id']}/undo").raise_for_status()
    assert erp.row() == [4] * 201


def test_stockouts_that_are_kept_from_day_to_day_are_those_worked_out_at_once(erp):
    rng = np.random.default_rng(0)
    erp.sales(daily(range(-20, 0)))
    for offset in range(20):
        order(erp, offset - int(rng.integers(2)), on_hand=int(rng.integers(2)), available=int(rng.integers(3)))
        erp.sales(daily([offset], int(rng.integers(3))))
        if offset % 3 == 0:
            erp.call(stock.compact)
            erp.sales(daily([offset - 9], int(rng.integers(3))), mode="correct")
        past = erp.call(history.settled)
        at_once = erp.call(stockouts.among, past.ledger, np.arange(1), stockouts.NO_REPORTS)
        assert past.stockouts.tolist() == at_once.tolist()
    assert len(at_once) > 5


def test_a_month_has_the_weekdays_of_its_daily_sales_without_its_holidays(erp):
    change(erp, period="month", country="DE")
    week = [10, 10, 10, 10, 20, 45, 0]
    erp.sales([daily([at], 900 if at == GOOD_FRIDAY else week[at % 7])[0] for at in range(-1, 91)])
    (pattern,) = erp.call(weekdays.patterns, erp.history.past)
    assert pattern == pytest.approx(np.array(week) / 15, abs=0.02)


def test_a_weeks_promotion_covers_all_its_days_and_a_days_only_its_own(erp):
    plan(erp, "2026-03-02", promo=True)
    change(erp, period="week")
    plan(erp, "2026-03-09", promo=True, price=2)
    plan(erp, "2026-03-18", promo=True)
    weeks = plans(erp)
    change(erp, period="day")
    whole = [(str(day(offset)), 2, True) for offset in range(7, 14)]
    assert plans(erp) == [("2026-03-02", None, True), *whole, ("2026-03-18", None, True)]
    change(erp, period="week")
    assert plans(erp) == weeks


def test_a_cost_of_waiting_is_converted_and_that_of_a_lost_sale_is_not(erp):
    change(erp, holding_cost=1, shortage_cost=10, unmet_demand="backorder")
    costs = {"holding_cost": 2, "shortage_cost": 20}
    rows = [{"sku": "A"} | costs, {"sku": "B", "unmet_demand": "lost"} | costs, {"sku": "C", "unmet_demand": "lost"}]
    erp.post("/items", [*rows, {"location": "L", "sku": "C", "unmet_demand": "backorder"}])
    assert change(erp, period="week")["shortage_cost"] == 70
    stored = [(each["holding_cost"], each["shortage_cost"]) for each in erp.get("/items")["items"]]
    assert stored == [(14, 140), (14, 20), (7, 10), (7, 70)]


def test_holidays_keep_their_names_in_any_year_and_locale(monkeypatch):
    monkeypatch.setenv("LANGUAGE", "de")
    names = {each: name for name, each in holidays.public("US", range(2020, 2023)).rows()}
    assert {names[date(year, 7, 4)] for year in (2020, 2021, 2022)} == {"Independence Day"}
    assert names[date(2020, 7, 3)] == names[date(2021, 12, 24)] == holidays.DAY_OFF
    assert ["Epiphany" in holidays.public(code, range(2026, 2027))["name"] for code in ("DE", "DE-BY")] == [False, True]


def test_events_reach_the_series_of_their_location_and_category(erp):
    change(erp, country="DE")
    erp.sales(shop(range(3), "AB") + daily(range(3), location="M"))
    erp.post("/items", [{"sku": "B", "name": "toys"}], map="sku:sku")
    rows = [{"name": "Fair", "location": "M"}, {"name": "Sale", "category": "name", "category_value": "toys"}]
    erp.post("/events", [row | {"date": str(day(30)), "end": str(day(31))} for row in rows])
    past = erp.history
    found = erp.call(events.touching, past.keys, day(31), day(GOOD_FRIDAY))
    expected = [(0, "Good Friday"), (1, "Sale"), (1, "Good Friday"), (2, "Fair"), (2, "Good Friday")]
    assert found.select("row", "name").rows() == expected
    told = past.panel.events
    for name, reached in (("Sale", [False, True, False]), ("Fair", [False, False, True]), ("Labor Day", [True] * 3)):
        (scope,) = np.unique(told.scope[told.event == told.names.index(name)])
        assert told.reaches[told.audience, scope].tolist() == reached
