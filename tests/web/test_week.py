"""The buyer's week in real Chromium. Each step leaves a picture in RESTOCK_TEST_SCREENSHOTS, if that is set."""

import os
from pathlib import Path

import openpyxl
import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from app.store.tables.platform import jobs
from app.web.rendering import link
from tests.web.conftest import LOCATION, MARKUP, ORDER_DATE, STOCK

FOUND = link("/orders", search="script", view="all")


def look(page, step):
    width = page.viewport_size["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width, step
    if folder := os.environ.get("RESTOCK_TEST_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{width}-{step}.png", full_page=not page.locator("dialog[open]").count())


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def change(page, typed):
    press(page, "Change the order of")
    page.keyboard.type(str(typed))
    page.keyboard.press("Tab")
    page.keyboard.type("Trade fair\n")


@pytest.mark.parametrize("width", [1280, 320])
def test_a_suppliers_order_is_reviewed_changed_placed_and_sent(page, admin, width, tmp_path):
    call = {"order_date": ORDER_DATE, "items": STOCK.to_dicts(), "supplier_minimums": {"Supplier A": 300}}
    admin.post("/orders", json=call).raise_for_status()
    admin.patch("/settings", json={"margin": 0.35}).raise_for_status()
    page.set_viewport_size({"width": width, "height": 800})
    page.reload()
    look(page, "out-of-date")
    press(page, "Run again on the same stock")
    expect(page.get_by_text("out of date")).to_have_count(0)
    page.reload()
    look(page, "orders")

    page.get_by_role("link", name="Supplier A").click()
    edit = page.get_by_role("button", name="Change the order of").first
    assert (box := edit.bounding_box())["x"] + box["width"] <= width
    change(page, 70)
    expect(page.locator(".edit.changed")).to_have_text("70")
    look(page, "supplier")
    shown = admin.get("/orders/current/lines?supplier=Supplier A&only=to_order").json()["items"]

    press(page, "Mark as placed")
    look(page, "placing")
    page.keyboard.type("PO-18\n")
    expect(page.get_by_role("heading", level=1)).to_have_text("Purchase order PO-18")
    look(page, "placed")
    press(page, "Download")
    with page.expect_download() as download:
        press(page, "Download the file")
    assert download.value.suggested_filename == "PO-18-Supplier-A-purchase_order.xlsx"
    download.value.save_as(tmp_path / "order.xlsx")
    rows = list(openpyxl.load_workbook(tmp_path / "order.xlsx").active.values)
    headings = next(row for row in rows if row[0] == "Item")
    sent = [(row[0], row[headings.index("Quantity")]) for row in rows[rows.index(headings) + 1 : -1]]
    assert sorted(sent) == sorted((line["sku"], line["quantity"]) for line in shown)

    page.keyboard.press("Escape")
    page.once("dialog", lambda question: question.accept())
    press(page, "Undo the placing")
    page.locator(".edit.changed").click()
    look(page, "change")
    press(page, "Undo the change")
    expect(page.locator(".edit.changed")).to_have_count(0)

    page.locator("a.name").first.click()
    expect(page.locator(".chart .cartesianlayer")).to_have_count(3)
    look(page, "series")
    press(page, "Edit for this location")
    page.get_by_role("dialog").get_by_label("Days between orders").fill("0")
    press(page, "Save the terms")
    expect(page.get_by_role("alert")).to_contain_text("The days between orders is too low. Make it 1 or more.")
    look(page, "terms")
    for path in ("/placed", "/keys", "/schedule", "/models", "/jobs", "/backtests/2"):
        page.goto(link(path))
        look(page, path.replace("/", "-"))


def test_typing_replaces_a_quantity_an_abandoned_one_is_forgotten_and_a_vast_one_questioned(page):
    page.goto(FOUND)
    edit, field = page.get_by_role("button", name="Change the order of"), page.get_by_label("Quantity to order")
    change(page, 134)
    expect(edit).to_have_text("134")
    edit.click()
    page.keyboard.type("70")
    expect(field).to_have_value("70")
    page.keyboard.press("Escape")
    edit.click()
    expect(field).to_have_value("134")
    for key in ["Tab"] * 8 + ["Shift+Tab"] * 8:
        page.keyboard.press(key)
        assert page.evaluate("Boolean(document.activeElement.closest('dialog'))")

    page.keyboard.press("Escape")
    change(page, 999_999_999)
    page.get_by_label("Yes, order 999,999,999").check()
    expect(page.locator(".edit")).to_have_text("134")
    press(page, "Save the quantity")
    expect(edit).to_have_text("999,999,999")


def test_a_second_planner_is_shown_what_the_first_did(page, operator):
    page.goto(FOUND)
    supplier = operator.get("/orders/1/lines?search=script").json()["items"][0]["supplier"]
    other = page.context.new_page()
    other.goto(link("/orders", supplier=supplier))
    edit = {"kind": "quantity", "location": LOCATION, "sku": MARKUP, "order_date": ORDER_DATE, "reason": "Mine"}
    operator.post("/overrides", json=edit | {"quantity": 480}).raise_for_status()

    change(page, 70)
    expect(page.get_by_role("alert")).to_contain_text("operator set it to 480: Mine")
    look(page, "stale")
    press(page, "Show it as it is now")
    expect(page.locator(".edit.changed")).to_have_text("480")
    press(other, "Mark as placed")
    press(other, "Yes, it is placed")
    expect(other.get_by_role("alert")).to_contain_text("to 480: Mine")
    assert operator.get("/purchase-orders").json()["total"] == 0


def test_apply_keeps_the_view_and_the_direction(page):
    for _ in range(2):
        with page.expect_navigation():
            page.get_by_role("link", name="On hand").click()
    with page.expect_navigation():
        press(page, "Apply")
    expect(page.get_by_role("link", name="Exceptions")).to_have_attribute("aria-current", "true")
    expect(page.get_by_role("columnheader", name="On hand")).to_have_attribute("aria-sort", "ascending")


def test_a_job_shows_its_state_and_its_end_leaves_a_dialog_open(page, admin, db):
    def set_status(status):
        db.execute(sa.update(jobs).filter_by(id=job["id"]).values(status=status))
        db.commit()

    job = admin.post("/backtests", json={"forecasters": ["moving_average"], "policies": ["newsvendor"]}).json()
    page.goto(link("/jobs"))
    set_status("running")
    expect(page.get_by_role("row").nth(1)).to_contain_text("Running")
    expect(page.get_by_role("row").nth(1)).to_contain_text("Moving average with newsvendor policy")

    page.goto(link("/backtests"))
    press(page, "Run a backtest")
    set_status("cancelled")
    for _ in range(2):
        page.wait_for_event("response")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("progressbar")).to_have_count(0)


def test_on_a_phone_a_wrapped_row_keeps_its_headings_and_no_finding_is_in_a_scroll_box(page):
    page.set_viewport_size({"width": 320, "height": 700})
    page.goto(link("/models"))
    assert (
        page.locator("td.num")
        .first.evaluate("cell => getComputedStyle(cell, '::before').content")
        .startswith('"Saving')
    )
    page.goto(link("/backtests/2", part="exceptions"))
    assert page.locator(".exceptions").first.evaluate("box => box.scrollHeight <= box.clientHeight + 1")
