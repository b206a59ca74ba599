"""What the pages say of the current orders, of forms' mistakes, and of the state of models and backtests."""

import io
import json
import re
from datetime import timedelta
from html import unescape

import polars as pl
import pytest

from tests.web.conftest import (
    LOCATION,
    MARKUP,
    ORDER_DATE,
    QUICK_RECIPE,
    SALES,
    figures_of,
    hidden_fields,
    on_empty_database,
    words_of,
)

SERIES = {"location": LOCATION, "sku": MARKUP}
EDIT = SERIES | {"kind": "quantity", "order_date": ORDER_DATE, "reason": "Fair"}


@pytest.fixture
def manager(signed_in):
    return signed_in("admin")


def order(http, order_date=ORDER_DATE, **fields):
    body = {"order_date": order_date, "items": [SERIES | {"on_hand": 0, "in_transit": []} | fields]}
    return http.post("/orders", json=body).raise_for_status().json()["lines"][0]


def test_the_page_shows_the_latest_dates_current_lines_and_an_earlier_run_shows_its_own(signed_in, operator):
    reader = signed_in("viewer")
    first = operator.get("/orders/1/lines", params={"search": "script"}).json()["items"][0]
    order(operator, on_hand=600, reserved=550)
    order(operator, "2025-12-29")
    assert re.search(r"Orders for 5 Jan 2026 Run 2, .* and 1 earlier run .* of 60 lines", reader.read("/orders"))
    assert "Reserved for customers \N{MINUS SIGN}550" in reader.read("/series/view", **SERIES)
    address = re.search(r'class="name" href="([^"]+)"', reader.open("/orders", run=1, search="script").text)[1]
    earlier = words_of(reader.http.get(unescape(address)))
    assert first["why"] in earlier and "which run 2 supersedes" in earlier


def test_the_page_warns_of_lines_with_no_cost_and_of_a_passed_budget(planner, operator):
    items = [SERIES | {"on_hand": 0, "in_transit": []}, {"sku": "New", "on_hand": 0, "reserved": 5, "in_transit": []}]
    operator.post("/orders", json={"order_date": ORDER_DATE, "items": items, "budget": 5000}).raise_for_status()
    assert "Leaves out 1 line with no unit cost" in planner.read("/orders")
    planner.send("/overrides", **EDIT, quantity=90_000)
    assert "over the budget of 5,000.00" in planner.read("/orders")


def test_orders_that_are_out_of_date_say_so_and_run_again_in_one_press(planner):
    assert "out of date" not in planner.read("/orders")
    planner.send("/overrides", **SERIES, kind="forecast", start="2026-01-19", end="2026-01-21", factor=8, reason="Fair")
    assert "out of date. A planner has made or undone a change" in planner.read("/orders")
    page = words_of(planner.send(f"/orders/rerun?order_date={ORDER_DATE}"))
    assert "Run 2, made" in page and "out of date" not in page
    chart = {each["name"]: each for each in figures_of(planner.open("/series/view", **SERIES, wait="true"))[0]["data"]}
    assert chart["Changed by a planner"]["x"] == ["2026-01-19"] and "Model 1, as changed" in chart


def test_one_change_on_the_page_covers_a_category(planner, viewer):
    group = unescape(re.search(r'<option value="([^"]+\t[^"]+)"', planner.open("/series/view", **SERIES).text)[1])
    planner.send("/overrides", **SERIES, kind="forecast", group=group, start=ORDER_DATE, factor=2, reason="Fair")
    assert sum(bool(line["forecast_overrides"]) for line in viewer.get("/forecast").json()["lines"]) > 1
    assert "Forecast times 2 for all whose" in planner.read("/series/view", **SERIES)


def test_an_undo_from_a_stale_page_is_refused(planner, manager):
    planner.send("/overrides", **EDIT, quantity=70)
    manager.send("/overrides", **EDIT, quantity=80)
    assert "admin set it to 80: Fair" in words_of(planner.send("/overrides/1/withdraw"))
    manager.send("/overrides/2/withdraw")
    refused = planner.send("/overrides/2/withdraw")
    assert refused.status_code == 409 and "admin has already undone" in words_of(refused)


def test_of_two_admins_who_press_roll_back_only_one_rolls_back(manager, admin, run_jobs):
    for _ in range(2):
        admin.post("/train", json=QUICK_RECIPE | {"promote": "always"})
    run_jobs()
    button = re.search(r'action="/app(/models/rollback[^"]*)"', manager.open("/models").text)[1]
    assert manager.send(button).is_success
    assert "admin made model 2 the champion" in words_of(manager.send(button))
    assert admin.post("/models/1/promote?champion=3").status_code == 409
    assert [model["id"] for model in admin.get("/models").json()["items"] if model["champion"]] == [2]


MISTAKES = [
    ("/overrides", EDIT | {"quantity": 5, "reason": " "}, "The reason is missing. Fill it in."),
    ("/overrides", EDIT | {"quantity": -5}, "The quantity is too low. Make it 0 or more."),
    ("/overrides", SERIES | {"kind": "forecast", "start": "2025-01-06", "factor": 2, "reason": "x"}, "has passed"),
    ("/backtests", {"forecasters[]": "", "policies[]": ""}, "The forecasters have no box ticked. Tick at least one."),
    ("/settings", {"lead_time_days": 400}, "The lead time in days is too high. Make it 366 or less."),
    ("/items", SERIES | {"holding_cost": 2}, "holding cost has no shortage cost . Give both costs, or neither."),
    ("/schedule", {"every": "cron", "cron": "often"}, "It must be five cron fields"),
    ("/keys", {"name": "viewer", "role": "viewer"}, "Choose another name"),
]


def test_a_mistake_on_a_form_is_told_in_the_pages_words(manager):
    for path, fields, message in MISTAKES:
        reply = manager.send(path, **fields)
        assert reply.is_client_error and message in words_of(reply), words_of(reply)
        assert not re.search(r"\w_\w|=|POST|Row 1|request", words_of(reply))


def test_an_items_terms_are_seen_edited_cleared_and_not_overwritten(planner, viewer):
    def stored():
        return viewer.get("/items", params=SERIES).json()["items"][0]

    before = stored()
    seen = unescape(hidden_fields(planner.open("/series/view", **SERIES))["seen"])
    form = SERIES | {name: value for name, value in json.loads(seen).items() if value is not None} | {"seen": seen}
    planner.send(
        "/items", **form | {"min_stock": 1.234, "supplier": "", "launch_date": "2024-03-04"}
    ).raise_for_status()
    assert stored() == before | {"min_stock": 1.234, "supplier": None, "launch_date": "2024-03-04"}
    assert "Minimum stock 1.234 For this location" in planner.read("/series/view", **SERIES)
    assert "Minimum stock was \N{EN DASH}, and is now 1.234" in words_of(planner.send("/items", **form))
    planner.send("/items", sku=MARKUP, status="obsolete").raise_for_status()
    page = planner.read("/series/view", **SERIES)
    assert "Status Obsolete For every location" in page and "Run again on the same stock" in page


@on_empty_database
def test_an_admin_makes_and_revokes_keys_and_schedules_retraining(manager, planner, admin, client_for):
    secret = re.search(r"rk_[\w-]+", manager.send("/keys", name="Ann", role="viewer").text)[0]
    assert client_for(secret).get("/models").is_success and secret not in manager.open("/keys").text
    assert "Ann is revoked" in words_of(manager.send("/keys/4/revoke"))
    statuses = client_for(secret).get("/models"), manager.send("/keys/1/revoke"), planner.http.get("/app/keys")
    assert [reply.status_code for reply in statuses] == [401, 409, 403]

    page = manager.send("/schedule", every="friday", at="04:30", policy="newsvendor")
    saved = admin.get("/schedule").json()
    assert (saved["cron"], saved["train"]["policy"]) == ("30 4 * * fri", "newsvendor")
    assert '"friday" selected' in page.text and "The next training is on" in planner.read("/schedule")
    assert "Nothing is scheduled" in words_of(manager.send("/schedule/clear"))


@pytest.fixture
def small_shop(admin, run_jobs):
    """Three series with three weeks of invoice lines, and a champion for which LightGBM was asked."""
    rows = [{"sku": sku, "date": f"2026-03-{day:02}", "quantity": 3} for sku in "ABC" for day in (2, 9, 16, 22)]
    admin.post("/sales?grain=day", json={"rows": rows}).raise_for_status()
    admin.post("/train", json={"forecaster": "lightgbm", "policy": "newsvendor"}).raise_for_status()
    run_jobs()


@on_empty_database
def test_pages_name_the_forecaster_that_really_serves(small_shop, planner, viewer):
    assert viewer.get("/models/1").json()["serves"] == "moving_average"
    assert "Moving average (in place of LightGBM)" in planner.read("/models")
    assert "Moving average forecaster" in planner.read("/models/1")
    assert "LightGBM with newsvendor policy" in planner.read("/jobs")


@on_empty_database
def test_a_backtest_with_nothing_to_cost_says_so(small_shop, manager, run_jobs):
    manager.send("/backtests", **{"forecasters[]": "moving_average", "policies[]": "newsvendor"}).raise_for_status()
    run_jobs()
    assert "There is nothing to cost" in (page := manager.read("/backtests/2")) and "heapest" not in page


@on_empty_database
def test_a_change_of_the_weeks_start_asks_first(small_shop, manager, admin):
    asked = manager.send("/settings", week_start="sunday")
    assert "ordering stops" in words_of(asked) and admin.get("/models/1").json()["champion"]
    answer = re.search(r'name="confirmed" value="([^"]+)"', asked.text)[1]
    assert "Train a model to order again" in words_of(manager.send("/settings", week_start="sunday", confirmed=answer))
    assert admin.get("/settings").json()["week_start"] == "sunday"


def test_a_backtest_shows_its_terms_periods_champion_and_each_series_scores(planner, admin, run_jobs):
    admin.post("/backtests", json={"forecasters": ["moving_average"], "policies": ["base_stock"], "windows": 1})
    run_jobs()
    report, page = admin.get("/backtests/3").json(), planner.read("/backtests/3")
    assert f"Newsvendor The champion's recipe {report['costs']['champion']['cost']:,.2f}" in page
    assert f"Lead time in days {report['terms']['lead_time_days'][1]:g}" in page
    assert "10 Nov 2025 to the week of 29 Dec 2025 52 weeks" in page

    chart = admin.get("/backtests/3/series", params=SERIES).json()
    line = next(line for line in chart["lines"] if line["scenario"] == "rolling")
    if not any(chart["stockout"][-8:]):
        missed = sum(abs(mean - sold) for mean, sold in zip(line["mean"], chart["sales"][-8:], strict=True))
        assert line["scores"]["wape"] == pytest.approx(missed / sum(chart["sales"][-8:]), abs=1e-3)
    assert f"Moving average {line['scores']['wape']:.1%}" in planner.read("/series/view", **SERIES)


def test_drift_shows_on_the_orders_until_a_model_trained_since_is_promoted(manager, admin, run_jobs):
    last = SALES.filter(pl.col("date") == pl.col("date").max())
    surge = last.with_columns(pl.col("date") + timedelta(weeks=1), pl.col("quantity") * 30 + 50, in_stock=True)
    admin.post("/sales?grain=period", content=surge.write_csv()).raise_for_status()
    assert "Demand has drifted" in manager.read("/orders") and "Demand has drifted" in manager.read("/orders/drift")
    admin.post("/train", json=QUICK_RECIPE | {"promote": "never"})
    run_jobs()
    assert re.search(
        r"Model 2 .* Serving now .* Model 1 .* Served earlier", words_of(manager.send("/models/2/promote"))
    )
    assert "ot promoted" not in manager.read("/models/2") + manager.read("/jobs")
    assert "drifted" not in manager.read("/orders") and "train again" not in manager.read("/monitoring", wait="true")


def test_a_filtered_page_downloads_its_own_lines_and_totals(planner):
    page = planner.open("/orders", supplier="Supplier A")
    chosen = {name: hidden_fields(page)[name] for name in ("order_date", "only_supplier")}
    file = planner.open("/orders/download", **chosen, supplier="Other")
    lines = pl.read_csv(io.BytesIO(file.content))
    assert set(lines["supplier"]) == {"Supplier A"} and "2026-01-05-Supplier-A" in file.headers["content-disposition"]
    assert f"of {len(lines)} lines" in words_of(page) and f"Value {lines['value'].sum():,.2f}" in words_of(page)
