"""The orders page and the series page show what the API answers, and change it as the API would."""

import io
import re
from datetime import date, timedelta
from html import unescape

import polars as pl
import pytest

from tests.web.conftest import LOCATION, MARKUP, ORDER_DATE, QUICK_RECIPE, SALES, figures_of, words_of

SERIES = {"location": LOCATION, "sku": MARKUP}


@pytest.fixture
def lines(viewer):
    return pl.DataFrame(viewer.get("/orders/1").json()["lines"])


def skus_on(page):
    return [unescape(sku) for sku in re.findall(r'class="name"[^>]*>([^<]+)<', page.text)]


def trace(figure, name):
    return max((each for each in figure["data"] if each["name"] == name), key=lambda each: "hovertemplate" in each)


def test_the_first_page_has_the_totals_and_then_the_exceptions_by_money(planner, lines):
    page = planner.open("")
    assert f"Lines to order {(lines['quantity'] > 0).sum()} of 60 lines" in words_of(page)
    assert f"Value {lines['value'].sum():,.2f}" in words_of(page)
    flagged = lines.filter(pl.col("flags").list.len() > 0).sort("money_at_stake", descending=True, maintain_order=True)
    assert len(flagged) > 1 and skus_on(page) == flagged["sku"].to_list()


def test_lines_can_be_searched_filtered_sorted_and_paged(planner, lines):
    def shown(**query):
        return skus_on(planner.open("/orders", view="all", **query))

    assert shown(search="<B>X", flag="", supplier="") == [MARKUP]
    assert set(shown(supplier="Supplier A")) == set(lines.filter(supplier="Supplier A")["sku"])
    assert shown(sort="sku") + shown(sort="sku", page=2) == lines["sku"].sort().to_list()
    assert shown(sort="sku", descending="true")[0] == lines["sku"].max()
    assert "No lines match" in planner.read("/orders", search="no such item")
    assert planner.http.get("/app/orders?sort=colour").status_code == 422


@pytest.mark.parametrize("quantity", [0, 12345])
def test_an_edited_quantity_shows_with_its_reason_is_downloaded_and_can_be_undone(planner, lines, quantity):
    def downloaded():
        file = planner.open("/orders/1/download", format="csv", layout="plain", company="")
        return pl.read_csv(io.BytesIO(file.content)).filter(sku=MARKUP)["quantity"].item()

    edit = SERIES | {"kind": "quantity", "order_date": ORDER_DATE, "quantity": quantity, "reason": "Trade fair"}
    page = planner.send("/overrides?back=/app/orders%3Fsearch%3Dscript", **edit)
    assert "is changed" in words_of(page) and "Quantity override" in words_of(page)
    assert "operator: Trade fair" in words_of(page)
    assert downloaded() == quantity
    assert "is changed" not in planner.read("/orders")

    planner.send("/overrides/1/withdraw").raise_for_status()
    assert downloaded() == lines.filter(sku=MARKUP)["quantity"].item()


def test_an_edit_with_no_reason_is_refused_and_stores_nothing(planner, viewer):
    reply = planner.send("/overrides", **SERIES, kind="quantity", order_date=ORDER_DATE, quantity=5, reason="")
    assert reply.status_code == 422 and "reason" in words_of(reply)
    assert viewer.get("/overrides").json()["total"] == 0


def test_a_superseded_run_says_so_and_is_listed(planner, operator):
    item = SERIES | {"on_hand": 9999, "in_transit": []}
    operator.post("/orders", json={"order_date": ORDER_DATE, "items": [item]}).raise_for_status()
    assert "Superseded by run 2" in planner.read("/orders", run=1, search="script", view="all")
    assert re.findall(r"Run \d", planner.read("/orders/runs")) == ["Run 2", "Run 1"]


def test_a_series_shows_a_year_of_sales_in_black_with_the_forecast_that_the_api_gives(planner, viewer):
    sku = SALES.group_by("sku", maintain_order=True).agg(both=pl.col("promo").any() & ~pl.col("in_stock").all())
    series = {"location": LOCATION, "sku": sku.filter("both")["sku"][0]}
    sold = SALES.filter(**series).filter(pl.col("date") >= date.fromisoformat(ORDER_DATE) - timedelta(weeks=53))
    figure = figures_of(planner.open("/series/view", **series, wait="true"))[0]
    whole = figures_of(planner.open("/series/view", **series, wait="true", whole="true"))[0]

    assert trace(figure, "Sales")["y"][-len(sold) :] == sold["quantity"].to_list()
    assert (len(trace(figure, "Sales")["x"]), len(trace(whole, "Sales")["x"])) == (53, 60)
    assert trace(whole, "Stockout")["x"] == [str(day) for day in SALES.filter(**series, in_stock=False)["date"]]
    assert trace(whole, "Promotion")["x"] == [str(day) for day in SALES.filter(**series, promo=True)["date"]]
    forecast = viewer.get("/forecast", params=series).json()
    assert trace(figure, "Model 1")["y"] == forecast["lines"][0]["mean"]
    assert figure["layout"]["shapes"][0]["x0"] == forecast["periods"][0]


def test_a_planned_promotion_is_marked_on_the_forecast(planner, operator):
    operator.post("/promotions", json={"rows": [SERIES | {"date": "2026-01-21", "promo": True}]}).raise_for_status()
    figure = figures_of(planner.open("/series/view", **SERIES, wait="true"))[0]
    assert trace(figure, "Planned promotion")["x"] == ["2026-01-19"]


def test_a_series_explains_its_order_and_tells_seen_periods_from_unseen(planner):
    page = planner.open("/series/view", **SERIES, scenario="semi_strict")
    assert re.search(r"Why this quantity Order .* on hand", words_of(page))
    stock, tested = figures_of(page)
    assert [each["name"] for each in stock["data"]] == ["With this order", "Without it"]
    seen, unseen = trace(tested, "Moving average, seen"), trace(tested, "Moving average")
    assert (seen["line"]["dash"], unseen["line"]["dash"]) == ("dot", "solid")
    assert seen["x"][-1] == unseen["x"][0] == tested["layout"]["shapes"][0]["x0"]


def test_another_model_can_be_overlaid_and_a_planner_can_change_the_forecast(planner, admin, run_jobs):
    admin.post("/train", json=QUICK_RECIPE | {"promote": "never"})
    run_jobs()
    planner.send("/overrides", **SERIES, kind="forecast", start=ORDER_DATE, end="", quantity=77, reason="Fair")
    page = planner.open("/series/view", **SERIES, compare=2, wait="true")
    assert "Forecast of 77 5 Jan 2026 to 11 Jan 2026 Fair" in words_of(page)
    assert [trace(figures_of(page)[0], f"Model {id}")["y"][0] for id in (1, 2)] == [77, 77]


def test_an_odd_address_gets_a_page_that_says_what_is_wrong(planner, operator):
    assert planner.http.get("/app/series/view", params={"location": LOCATION, "sku": "New"}).status_code == 404
    assert "51 to 60 of 60" in planner.read("/orders", view="all", page=99)
    assert planner.open("/jobs", page=99).url.params["page"] == "1"
    operator.post("/items", json={"rows": [{"sku": "New", "pack_size": 2}]}).raise_for_status()
    assert "No complete period" in planner.read("/series/view", location=LOCATION, sku="New", wait="true")
    statuses = {"/series/view?location=&sku=&wait=true": 422, "/orders?run=9": 404, "/orders?path=x&context=y": 200}
    assert {address: planner.http.get(f"/app{address}").status_code for address in statuses} == statuses


def test_series_can_be_searched(planner):
    assert skus_on(planner.open("/series", search=" script ")) == [MARKUP]
    assert "No series match" in planner.read("/series", search="%")
