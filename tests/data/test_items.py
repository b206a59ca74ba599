"""Items, promotions and settings."""

from datetime import date

import polars as pl
import pytest

from app.services.ingest import items
from tests.data.conftest import daily, day, weekly


def terms(erp, location="L", sku="A", of=items.terms):
    return erp.call(of, pl.DataFrame({"location": [location], "sku": [sku]})).row(0, named=True)


def test_a_row_with_a_location_wins_over_one_without_which_wins_over_the_defaults(erp):
    erp.http.patch("/settings", json={"lead_time_days": 3, "holding_cost": 0.2, "shortage_cost": 1})
    erp.post("/items", "location,sku,pack_size,min_order,Product Group\n,A,6,12,toys\nL,A,4,,")
    here, elsewhere, other = terms(erp), terms(erp, "M"), terms(erp, sku="B")
    assert [(row["pack_size"], row["min_order"]) for row in (here, elsewhere, other)] == [(4, 12), (6, 12), (1, 0)]
    assert (here["lead_time_days"], here["holding_cost"], here["shortage_cost"]) == (3, 0.2, 1)
    assert terms(erp, of=items.categories)["product_group"] == "toys"


def test_blank_cells_and_absent_columns_keep_their_values_unless_the_row_replaces(erp):
    assert erp.post("/items", "sku,pack_size,supplier,colour\nA,6,Acme,red")["added"] == 1
    assert erp.post("/items", "sku,pack_size,min_order,size\nA,,12,XL")["changed"] == 1
    version = erp.version
    assert (erp.post("/items", "sku,supplier\nA,Acme")["unchanged"], erp.version) == (1, version)
    (item,) = erp.get("/items")["items"]
    assert (item["location"], item["pack_size"], item["categories"]) == (None, 6, {"colour": "red", "size": "XL"})
    erp.post("/items", "sku,min_order\nA,1", mode="replace")
    assert (terms(erp)["pack_size"], erp.get("/items")["items"][0]["categories"]) == (1, {})
    assert erp.http.delete("/items", params={"sku": "A"}).json() == {"deleted": 1}
    assert terms(erp)["min_order"] == 0


def test_costs_and_a_service_level_take_each_others_place(erp):
    erp.post("/items", [{"sku": "A", "service_level": 0.9}])
    erp.post("/items", [{"location": "L", "sku": "A", "holding_cost": 1, "shortage_cost": 9}])
    assert (terms(erp)["service_level"], terms(erp, "M")["service_level"]) == (None, 0.9)
    erp.post("/items", [{"location": "L", "sku": "A", "service_level": 0.8}])
    assert erp.get("/items", location="L")["items"][0]["holding_cost"] is None


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"holding_cost": 1}, "shortage_cost"),
        ({"holding_cost": 0, "shortage_cost": 1}, "holding_cost"),
        ({"holding_cost": 1, "shortage_cost": 1, "service_level": 0.9}, "service_level"),
        ({"service_level": 95}, "service_level"),
        ({"pack_size": 0}, "pack_size"),
        ({"lead_time_days": -1}, "lead_time_days"),
        ({"launch_date": "2026-02-01", "discontinue_date": "2026-01-01"}, "discontinue_date"),
        ({"replaces": "A"}, "replaces"),
        ({"sku": "Z", "pack_size": 2}, "sku"),
    ],
)
def test_a_bad_item_is_refused_by_row_and_field_and_nothing_is_stored(erp, fields, named):
    problem = erp.post("/items", [{"sku": "Z"}, {"sku": "A"} | fields], 422)
    assert (problem["row"], problem["field"], erp.get("/items")["total"]) == (2, named, 0)


def test_a_near_miss_of_a_field_is_refused_and_other_columns_are_categories(erp):
    for header in (
        "lead_time",
        "lead_time_weeks",
        "pack_sise",
        "min_order_qty",
        "suplier",
        "holding_costs",
        "packsize",
    ):
        assert erp.post("/items", f"sku,{header}\nA,1", 422)["field"] == header
    assert erp.post("/items", "sku,pack_size,pack_sise\nA,1,2", 422)["field"] == "pack_sise"
    erp.post("/items", "sku,supplier_group,location_type,100% 'odd',index\nA,a,b,c,d")
    erp.sales(weekly(1, 1) + weekly(1, 1, sku="B"))
    groups = {name: codes.tolist() for name, codes in erp.history.panel.groups.items()}
    assert groups == {"location": [0, 0], "sku": [0, 1]} | {
        name: [0, -1] for name in ("supplier_group", "location_type", "100_odd", "index")
    }


def test_a_successor_inherits_history_through_a_chain_even_with_no_sales_of_its_own(erp):
    erp.sales(weekly(5, 5, 2, ..., in_stock=[0, 1, 1, 1]) + weekly(0, 0, 3, 6, sku="B", in_stock=[0, 0, 1, 1]))
    erp.post("/items", "sku,replaces,launch_date\nC,B,2026-04-06\nB,A,")
    assert erp.row("B") == erp.row("C") == [5, 5, 5, 6]
    assert erp.row("C", of="stockout") == [True, False, False, False]
    assert erp.history.flags["inherited_history"].tolist() == [False, True, True]
    assert [terms(erp, sku=sku)["replaced_on"] for sku in "ABC"] == [date(2026, 3, 2), date(2026, 4, 6), None]
    assert erp.post("/items", "sku,replaces\nA,C", 422)["field"] == "replaces"


def test_plans_follow_the_history_and_the_latest_wins(erp):
    erp.sales(weekly(1, 1, price=[2, 2], promo=[0, 0]))
    plan = {"location": "L", "sku": "A", "date": str(day(23))}
    erp.post("/promotions", [plan | {"price": 9, "promo": False}, plan | {"price": 1, "promo": True}])
    erp.post("/promotions", [plan | {"date": str(day(21)), "price": 1.5}])
    assert (erp.row(), erp.row(of="price"), erp.row(of="promo")) == ([1, 1], [2, 2, None, 1.5], [0, 0, None, 1])
    erp.sales(weekly(1, 8, start=2, price=[2, 1.25]))
    assert (erp.row(of="price"), erp.row(of="promo")) == ([2, 2, 2, 1.25], [0, 0, None, 1])
    assert erp.http.delete("/promotions", params={"sku": "A"}).json() == {"deleted": 1}
    assert (erp.get("/promotions")["total"], erp.row(of="promo")) == (0, [0, 0, None, None])


def test_settings_have_defaults_and_change_one_at_a_time(erp, operator):
    defaults = {"period": "week", "week_start": "monday", "timezone": "UTC"}
    defaults |= {"lead_time_days": 14, "carrying_rate": 0.25, "margin": 0.3, "write_off_days": 365}
    defaults |= dict.fromkeys(["service_level", "holding_cost", "shortage_cost", "country"]) | {"unmet_demand": "lost"}
    assert erp.get("/settings") == defaults
    erp.http.patch("/settings", json={"holding_cost": 0.2, "shortage_cost": 1})
    erp.http.patch("/settings", json={"shortage_cost": 3})
    changed = erp.http.patch("/settings", json={"timezone": "Asia/Tokyo"})
    assert changed.json() == defaults | {"holding_cost": 0.2, "shortage_cost": 3, "timezone": "Asia/Tokyo"}
    for bad in ({"timezone": "Mars/Base"}, {"period": "hour"}, {"lead_time": 1}, {"margin": None}, {"margin": 30}):
        assert erp.http.patch("/settings", json=bad).status_code == 422
    assert erp.http.patch("/settings", json={"holding_cost": None}).json() == defaults | {"timezone": "Asia/Tokyo"}
    assert erp.http.patch("/settings", json={"shortage_cost": 3}).json()["field"] == "holding_cost"
    assert operator.patch("/settings", json={}).status_code == 403


def test_a_new_calendar_regroups_days_and_is_refused_over_totals(erp):
    erp.sales(daily(range(14)) + daily([6], 10))
    assert erp.http.patch("/settings", json={"week_start": "sunday"}).status_code == 200
    assert erp.row() == [None, 17]
    erp.sales(daily([-1, 6], location="M"))
    assert erp.http.patch("/settings", json={"period": "month"}).status_code == 409
    assert erp.http.patch("/settings", json={"week_start": "sunday"}).status_code == 200


def test_the_data_check_reports_each_kind_of_trouble(erp):
    erp.sales(weekly(5, 5, 900, 5, -2, 5) + weekly(1, 1, location="M"), partial=True, absent="unknown")
    erp.sales(weekly(5, 5, 5, start=6))
    erp.post("/items", "sku\nA\nNEW")
    check = erp.get("/sales/check")
    found = {row["kind"]: (row["location"], row["sku"], row["period"], row["quantity"]) for row in check["items"]}
    assert found == {
        "dead_feed": ("M", None, str(day(42)), None),
        "gap": ("M", None, str(day(42)), None),
        "spike": ("L", "A", str(day(14)), 900),
        "returns": ("L", "A", None, 2),
        "no_history": (None, "NEW", None, None),
    }
    assert (check["counts"]["gap"], erp.get("/sales/check", kind="spike")["total"]) == (3, 1)


def test_an_empty_database_has_an_empty_history_and_check(erp):
    assert erp.history.panel.sales.shape == (0, 0)
    assert erp.get("/sales/check")["total"] == erp.get("/sales/periods")["total"] == 0


def test_a_new_calendar_retires_the_champion(erp, run_jobs):
    erp.sales(daily(range(70)))
    erp.http.post("/train", json={"forecaster": "moving_average", "policy": "base_stock"})
    run_jobs()
    erp.http.patch("/settings", json={"margin": 0.2})
    assert erp.get("/forecast")["periods"][0] == "2026-05-11"
    erp.http.patch("/settings", json={"period": "month"})
    assert erp.http.get("/forecast").status_code == 409
