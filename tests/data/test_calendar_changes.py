"""Dates and rates keep their meaning when the calendar changes."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from app.core.calendar import Calendar
from app.services.ingest import promotions
from app.store import database, schema, series
from app.store.blocks import PLANS
from tests.conftest import KEYS, scratch_database
from tests.data.conftest import daily
from tests.web.conftest import Visitor

WEEKS_A_MONTH = 365.25 / 12 / 7


def change(erp, **settings):
    return erp.http.patch("/settings", json=settings).raise_for_status().json()


def plan(erp, *dates, **values):
    erp.post("/promotions", [{"location": "L", "sku": "A", "date": each} | values for each in dates])


def plans(erp):
    return [(row["date"], row["price"], row["promo"]) for row in erp.get("/promotions")["items"]]


def test_a_promotion_stays_on_its_date(erp):
    erp.sales(daily(range(-70, 0)))
    change(erp, period="month")
    plan(erp, "2026-03-24", promo=True, price=1)
    assert plans(erp) == [("2026-03-01", 1, True)]
    change(erp, period="week")
    assert plans(erp) == [("2026-03-23", 1, True)]
    assert erp.row(of="promo")[-4:] == [None, None, None, 1]
    change(erp, week_start="tuesday")
    assert plans(erp) == [("2026-03-24", 1, True)]


def test_weeks_add_up_to_a_month_and_come_back(erp):
    plan(erp, "2026-03-03", promo=True, price=1)
    plan(erp, "2026-03-24", promo=False, price=3)
    weeks = plans(erp)
    change(erp, period="month")
    assert plans(erp) == [("2026-03-01", 2, True)]
    change(erp, period="week")
    assert plans(erp) == weeks


def test_a_plan_that_was_replaced_or_deleted_does_not_come_back(erp):
    change(erp, period="month")
    plan(erp, "2026-03-03", "2026-04-20", "2026-05-20", promo=True, price=1)
    plan(erp, "2026-03-24", promo=True)
    assert erp.http.delete("/promotions?since=2026-03-02&through=2026-04-01").json() == {"deleted": 1}
    change(erp, period="week")
    assert plans(erp) == [("2026-03-02", 1, None), ("2026-03-23", None, True), ("2026-05-18", 1, True)]


def test_what_is_stored_by_the_period_is_converted(erp):
    def rates():
        (item, _), overrides = erp.get("/items")["items"], erp.get("/overrides")["items"]
        demand = next(each["quantity"] for each in overrides if each["kind"] == "forecast")
        return [erp.get("/settings")["holding_cost"], item["holding_cost"], demand]

    change(erp, period="month", holding_cost=0.2, shortage_cost=5)
    erp.post("/items", [{"sku": "A", "holding_cost": 3, "shortage_cost": 9}, {"sku": "B", "pack_size": 2}])
    for override in ({"kind": "forecast", "start": "2100-03-01"}, {"kind": "quantity", "order_date": "2100-03-01"}):
        erp.http.post("/overrides", json=override | {"sku": "A", "quantity": 300, "reason": "Fair"}).raise_for_status()
    assert change(erp, period="week")["shortage_cost"] == 5
    assert rates() == pytest.approx([each / WEEKS_A_MONTH for each in (0.2, 3, 300)])
    assert [each["shortage_cost"] for each in erp.get("/items")["items"]] == [9, None]
    assert max(each["quantity"] for each in erp.get("/overrides")["items"]) == 300
    change(erp, period="month")
    assert rates() == pytest.approx([0.2, 3, 300], rel=1e-13)
    assert change(erp, period="week", holding_cost=0.2)["holding_cost"] == 0.2


def test_the_settings_page_converts_a_holding_cost_that_was_left_alone(erp, client):
    shown = change(erp, holding_cost=0.5, shortage_cost=5)
    admin = Visitor(client)
    admin.send("/sign-in", key=KEYS["admin"])
    admin.send("/settings", **shown | {"period": "month"}).raise_for_status()
    assert erp.get("/settings")["holding_cost"] == pytest.approx(0.5 * WEEKS_A_MONTH)


def test_plans_stored_by_an_earlier_release_survive_a_new_calendar(postgres_url):
    with scratch_database(postgres_url) as (_, url):
        engine = database.create_engine(url)
        with engine.begin() as db:
            schema.migrate(db, "0005")
            ids = series.register(db, pl.DataFrame({"location": "L", "sku": "A"}))["series"]
            cell = {"series": ids.to_numpy(), "price": np.array([2.0]), "promo": np.array([1])}
            PLANS.put(db, np.array(["2026-03-23"], "datetime64[D]"), cell)
            schema.migrate(db)
            promotions.regroup(db, Calendar("month"))
            assert PLANS.read(db, ids).rows() == [(date(2026, 3, 1), 0, 2, True)]
        engine.dispose()
