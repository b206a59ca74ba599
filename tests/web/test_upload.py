"""A file is previewed before it is stored, and whatever it leaves in doubt is asked."""

import pytest

from tests.web.conftest import LOCATION, ORDER_DATE, STOCK, hidden_fields, on_empty_database, words_of

SALES = "/upload?kind=sales"
LINES = "Item Code,Posting Date,Qty\nA,2026-03-02,4\nA,2026-03-03,5\n"


def stored(api):
    return [(row["date"], row["quantity"]) for row in api.get("/sales").json()["items"]]


@on_empty_database
def test_a_preview_shows_how_the_file_was_read_and_stores_nothing(planner, viewer):
    preview = words_of(planner.send(SALES, LINES))
    assert "Units sold 9 2 Mar 2026 to 3 Mar 2026" in preview and "SKU from “Item Code”" in preview
    assert stored(viewer) == []
    assert "2 records added" in words_of(planner.send(SALES, LINES, store="true"))
    assert stored(viewer) == [("2026-03-02", 4), ("2026-03-03", 5)]


@on_empty_database
@pytest.mark.parametrize(
    ("file", "question", "answer", "first"),
    [
        ("sku,date,quantity\nA,03/04/2026,4", "Dates such as", {"date_order": "dmy"}, ("2026-04-03", 4)),
        ('sku,date,quantity\nA,2026-03-03,"1,234"', "Numbers such as", {"decimal": "point"}, ("2026-03-03", 1234)),
        ("sku,date,quantity\nA,2026-03-02,4", "Each row is", {"grain": "period"}, ("2026-03-02", 4)),
        (
            "Ware,date,quantity\nA,2026-03-03,4",
            "Say what each column holds Ware",
            {"header[]": ["Ware", "date"], "meaning[]": ["sku", ""]},
            ("2026-03-03", 4),
        ),
    ],
)
def test_an_ambiguous_file_gets_the_question_that_settles_it(planner, viewer, file, question, answer, first):
    asked = planner.send(SALES, file, store="true")
    assert asked.status_code == 422 and f"preview it again. {question}" in words_of(asked)
    assert stored(viewer) == []
    planner.send(SALES, file, store="true", **answer).raise_for_status()
    assert stored(viewer) == [first]


@on_empty_database
def test_a_column_for_each_date_is_previewed_as_rows(planner):
    preview = planner.send(SALES, "Product,2026-03-02,2026-03-09\nA,4,5")
    assert "2 A 2026-03-02 4 2 A 2026-03-09 5" in words_of(preview)
    assert hidden_fields(preview)["header[]"] == "Product"


@on_empty_database
def test_late_lines_are_added_once_however_often_the_button_is_pressed(planner, viewer):
    planner.send(SALES, LINES, store="true")
    late = "sku,date,quantity\nA,2026-03-03,1"
    asked = planner.send(SALES, late)
    assert "preview it again. Where stored sales differ" in words_of(asked)
    preview = planner.send(SALES, late, mode="add", key=hidden_fields(asked)["key"])
    for _ in range(2):
        planner.send(SALES, late, mode="add", key=hidden_fields(preview)["key"], store="true").raise_for_status()
    assert stored(viewer) == [("2026-03-02", 4), ("2026-03-03", 6)]


@on_empty_database
def test_a_bad_row_or_no_file_is_named_and_monthly_sales_lead_to_the_settings(planner):
    assert "Row 4" in words_of(planner.send(SALES, LINES + "A,2026-03-04,many"))
    assert "No file was chosen" in words_of(planner.send(SALES))
    monthly = "sku,date,quantity\nA,2026-01-01,4\nA,2026-02-01,5\nA,2026-03-01,5"
    assert "Change the settings" in words_of(planner.send(SALES, monthly))


def test_items_and_promotions_are_stored_through_a_saved_mapping(planner, operator):
    operator.put("/mappings/shop", json={"columns": {"sku": "Ware"}}).raise_for_status()
    assert "Saved mapping None shop" in planner.read("/upload", kind="items")
    sku = STOCK["sku"][1]
    planner.send("/upload?kind=items", "Ware,pack_size\nNew,6", mapping="shop", store="true")
    plan = f"location,Ware,date,price\n{LOCATION},{sku},2026-02-02,3.5"
    planner.send("/upload?kind=promotions", plan, mapping="shop", store="true")
    assert operator.get("/items?sku=New").json()["items"][0]["pack_size"] == 6
    assert operator.get("/promotions").json()["items"][0]["price"] == 3.5


def test_a_stock_file_is_previewed_and_then_becomes_a_run(planner, viewer):
    file = STOCK.select("location", "sku", "on_hand", on_order=0).head(3).write_csv()
    assert "Lines 3" in words_of(planner.send("/upload?kind=stock", file, order_date=ORDER_DATE, budget=""))
    assert viewer.get("/orders").json()["total"] == 1
    page = planner.send("/upload?kind=stock", file, order_date=ORDER_DATE, budget=50, store="true")
    assert "Run 2" in words_of(page) and "of a budget of 50.00" in words_of(page)


@on_empty_database
def test_late_lines_sent_again_from_a_new_preview_are_not_added_twice_unless_that_is_asked_for(planner, viewer):
    planner.send(SALES, LINES, store="true")
    late = "sku,date,quantity\nA,2026-03-03,1"
    planner.send(SALES, late, mode="add", key="first preview", store="true")
    assert "already added" in words_of(planner.send(SALES, late, mode="add", key="second preview"))
    assert "nothing changed" in words_of(planner.send(SALES, late, mode="add", key="second preview", store="true"))
    assert stored(viewer)[1] == ("2026-03-03", 6)
    planner.send(SALES, late, mode="add", key="third preview", again="true", store="true")
    assert stored(viewer)[1] == ("2026-03-03", 7)


@on_empty_database
def test_a_preview_shows_old_beside_new_and_a_replacement_that_would_erase_is_asked_about(planner):
    planner.send(SALES, LINES + "A,2026-03-04,6\nA,2026-03-05,7", store="true")
    mended = "sku,date,quantity\nA,2026-03-02,1\nA,2026-03-05,7"
    preview = words_of(planner.send(SALES, mended, mode="correct"))
    assert "Units removed 3" in preview and "A at default Quantity 2026-03-02 4 1" in preview
    asked = words_of(planner.send(SALES, mended, mode="replace"))
    assert "would remove 2 others, with 11 units" in asked and "mode=" not in asked


@on_empty_database
def test_two_columns_for_one_field_and_a_file_that_changed_since_its_preview_are_refused(planner, viewer):
    twice = {"header[]": ["Qty", "Posting Date"], "meaning[]": ["quantity", "quantity"]}
    assert "Both 'Qty' and 'Posting Date'" in words_of(planner.send(SALES, LINES, store="true", **twice))
    digest = hidden_fields(planner.send(SALES, LINES))["digest"]
    assert "The file has changed" in words_of(
        planner.send(SALES, LINES + "B,2026-03-03,1", digest=digest, store="true")
    )
    assert stored(viewer) == []


def test_a_stock_file_with_no_column_of_orders_gets_the_chooser_and_unknown_skus_a_warning(planner):
    file, path = "SKU,Description,On hand\nNew,A mug,3", "/upload?kind=stock"
    asked = planner.send(path, file, order_date=ORDER_DATE)
    assert "<details open>" in asked.text and "Nothing is on order" in words_of(asked)
    for answer in ({"answer[]": "blank=on_order:zero", "number[]": ""}, {"header[]": "Description", "meaning[]": "-"}):
        preview = words_of(planner.send(path, file, order_date=ORDER_DATE, **answer))
        assert "Make the orders" in preview and "None of the file's SKUs has sales" in preview


@on_empty_database
def test_the_page_and_the_api_share_their_answers(planner, operator):
    file = "sku,date,quantity,Status\nA,2026-03-03,4,Paid\nA,2026-03-03,1,Disputed"
    operator.post("/sales?status=Disputed:skip&date_order=dmy", content=file).raise_for_status()
    assert "earlier file: A row marked “Disputed” is left out" in words_of(planner.send(SALES, file))
    assert "“Disputed” is left out" in planner.read("/upload/answers")
    assert "Delete shop A row marked “Disputed”" in words_of(planner.send("/upload/mappings", id=1, name="shop"))
    assert "Saved mappings" not in words_of(planner.send("/upload/mappings/delete?name=shop"))
    planner.send("/upload/answers/1", kept="date_order=dmy").raise_for_status()
    assert operator.post("/sales", content=file).json()["field"] == "status"
    planner.send("/upload/answers/1").raise_for_status()
    assert operator.get("/answers").json()["total"] == 0
