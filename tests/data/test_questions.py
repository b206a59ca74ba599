"""No file is misread: it loads rightly, or it is asked about once, and each answer that is offered works."""

import io
from collections import Counter
from datetime import date, datetime

import pytest
import xlwt

from tests.data.conftest import answers_offered, query
from tests.data.test_reader import workbook

MUG = "2026-03-03,Mug"
MONTHS = "Jan Feb Mär Apr Mai Jun Jul Aug Sep Okt Nov Dez"


def sold(erp):
    totals = Counter()
    for row in erp.get("/sales")["items"]:
        totals[row["sku"] if row["location"] == "default" else f"{row['sku']} at {row['location']}"] += row["quantity"]
    return dict(totals)


PLAIN = {
    "money beside units": (
        f"Order Date,Product,Order Quantity,Sales\n{MUG},3,$59.97\n2026-03-04,Mug,2,$39.98",
        {"Mug": 5},
    ),
    "money with no sign": (f"ORDERDATE,PRODUCTCODE,QUANTITYORDERED,SALES\n{MUG},3,59.97\n{MUG},2,40", {"Mug": 5}),
    "line numbers": (
        "Posting Date,Document,Item,Material,Quantity\n2026-03-03,901,1,Mug,3\n2026-03-04,902,1,Jug,2\n"
        "2026-03-04,902,2,Mug,4",
        {"Mug": 7, "Jug": 2},
    ),
    "line numbers in tens": (
        "Date,Item No,Material,Qty\n2026-03-03,000010,Mug,3\n2026-03-04,000010,Jug,2\n2026-03-04,000020,Mug,4",
        {"Mug": 7, "Jug": 2},
    ),
    "items that are numbered": ("date,item,sales\n2026-03-03,1,3\n2026-03-03,2,1\n2026-03-04,1,4", {"1": 7, "2": 1}),
    "a measure in each header": ("SKU,Qty 2026-03-02,Sales 2026-03-02,Qty 2026-03-09\nMug,1,9.99,2", {"Mug": 3}),
    "a code beside its name": (f"Date,Item,Item Code,Qty\n{MUG},M1,3\n2026-03-04,Jug,J1,2", {"M1": 3, "J1": 2}),
    "the same units twice": (f"Date,SKU,Qty Ordered,Qty Shipped\n{MUG},3,3", {"Mug": 3}),
    "a month beside its date": (f"Invoice Date,SKU,Month,Qty\n{MUG},Mar-26,3", {"Mug": 3}),
    "a date under any header": (f"Wann,SKU,Qty\n{MUG},3", {"Mug": 3}),
    "a line with no SKU": (
        "Date,Item,SKU,Qty\n2026-03-02,Mug,MUG-1,3\n2026-03-03,Delivery charge,,1\n2026-03-04,Mug,MUG-1,2",
        {"MUG-1": 5},
    ),
    "a date on the first line": (f"Order,Date,SKU,Qty\n1,{MUG},3\n1,,Jug,1\n2,2026-03-04,Mug,2", {"Mug": 5, "Jug": 1}),
    "a number on the first line too": (
        f"Invoice,Date,SKU,Store,Qty\nI1,{MUG},N,3\n,,Jug,,1\nI2,2026-03-04,Mug,S,2",
        {"Mug at N": 3, "Jug at N": 1, "Mug at S": 2},
    ),
    "a status on the first line": (
        "Name,Financial Status,Created at,Lineitem quantity,Lineitem sku,Cancelled at\n"
        "#1,paid,2026-03-03 10:00:00 +0000,3,Mug,\n#2,voided,2026-03-04 10:00:00 +0000,10,Mug,2026-03-04 12:00\n"
        "#2,,2026-03-04 10:00:00 +0000,4,Jug,",
        {"Mug": 3},
    ),
    "a flag for cancelled": (f"Date,SKU,Qty,Voided\n{MUG},3,No\n{MUG},9,Yes", {"Mug": 3}),
    "one cancelled line of a day": (f"Date,SKU,Qty,Cancelled\n{MUG},9,x\n{MUG},3,\n{MUG},1,", {"Mug": 4}),
    "a status under any header": (f"Date,SKU,Qty,Stage\n{MUG},3,Shipped\n{MUG},9,Cancelled", {"Mug": 3}),
    "a state that is a place": (f"Date,SKU,Qty,State\n{MUG},3,Ohio\n{MUG},1,Texas", {"Mug": 4}),
    "a column for each SKU": ("date,Mug,Jug\n2026-03-02,3,1\n2026-03-09,2,0\n2026-03-16,4,2", {"Mug": 9, "Jug": 3}),
    "a row for each unit": (
        "Date,Ticket,Item\n2026-03-02,1,Roll\n2026-03-02,1,Roll\n2026-03-03,2,Tea",
        {"Roll": 2, "Tea": 1},
    ),
    "a conversion": (f"Date,SKU,Qty,UOM,Conversion Factor\n{MUG},3,Each,1\n{MUG},2,Box,6", {"Mug": 15}),
    "one unit under two names": (
        f"Date,SKU,Qty,Unit\n{MUG},3,Each\n{MUG},2,pcs\n2026-03-03,Tea,1.5,kg",
        {"Mug": 5, "Tea": 1.5},
    ),
    "a SKU above its group": (
        "SKU,Date,Qty\nMug,,\n,2026-03-03,3\n,2026-03-04,2\nTotal for Mug,,5\nJug,,\n,2026-03-04,1\nPrinted today",
        {"Mug": 5, "Jug": 1},
    ),
    "years and weeks": ("SKU,Year,Week,Qty\nMug,2026,9,3\nMug,2026,10,2\nMug,2026,11,1", {"Mug": 6}),
    "French dates": ("SKU;Date;Qty\nMug;1er février 2026;3\nMug;3 mars 2026;2", {"Mug": 5}),
}


@pytest.mark.parametrize("name", PLAIN)
def test_a_file_whose_cells_settle_it_loads_with_no_question(erp, name):
    file, expected = PLAIN[name]
    erp.sales(file)
    assert sold(erp) == expected


def test_what_was_left_out_is_counted(erp):
    assert erp.sales(PLAIN["a line with no SKU"][0], dry_run=True)["read"]["left_out"] == {"with no sku": 1}
    read = erp.sales(PLAIN["a status on the first line"][0])["read"]
    assert (read["left_out"], read["notes"][-1]) == ({"marked 'voided'": 2}, "Rows marked 'voided' were left out: 2.")


LEDGER = f"Posting Date,Material,Quantity\n{MUG},3-\n2026-03-04,Mug,4-\n2026-03-04,Mug,1"
# Each file, with every answer that it is offered and what then is sold.
DOUBTFUL = {
    "two quantities": (
        f"Date,SKU,Qty Ordered,Qty Shipped\n{MUG},3,2",
        {"map=quantity:Qty Ordered": {"Mug": 3}, "map=quantity:Qty Shipped": {"Mug": 2}},
    ),
    "a second quantity": (
        f"date,sku,quantity,Free Qty\n{MUG},3,2",
        {"map=quantity:quantity": {"Mug": 3}, "map=quantity:Free Qty": {"Mug": 2}},
    ),
    "returned units": (
        f"Date,SKU,Qty,Qty Returned\n{MUG},3,2",
        {"map=returned_quantity:Qty Returned": {"Mug": 1}, "ignore=Qty Returned": {"Mug": 3}},
    ),
    "sales that may be money": (
        f"Date,SKU,Sales,Anzahl\n{MUG},60,2",
        {"map=quantity:Sales": {"Mug": 60}, "map=quantity:Anzahl": {"Mug": 2}},
    ),
    "purchases among sales": (
        f"Date,SKU,Qty,Type\n{MUG},3,Sale\n{MUG},2,Purchase",
        {"status=Purchase:sale": {"Mug": 5}, "status=Purchase:return": {"Mug": 1}}
        | {"status=Purchase:skip": {"Mug": 3}, "ignore=Type": {"Mug": 5}},
    ),
    "units under any header": (
        f"Date,SKU,Qty,Sold As\n{MUG},3,Each\n{MUG},2,Case",
        {"unit=Case:12": {"Mug": 27}, "unit=Mug/Case:12": {"Mug": 27}},
    ),
    "packs of two sizes": (
        f"Date,SKU,Qty,Pack Size\n{MUG},3,1\n{MUG},2,6",
        {"map=conversion_factor:Pack Size": {"Mug": 15}, "ignore=Pack Size": {"Mug": 5}},
    ),
    "many blanks and one zero": (
        "SKU,2026-03-02,2026-03-09,2026-03-16,2026-03-23,Total\nMug,1,,,0,1",
        {"blank=quantity:zero": {"Mug": 1}, "blank=quantity:unknown": None},
    ),
    "two SKUs": (
        f"Date,Item,Material,Qty\n{MUG},Clay,3",
        {"map=sku:Item": {"Mug": 3}, "map=sku:Material": {"Clay": 3}},
    ),
    "two dates": (
        f"Order Date,SKU,Ship Date,Qty\n{MUG},2026-03-05,3",
        {"map=date:Order Date": {"Mug": 3}, "map=date:Ship Date": {"Mug": 3}},
    ),
    "perhaps a location": (
        f"Date,SKU,Qty,Source Warehouse\n{MUG},3,N\n{MUG},1,S",
        {"map=location:Source Warehouse": {"Mug at N": 3, "Mug at S": 1}, "ignore=Source Warehouse": {"Mug": 4}},
    ),
    "an unknown status": (
        f"Date,SKU,Qty,Status\n{MUG},3,Paid\n{MUG},1,Disputed",
        {"status=Disputed:sale": {"Mug": 4}, "status=Disputed:return": {"Mug": 2}}
        | {"status=Disputed:skip": {"Mug": 3}, "ignore=Status": {"Mug": 4}},
    ),
    "mixed units": (
        f"Date,Item Code,Qty,UOM\n{MUG},3,Each\n2026-03-04,Mug,2,Dozen",
        {"unit=Dozen:12": {"Mug": 27}, "unit=Mug/Dozen:12": {"Mug": 27}},
    ),
    "rounded barcodes": (
        f"date,sku,quantity\n2026-03-03,4.00638E+12,3\n{MUG},1",
        {"rounded=skip": {"Mug": 1}, "rounded=keep": {"Mug": 1, "4.00638E+12": 3}},
    ),
    "issues as negatives": (
        LEDGER,
        {"negatives=sales": {"Mug": 6}, "negatives=issues": {"Mug": 7}, "negatives=returns": {"Mug": 0}},
    ),
    "a lost SKU": (
        f"Date,SKU,Qty\n{MUG},3\n2026-03-04,,1\n2026-03-05,Mug,1",
        {"blank=sku:skip": {"Mug": 4}, "blank=sku:above": {"Mug": 5}},
    ),
    "a product that lost its SKU": (
        f"Date,Item,SKU,Qty\n{MUG},M,3\n{MUG},,1\n{MUG},M,1",
        {"blank=sku:skip": {"M": 4}, "blank=sku:above": {"M": 5}},
    ),
    "a word among numbers": (
        f"Date,SKU,Qty\n{MUG},3\n2026-03-04,Jug,-",
        {
            "word=-:0": {"Mug": 3, "Jug": 0},
            "word=-:skip": {"Mug": 3},
            "word=-:12": {"Mug": 3, "Jug": 12},
            "word=-:blank": None,
        },
    ),
    "blanks among weeks": (
        "SKU,2026-03-02,2026-03-09,2026-03-16\nMug,1,,3",
        {"blank=quantity:zero": {"Mug": 4}, "blank=quantity:unknown": None},
    ),
    "a week that cannot be read": ("SKU,2026-03-02,Wk ten,2026-03-16\nMug,1,2,4", {"ignore=Wk ten": {"Mug": 5}}),
    "a location given once": (
        "Store,SKU,2026-03-02,2026-03-09\nN,Mug,1,2\n,Jug,4,4",
        {"blank=location:above": {"Mug at N": 3, "Jug at N": 8}, "blank=location:unknown": {"Mug at N": 3, "Jug": 8}},
    ),
}


@pytest.mark.parametrize(("name", "answer"), [(name, answer) for name in DOUBTFUL for answer in DOUBTFUL[name][1]])
def test_a_doubt_is_asked_and_each_answer_settles_it(erp, name, answer):
    file, outcomes = DOUBTFUL[name]
    problem = erp.sales(file, 422)
    assert {each.replace("NUMBER", "12") for each in answers_offered(problem)} == set(outcomes)
    assert all(each in problem["remedy"] for each in answers_offered(problem))
    erp.sales(file, **query(answer))
    if outcomes[answer] is None:
        assert None in [row["quantity"] for row in erp.get("/sales")["items"]]
    else:
        assert sold(erp) == outcomes[answer]


@pytest.mark.parametrize(
    ("file", "answer", "expected"),
    [
        (f"Date,SKU,North,South\n{MUG},3,1", "across=location", {"Mug at North": 3, "Mug at South": 1}),
        ("Tag,Mug,Jug\n2026-03-03,3,1", "across=sku", {"Mug": 3, "Jug": 1}),
        (f"Date,SKU,Customer\n{MUG},Ann\n{MUG},Bo", "each_row=unit", {"Mug": 2}),
        (f"Date,SKU,Sales\n{MUG},$3.50", "map=quantity:Sales", {"Mug": 3.5}),
        (f"Date,SKU,Menge,in_stock\n{MUG},3,yes", "map=quantity:Menge", {"Mug": 3}),
    ],
)
def test_a_file_with_no_column_of_units_has_a_way_in(erp, file, answer, expected):
    assert answer in answers_offered(erp.sales(file, 422))
    erp.sales(file, **query(answer))
    assert sold(erp) == expected


def test_all_of_a_files_questions_come_at_once(erp):
    file = "Artikel;Tag;Menge;Status;UOM\nA;01/03/2026;1,234;Neu;Each\nA;08/03/2026;2;Paid;Case"
    asked = [question["field"] for question in erp.sales(file, 422)["questions"]]
    assert asked == ["sku", "quantity", "decimal", "date_order", "status", "unit", "dated_by"]
    given = "map=sku:Artikel", "map=quantity:Menge", "decimal=point", "date_order=dmy", "status=Neu:sale", "unit=Case:6"
    assert erp.sales(file, **query(*given, "dated_by=end"))["sold"] == 1246
    assert erp.sales(file.replace("01/03", "15/03").replace("08/03", "22/03"))["sold"] == 1246


def test_a_wide_table_with_a_row_for_each_measure_is_asked_which_counts(erp):
    file = "SKU,Values,2026-03-02,2026-03-09\nMug,Sum of Qty,1,2\nMug,Sales,10,20"
    assert len(erp.sales(file, 422)["questions"]) == 2
    assert erp.sales(file, status=["Sum of Qty:sale", "Sales:skip"])["sold"] == 3


def test_an_empty_column_of_skus_leads_to_the_one_that_names_the_products(erp):
    assert answers_offered(erp.sales("Date,SKU,Name,Qty\n2026-03-03,,Mug,3", 422))[0] == "map=sku:Name"


def test_two_columns_cannot_be_given_one_field(erp):
    problem = erp.sales(f"Date,SKU,A,B\n{MUG},3,2", 422, map=["quantity:A", "quantity:B"])
    assert "Both 'A' and 'B'" in problem["detail"]


@pytest.fixture
def monthly(erp):
    erp.http.patch("/settings", json={"period": "month"})
    return erp


@pytest.mark.parametrize(
    "months",
    [
        MONTHS,
        MONTHS.replace("Mär", "Mrz"),
        "janv. févr. mars avr. mai juin juil. août sept. oct. nov. déc.",
        "ene feb mar abr may jun jul ago sep oct nov dic",
        "sty lut mar kwi maj cze lip sie wrz paź lis gru",
        "sij velj ožu tra svi lip srp kol ruj lis stu pro",
    ],
)
def test_months_are_read_in_other_languages(monthly, months):
    monthly.sales(f"SKU;{';'.join(f'{name} 24' for name in months.split())}\nMug;{';'.join(map(str, range(1, 13)))}")
    assert monthly.row("Mug", "default") == list(range(1, 13))


@pytest.mark.parametrize(
    "file",
    [
        "SKU,Period,Qty\nMug,202411,1\nMug,202412,2\nMug,202501,3",
        "SKU,202411,202412,202501\nMug,1,2,3",
        "Year,Month,SKU,Qty\n2024,11,Mug,1\n2024,12,Mug,2\n2025,1,Mug,3",
        "SKU,Qty,Monat,Jahr\nMug,1,November,2024\nMug,2,Dezember,2024\nMug,3,Januar,2025",
        ",2024,,2024 Total,2025,Grand Total\nSKU,Nov,Dec,,Jan,\nMug,1,2,3,3,6",
    ],
)
def test_months_are_read_however_their_year_is_given(monthly, file):
    assert monthly.sales(file)["since"] == "2024-11-01"
    assert monthly.row("Mug", "default") == [1, 2, 3]


def test_months_with_no_year_ask_for_it_each_time(monthly):
    file = "SKU,Nov,Dec,Jan\nMug,1,2,3"
    assert answers_offered(monthly.sales(file, 422)) == ["year=NUMBER"]
    assert monthly.sales(file, year=2024)["through"] == "2025-01-31"
    monthly.sales(file, 422)


def test_a_pivot_tables_blanks_are_months_with_no_sale(monthly):
    months = ",".join(f"{date(2024, month, 1):%b-%y}" for month in range(1, 13))
    monthly.sales(f"SKU,{months},Grand Total\nMug,8,,,,8,,,,8,,,,24\nJug,{'5,' * 12}60\nNew,{',' * 10}2,,2")
    assert monthly.row("Mug", "default") == [8, 0, 0, 0] * 3
    assert monthly.row("New", "default") == [None] * 10 + [2, 0]


def test_blanks_beside_written_zeros_stay_unknown(erp):
    erp.sales("SKU,2026-03-02,2026-03-09,2026-03-16,Total\nMug,1,,0,1")
    assert erp.row("Mug", "default") == [1, None, 0]


def test_a_pivot_whose_rows_include_their_subtotals_is_refused(erp):
    file = "Product,2026-03-02,2026-03-09\nCups,3,7\nMug,1,3\nJug,2,4\nGrand Total,3,7"
    assert "subtotals" in erp.sales(file, 422)["detail"]


def test_a_workbooks_numbers_in_text_cells_follow_the_decimal_mark(erp):
    days = ("2026-03-02", "2026-03-03", "2026-03-04", "2026-03-05")
    cells = zip(days, ("1.250", "2,5", "1.000,5", 1.125), strict=True)
    book = workbook(S=[("sku", "date", "quantity"), *(("Mug", *each) for each in cells)])
    assert erp.sales(book, decimal="comma")["sold"] == 2254.125


def test_an_xls_workbook_is_read_with_its_dates_and_errors(erp):
    def xls(error):
        book, file = xlwt.Workbook(), io.BytesIO()
        sheet = book.add_sheet("Sales")
        for column, cells in enumerate([("sku", 7), ("date", datetime(2026, 3, 3)), ("quantity", 1.125)]):  # noqa: DTZ001
            sheet.write(0, column, cells[0])
            sheet.write(1, column, cells[1], xlwt.easyxf(num_format_str="D-MMM-YY" if column == 1 else "General"))
        if error:
            sheet.write(2, 0, "A"), sheet.write(2, 1, "2026-03-03"), sheet.row(2).set_cell_error(2, "#DIV/0!")
        book.save(file)
        return file.getvalue()

    assert "#DIV/0!" in erp.sales(xls(True), 422)["detail"]
    assert erp.sales(xls(False))["read"]["preview"] == [{"row": 2, "sku": "7", "date": "2026-03-03", "quantity": 1.125}]


def test_an_encoding_can_be_named_and_the_reply_says_which_was_taken(erp):
    file = "Ilość,date,sku\n1,2026-03-03,Łódź-1".encode("cp1250")
    guessed = erp.sales(b"quantity" + file[5:], dry_run=True)["read"]
    assert (guessed["encoding"], "encoding=cp1250" in guessed["notes"][0]) == ("cp1252", True)
    assert erp.sales(file, encoding="windows-1250", map="quantity:Ilość")["read"]["encoding"] == "cp1250"
    for again in (file, file.decode("cp1250").encode()):
        assert erp.sales(again)["unchanged"] == 1
    assert (sold(erp), erp.sales(file, 422, encoding="klingon")["field"]) == ({"Łódź-1": 1}, "encoding")


def test_a_separator_can_be_named(erp):
    assert erp.sales("sku;date;quantity\nA,B,C;2026-03-03;1", separator="semicolon")["sold"] == 1
    erp.sales("sku;date;quantity\nA,B,C;2026-03-03;1", 422, separator="comma")


@pytest.mark.parametrize(
    ("cell", "stored"), [("9999-12-31", "9999-12-31"), ("31.12.9999", "9999-12-31"), ("00.00.0000", None)]
)
def test_an_erps_stand_ins_for_never_and_for_no_date_are_read(erp, cell, stored):
    erp.post("/items", f"sku,discontinue_date\nA,{cell}\nB,2026-03-31")
    assert [item["discontinue_date"] for item in erp.get("/items")["items"]] == [stored, "2026-03-31"]


def test_answers_are_remembered_for_the_same_headers_and_can_be_seen_changed_and_forgotten(erp):
    file = f"Date,SKU,Qty Ordered,Qty Shipped\n{MUG},3,2"
    erp.sales(file, map="quantity:Qty Shipped", dry_run=True)
    erp.sales(file, 422)
    erp.sales(file, map="quantity:Qty Shipped")
    later = erp.sales("sku;qty shipped;date;qty ordered\nMug;5;2026-03-04;6")
    assert (later["sold"], later["read"]["remembered"]) == (5, ["map=quantity:Qty Shipped"])
    (known,) = erp.get("/answers")["items"]
    assert (known["kind"], known["answers"], known["given_by"]) == ("sales", ["map=quantity:Qty Shipped"], "admin")
    path = f"/answers/{known['id']}"
    for wrong in ("map=quantity:Other", "values=price", "decimal=dot", "colour=red"):
        assert erp.http.patch(path, json={"answers": [wrong]}).status_code == 422
    erp.http.patch(path, json={"answers": ["map=quantity:Qty Ordered"]}).raise_for_status()
    assert erp.sales(file.replace("03-03", "03-05"))["sold"] == 3
    erp.sales(file.replace("Shipped", "Billed"), 422)
    erp.http.delete(path).raise_for_status()
    erp.sales(file, 422)


def test_answers_outlast_a_wide_tables_dates_and_what_it_holds_is_never_remembered(erp):
    erp.sales("Ware,2026-03-02,2026-03-09\nMug,1,0", map="sku:Ware", values="in_stock")
    assert erp.sales("Ware,2026-03-09,2026-03-16\nMug,1,1")["sold"] == 2


def test_a_remembered_answer_gives_way_to_cells_that_show_otherwise(erp):
    erp.sales("sku;date;quantity\nA;03/04/2026;1,250", decimal="comma", date_order="dmy")
    reply = erp.sales("sku,date,quantity\nA,04/14/2026,1.250")
    assert (reply["since"], reply["sold"]) == ("2026-04-14", 1.25)
    erp.sales(LEDGER, negatives="issues")
    assert erp.sales(LEDGER.replace("03-0", "02-0").replace("3-\n", "3\n"))["sold"] == 4
    assert erp.sales(LEDGER.replace("-\n", "\n"), 422)["field"] == "negatives"
