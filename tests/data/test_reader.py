"""Files as people save them give the same rows as a clean file, or a message that names the cause."""

import csv
import gzip
import io
import json
import zipfile
from datetime import date, datetime

import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import Problem, TooLarge
from app.files.errors import AmbiguousTable, BadTable
from app.files.options import ReadOptions
from app.files.reader import read_table
from app.files.sales import SPEC
from app.files.spec import Upload
from app.files.writer import write_table

CLEAN = "sku,date,quantity\nKäse,2026-03-02,1234.5\n007,2026-03-16,-2\n"
ROWS = [("Käse", date(2026, 3, 2), 1234.5), ("007", date(2026, 3, 16), -2)]


def read(data, timezone="UTC", **options):
    data = data.encode() if isinstance(data, str) else data
    return read_table(Upload(data, ReadOptions(**options)), SPEC, timezone).rows.drop("row").rows()


def refusal(data, kind=BadTable, **options):
    with pytest.raises(kind) as caught:
        read(data, **options)
    return caught.value


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


HEADER = ("sku", "date", "quantity")
SAVED = {
    "windows": ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode(),
    "old mac": CLEAN.replace("\n", "\r"),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "decomposed accents": CLEAN.replace("ä", "a\u0308"),
    "gzip": gzip.compress(CLEAN.encode()),
    "german": "sep=;\nSKU;Date;Qty;\nKäse;02.03.2026;1.234,5;\n007;16.03.2026;2-;\n;;;\n",
    "american": 'Item Code, Posting Date, Stock Qty\nKäse, 3/2/26 8:15 PM,"1,234.50"\n007, 3/16/26, (2)',
    "french": "sku|date|quantity\nKäse|02/03/2026|1\u202f234,5\n007|16/03/2026|\u22122",
    "words": 'sku,date,quantity\nKäse,"Monday, March 2nd, 2026",1.2345e3\n007,16-Mar-26,-2.0',
    "compact": "sku,date,quantity\nKäse,20260302,1234.5\n007,46097,-2",
    "report": "Sales by item\nSKU:,all\n\nsku,date,quantity\nKäse,2026-03-02,1234.5\nKäse Total,,1234.5\n\n"
    "sku,date,quantity\n007,2026-03-16,-2\nGrand Total,,1232.5",
    "unlabelled subtotals": "sku,date,quantity\nKäse,2026-03-02,1234.5\nKäse,,1234.5\n\n007,2026-03-16,-2\n007,,-2\n\n",
    "wrapped header": '"Item\nCode","Posting\nDate","Stock\nQty"' + CLEAN.removeprefix("sku,date,quantity"),
    "pasted": f"```csv\n{CLEAN}```",
    "bare quote": 'sku,date,quantity,note\nKäse,2026-03-02,1234.5,12" wheel\n007,2026-03-16,-2,',
    "json": json.dumps({"rows": [dict(zip(HEADER, row, strict=True)) for row in ROWS]}, default=str),
    "parquet": parquet(pl.DataFrame(ROWS, HEADER, orient="row")),
    "xlsx": workbook(About=[["Exported by us"]], Sales=[["Title"], [], HEADER, *ROWS, ["Total", None, 1232.5]]),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(name):
    assert read(SAVED[name]) == ROWS


def test_utf_8_is_never_taken_for_another_encoding_however_odd_its_text():
    assert read(CLEAN + "\x1b[32mÖ\x1b[0m,2026-03-02,1")[:2] == ROWS


def test_skus_are_opaque_text():
    skus = ["007", "7", "NA", "null", "A/B 1", "a/b 1", "=1+1", "<b>x", "1e3", "Total"]
    rows = read("sku,date,quantity\n" + "\n".join(f"{sku},2026-03-02,1" for sku in skus))
    assert [row[0] for row in rows] == skus


def test_a_workbook_keeps_text_codes_that_follow_many_numeric_ones():
    rows = read(workbook(S=[HEADER, *([n, datetime(2026, 3, 2), 1.234] for n in range(1100)), ["A1", "2026-03-02", 1]]))  # noqa: DTZ001
    assert (rows[7], rows[-1][0]) == (("7", date(2026, 3, 2), 1.234), "A1")


@pytest.mark.parametrize(
    ("row", "option", "readings"),
    [
        ("A;03/04/2026;1", "date_order", {"dmy": (date(2026, 4, 3), 1), "mdy": (date(2026, 3, 4), 1)}),
        ("A;2026-03-02;1,234", "decimal", {"point": (date(2026, 3, 2), 1234), "comma": (date(2026, 3, 2), 1.234)}),
        ("A;2026-03-02;1.234", "decimal", {"point": (date(2026, 3, 2), 1.234), "comma": (date(2026, 3, 2), 1234)}),
    ],
)
def test_an_ambiguous_cell_names_its_row_and_the_option_that_settles_it(row, option, readings):
    data = f"sku;date;quantity\n{row}"
    problem = refusal(data, AmbiguousTable)
    assert (problem.row, problem.field) == (2, option)
    for value, expected in readings.items():
        assert f"{option}={value}" in problem.remedy
        assert read(data, **{option: value})[0][1:] == expected


def test_another_column_can_settle_the_decimal_mark():
    assert read("sku;date;quantity;price\nA;2026-03-02;1.234;2,50")[0][2:] == (1234, 2.5)


def test_several_sheets_of_sales_must_be_told_apart():
    book = workbook(North=[HEADER, ROWS[0]], South=[HEADER, ROWS[1]])
    assert refusal(book, AmbiguousTable).field == "sheet"
    assert read(book, sheet="South") == ROWS[1:]


@pytest.mark.parametrize(
    ("stamp", "day"),
    [("2026-03-01T23:30:00Z", 2), ("2026-03-01 23:30:00", 1), ("2026-03-01T17:45:00.5-05:30", 2), ("2026-03-02", 2)],
)
def test_a_timestamp_with_a_zone_counts_on_its_local_date(stamp, day):
    assert read(f"sku,date,quantity\nA,{stamp},1", "Europe/Berlin")[0][1] == date(2026, 3, day)


@pytest.mark.parametrize(
    ("row", "field"),
    [
        *((f"B,2026-03-02,{quantity}", "quantity") for quantity in ("ten", "inf", "NaN", "#DIV/0!", "1e30", "3 kg")),
        *((f"B,{day},1", "date") for day in ("2026-02-30", "soon", "", "0026-03-02", "2026-03-02 25:00")),
        (",2026-03-02,5", "sku"),
        ("B\0C,2026-03-02,5", "sku"),
        ("B,2026-03-02,1,5", None),
        ('"B,2026-03-02,1', None),
    ],
)
def test_a_bad_cell_is_refused_by_row_and_field(row, field):
    problem = refusal(f"Title\n\nsku,date,quantity\nA,2026-03-02,1\n{row}\nA,2026-03-09,1.5")
    assert (problem.row, problem.field) == (5, field)


def test_a_spreadsheets_error_is_not_taken_for_a_blank():
    assert "'#DIV/0!'" in refusal(workbook(S=[HEADER, ("A", "2026-03-02", "#DIV/0!")])).detail


def test_a_line_that_lost_its_date_is_not_taken_for_a_total():
    assert refusal("sku,date,quantity\nA,2026-03-02,1\nA,2026-03-09,2\nA,,3").row == 4


def test_a_wide_table_comes_back_long_without_its_totals():
    wide = "Product,2026-03-02,2026-03-09,2026-03-16,Total\nA,1,,,1\nB,2,3,,5\nTotal,3,3,,6"
    assert [(sku, day.day, sold) for sku, day, sold in read(wide)] == [
        *(("A", 2, 1), ("A", 9, None), ("B", 2, 2), ("B", 9, 3))
    ]
    assert read("sku,2026-03-02\nA,0", values="in_stock") == [("A", date(2026, 3, 2), False)]
    assert "2026-02-30" in refusal("sku,2026-02-23,2026-02-30\nA,1,2").detail


def test_headers_that_leave_doubt_are_refused():
    assert "map=sku:HEADER" in refusal("code,date,quantity\nA,2026-03-02,1").remedy
    assert refusal("sku,date,quantity,Quantity\nA,2026-03-02,1,2").field == "quantity"
    assert refusal("sku,date,quantity,in_stok\nA,2026-03-02,1,0").field == "in_stok"
    assert len(read("sku,date,quantity,in_stok\nA,2026-03-02,1,0", ignore=["in_stok"])[0]) == 3


def test_what_would_unpack_past_the_limits_is_refused_before_it_is_read(configure):
    configure(max_unpacked_bytes=1_000_000, max_rows=1000)
    padded = io.BytesIO()
    with zipfile.ZipFile(padded, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2_000_000)
    for data in (
        gzip.compress(b" " * 2_000_000),
        padded.getvalue(),
        workbook(S=[HEADER, *[[]] * 900, {"XFD": 1}]),
        parquet(pl.DataFrame({"sku": ["A"] * 2000})),
        CLEAN + "A,2026-03-02,1\n" * 1000,
        "sku,2026-03-02,2026-03-09\n" + "A,1,1\n" * 600,
    ):
        assert "RESTOCK_MAX_" in refusal(data, TooLarge).remedy


texts = st.text(st.characters(categories=["L", "N", "P", "S"], max_codepoint=0x24F), min_size=1, max_size=8)
tables = st.lists(
    st.tuples(
        texts.filter(lambda text: not text.startswith("'")),
        st.dates(date(1990, 1, 1), date(2060, 1, 1)),
        st.integers(-(10**9), 10**9).map(lambda thousandths: thousandths / 1000),
    ),
    min_size=1,
    max_size=5,
)


@settings(max_examples=60)
@given(
    tables,
    st.sampled_from(",;\t|"),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %B %Y", "%Y/%m/%d 13:45"]),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.booleans(),
)
def test_any_spelling_is_read_rightly_or_called_ambiguous(rows, separator, pattern, marks, grouped):
    def spell(number):
        return f"{number:{',' * grouped}}".translate(str.maketrans(",.", marks))

    text = io.StringIO()
    spelt = [(sku, f"{day:{pattern}}", spell(quantity)) for sku, day, quantity in rows]
    csv.writer(text, delimiter=separator).writerows([HEADER, *spelt])
    try:
        found = read(text.getvalue())
    except AmbiguousTable:
        order, mark = "mdy" if pattern.startswith("%m") else "dmy", "comma" if marks[1] == "," else "point"
        found = read(text.getvalue(), date_order=order, decimal=mark)
    assert found == rows


@settings(max_examples=30)
@given(tables, st.sampled_from(["csv", "xlsx"]))
def test_what_is_written_reads_back_the_same(rows, file_format):
    assert read(write_table(pl.DataFrame(rows, HEADER, orient="row"), file_format)) == rows


@settings(max_examples=200)
@given(st.sampled_from(list(SAVED)), st.integers(0, 6000), st.integers(0, 20), st.binary(max_size=6))
def test_a_damaged_file_is_read_or_refused_and_never_crashes(name, start, length, junk):
    data = SAVED[name].encode() if isinstance(SAVED[name], str) else SAVED[name]
    start %= len(data)
    try:
        assert read(data[:start] + junk + data[start + length :])
    except Problem as problem:
        assert problem.status in (413, 422)


def test_text_that_looks_like_a_formula_stays_text_in_a_spreadsheet():
    frame = pl.DataFrame({"sku": ["=1+1", "{=A1}", "@x"], "quantity": [-1.0, 2.0, 3.0]})
    assert write_table(frame, "csv").decode().split()[1::2] == ["'=1+1,-1", "'@x,3"]
    cells = openpyxl.load_workbook(io.BytesIO(write_table(frame, "xlsx"))).active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(sku, "s") for sku in frame["sku"]]


def test_a_text_too_long_for_a_cell_runs_on_and_spoils_no_other():
    frame = pl.DataFrame({"note": ["x" * 40_000, "short"], "quantity": [1, 2]})
    rows = list(openpyxl.load_workbook(io.BytesIO(write_table(frame, "xlsx"))).active.values)
    assert (rows[0], rows[1][0] + rows[1][1]) == (("note", "note (2)", "quantity"), "x" * 40_000)
    assert rows[2] == ("short", None, 2)
