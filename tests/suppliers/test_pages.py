"""A planner keeps suppliers, closures and events on the pages."""

from datetime import UTC, datetime, timedelta
from html import unescape

import pytest

from tests.conftest import KEYS
from tests.data.conftest import weekly
from tests.lead_times.conftest import deliveries
from tests.web.conftest import MARKUP, Visitor, figures_of, hidden_fields, words_of

TODAY = datetime.now(UTC).date()


def day(offset):
    return str(TODAY + timedelta(offset))


@pytest.fixture
def planner(client):
    planner = Visitor(client)
    planner.send("/sign-in", key=KEYS["operator"])
    return planner


def test_the_overview_has_every_supplier_with_its_order_days_around_its_closures(erp):
    weekday = f"{TODAY + timedelta(2):%A}"
    erp.post("/items", [{"sku": sku, "supplier": "S"} for sku in "AB"] + [{"sku": "C", "supplier": "Named"}])
    erp.post("/suppliers", [{"supplier": "S", "order_days": weekday, "order_every_days": 14, "lead_time_days": 28}])
    spans = [("S", -20, -10), ("S", 10, 25), ("Closed", -1, 4)]
    erp.post("/suppliers/closures", [{"supplier": name, "start": day(a), "end": day(b)} for name, a, b in spans])
    erp.post("/receipts", deliveries(35, 35, 35))
    closed, named, own = erp.get("/suppliers/overview")["items"]
    assert (closed["items"], closed["next_order_date"]) == (0, day(5))
    assert (named["items"], named["next_order_date"], named["measured"]) == (1, day(0), None)
    assert own["order_dates"] == [day(offset) for offset in (2, 30, 44, 58, 72, 86)]
    assert (own["items"], own["measured"]["median_days"], len(own["closures"])) == (2, 35, 1)


def test_a_planner_adds_a_supplier_edits_it_closes_it_and_undoes_a_mistake(erp, planner):
    assert "No suppliers yet" in planner.read("/suppliers")
    terms = {"supplier": MARKUP, "order_days[]": ["", "monday", "thursday"], "order_cost": "40"}
    page = planner.send("/suppliers", **terms)
    assert "Mon, Thu" in words_of(page) and "No stored item names this supplier" in words_of(page)
    assert "already has terms" in words_of(planner.send("/suppliers", **terms))
    seen = unescape(hidden_fields(page)["seen"])
    edit = {"supplier": MARKUP, "seen": seen, "order_days[]": "", "minimum_value": "500"}
    assert "is too low" in words_of(planner.send("/suppliers", **edit | {"minimum_value": "-5"}))
    planner.send("/suppliers", **edit)
    (stored,) = erp.get("/suppliers")["items"]
    assert (stored["order_days"], stored["order_cost"], stored["minimum_value"]) == (None, None, 500)
    assert "Someone has changed these" in words_of(planner.send("/suppliers", **edit))

    backwards = planner.send("/suppliers/closures", supplier=MARKUP, start=day(9), end=day(3))
    assert f"It ends on {day(3)}, before it starts" in words_of(backwards)
    planner.send("/suppliers/closures", supplier=MARKUP, start=day(3), end=day(9))
    for page in (planner.open("/suppliers"), planner.open("/suppliers/view", supplier=MARKUP)):
        assert "<script>alert" not in page.text
        ((due, closed),) = (figure["data"] for figure in figures_of(page))
        assert ([each[:10] for each in due["x"][:2]], closed["base"]) == ([day(0), day(10)], [day(3)])
        assert "<" not in closed["customdata"][0]

    planner.http.post(
        "/app/suppliers/closures/delete", params={"supplier": MARKUP, "start": day(3)}, data={"csrf": planner.token()}
    )
    assert erp.get("/suppliers/closures")["total"] == 0
    planner.send(f"/upload/past/{erp.get('/uploads')['items'][0]['id']}/undo")
    assert erp.get("/suppliers/closures")["total"] == 1


@pytest.mark.parametrize(
    ("kind", "file", "corrected"),
    [
        ("suppliers", "Vendor;Order cost\nAcme;{}\n", "15"),
        ("closures", "Vendor;From;To\nAcme;13.08.2026;{}.08.2026\n", "2026-08-15"),
        ("events", "Event;Start;End\nAcme;13.08.2026;{}.08.2026\n", "2026-08-15"),
    ],
)
def test_a_file_is_previewed_old_beside_new_before_it_is_stored(planner, kind, file, corrected):
    assert "1 record added" in words_of(planner.send(f"/upload?kind={kind}", file.format(14), store="true"))
    changes = words_of(planner.send(f"/upload?kind={kind}", file.format(15))).partition("Old beside new")[2]
    assert "Acme" in changes and corrected in changes
    assert "1 changed" in words_of(planner.send(f"/upload?kind={kind}", file.format(15), store="true"))
    assert corrected in planner.read("/upload/past")


def test_events_are_listed_with_holidays_and_say_whether_the_sales_have_shown_them(erp, planner):
    erp.sales(weekly(1, 2, 3, 4), grain="period")
    erp.http.patch("/settings", json={"country": "DE"})
    planner.send("/events", name=MARKUP, date=day(1), location="L")
    page = planner.open("/events", search="<b>")
    assert "<script>alert" not in page.text and "Never" in words_of(page)
    assert "Past" in words_of(planner.send("/events", name=MARKUP, date="2026-03-10"))
    assert "1 time" in planner.read("/events", search="<b>")
    assert "Christmas Day Public holiday in DE" in planner.read("/events")

    chosen = {"name": MARKUP, "date": day(1)}
    for more, left in (({}, 2), ({"location": "L"}, 1)):
        planner.http.post("/app/events/delete", params=chosen | more, data={"csrf": planner.token()})
        assert erp.get("/events")["total"] == left


def test_the_next_order_day_follows_from_the_last_order(erp):
    erp.sales(weekly(1, 2, 3, 4), grain="period")
    erp.post("/items", [{"sku": "A", "supplier": "S"}])
    erp.post("/suppliers", [{"supplier": "S", "order_every_days": 28}])
    assert erp.get("/suppliers/overview")["items"][0]["next_order_date"] == day(0)
    receipt = {"location": "L", "sku": "A", "order_date": day(-10), "received_date": day(-2), "quantity": 5}
    erp.post("/receipts", [receipt])
    assert erp.get("/suppliers/overview")["items"][0]["order_dates"] == [day(18), day(46), day(74)]
