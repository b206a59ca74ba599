"""The pages in real Chromium. Any script error, or anything that the security policy blocks, fails the test."""

import os

import pytest
from playwright.sync_api import expect

from app.web.rendering import link
from tests.web.conftest import LOCATION, MARKUP, ORDER_DATE, QUICK_RECIPE, SALES, STOCK, on_empty_database

PHONE = {"width": 320, "height": 740}


def choose_file(page, text):
    page.locator("input[type=file]").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": text.encode()})
    page.get_by_role("button", name="Preview", exact=True).click()


@on_empty_database
def test_a_first_visit_leads_from_an_empty_database_to_orders(page, run_jobs):
    page.get_by_role("link", name="Upload sales").click()
    choose_file(page, SALES.head(60).tail(8).rename({"sku": "Ware"}).write_csv())
    expect(page.get_by_role("alert")).to_contain_text("No column holds sku")
    page.get_by_label("Ware").select_option("sku")
    page.get_by_role("button", name="Preview again").click()
    page.get_by_role("button", name="Store the sales").click()

    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    run_jobs()
    page.get_by_role("link", name="Upload stock").click()

    page.get_by_label("Order date").fill(ORDER_DATE)
    choose_file(page, STOCK.select("location", "sku", "on_hand", on_order=0).head(1).write_csv())
    page.get_by_role("button", name="Make the orders").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Orders for 5 Jan 2026")
    expect(page.get_by_role("link", name=MARKUP)).to_be_visible()


def test_a_quantity_is_found_and_edited_by_keyboard_alone(page):
    def tab_to(target):
        for _ in range(40):
            page.keyboard.press("Tab")
            if target.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {target}")

    tab_to(page.get_by_role("searchbox"))
    with page.expect_navigation():
        page.keyboard.type("script\n")
    edit = page.get_by_role("button", name="Change the order of")
    tab_to(edit)
    page.keyboard.press("Enter")
    page.keyboard.press("Control+a")
    page.keyboard.type("480")
    page.keyboard.press("Tab")
    page.keyboard.type(" \n")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("reason")
    tab_to(page.get_by_label("Reason"))
    page.keyboard.type("Trade fair\n")
    expect(edit).to_have_text("480")
    expect(edit).to_be_focused()
    expect(page.get_by_role("table")).to_contain_text("admin: Trade fair")


def test_a_preview_lapses_when_an_option_changes(page):
    page.goto(link("/upload", kind="items"))
    choose_file(page, "sku,pack_size\nA,6")
    expect(page.get_by_role("button", name="Store the items")).to_be_enabled()
    page.get_by_text("More about how to read the file").click()
    page.get_by_label("Numbers such as").select_option("comma")
    expect(page.get_by_role("button", name="Store the items")).to_be_disabled()


def test_every_page_fits_a_phone_and_draws_its_charts(page, admin):
    admin.post("/train", json=QUICK_RECIPE)
    page.set_viewport_size(PHONE)
    plain = ["/orders", "/orders/runs", "/series", "/backtests", "/models", "/models/1", "/jobs", "/monitoring"]
    charts = dict.fromkeys(
        map(
            link,
            [
                *plain,
                "/upload",
                "/upload/past",
                "/upload/answers",
                "/sales",
                "/data-check",
                "/settings",
                "/keys",
                "/schedule",
                "/placed",
            ],
        ),
        0,
    )
    charts |= {link("/backtests/2"): 2, link("/series/view", location=LOCATION, sku=MARKUP): 3}
    for address, count in charts.items():
        assert page.goto(address).ok
        expect(page.locator(".waiting")).to_have_count(0)
        expect(page.locator(".chart .cartesianlayer")).to_have_count(count)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], address


def test_the_downloaded_report_draws_its_charts_with_no_network(page, tmp_path):
    page.goto(link("/backtests/2"))
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the report").click()
    download.value.save_as(tmp_path / "report.html")
    page.context.set_offline(True)
    page.goto((tmp_path / "report.html").as_uri())
    charts = page.locator(".chart").count()
    assert charts > 3
    expect(page.locator(".chart .cartesianlayer")).to_have_count(charts)


@on_empty_database
def test_a_file_is_asked_about_once_and_its_sales_are_corrected_deleted_and_put_back(page, admin):
    def sold():
        return [row["quantity"] for row in admin.get("/sales").json()["items"]]

    page.on("dialog", lambda question: question.accept())
    page.goto(link("/upload"))
    choose_file(page, "Date,SKU,Qty,UOM,Status\n2026-03-03,A,3,Each,Paid\n2026-03-04,A,2,Dozen,Disputed")
    expect(page.get_by_role("alert")).to_contain_text("2 questions")
    page.get_by_label("'Status' is 'Disputed'").select_option(label="Such rows are sales")
    page.get_by_label("Number", exact=True).fill("12")
    page.get_by_role("button", name="Preview again").click()
    page.get_by_role("button", name="Store the sales").click()
    expect(page.get_by_role("status")).to_contain_text("2 records added")

    page.get_by_label("Pages").get_by_role("link", name="Sales").click()
    page.get_by_role("button", name="Correct the sales of A on 3 Mar").click()
    page.keyboard.type("7\n")
    expect(page.get_by_role("status")).to_contain_text("Corrected")
    assert sold() == [7, 24]
    page.get_by_label("From").fill("2026-03-04")
    page.get_by_role("button", name="Show").click()
    page.get_by_role("button", name="Delete these sales").click()
    expect(page.get_by_role("status")).to_contain_text("Deleted 1 record")

    page.goto(link("/upload/past"))
    for undone, left in enumerate(([7, 24], [3, 24]), 1):
        page.get_by_role("button", name="Undo").click()
        expect(page.locator(".badge")).to_have_count(undone)
        assert sold() == left


def test_a_file_that_changed_on_disk_after_its_preview_is_named_as_the_cause(page, tmp_path):
    (file := tmp_path / "items.csv").write_text("sku,pack_size\nA,6")
    page.goto(link("/upload", kind="items"))
    page.locator("input[type=file]").set_input_files(file)
    page.get_by_role("button", name="Preview", exact=True).click()
    expect(page.get_by_role("button", name="Store the items")).to_be_visible()
    file.write_text("sku,pack_size\nA,120")
    os.utime(file, (0, 1))
    page.get_by_role("button", name="Store the items").click()
    expect(page.get_by_role("alert")).to_contain_text("The file has changed")
