"""Input past the default limits, sent to a real service whose memory is capped."""

import gzip
import http.client
import io
import resource
import zipfile

import polars as pl
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import xlwt

from app.settings import Settings
from tests.platform import shop
from tests.processes import Service

DEFAULTS = Settings()
MEMORY_TO_SPARE = 2 * 2**30
SECONDS_OF_CPU = 10


@pytest.fixture(scope="module")
def service(new_database):
    with new_database() as url, Service("--no-worker", database_url=url) as service:
        shop.ok(shop.upload(service.ready().http))
        process = psutil.Process(service.process.pid)
        process.rlimit(resource.RLIMIT_DATA, (process.memory_info().data + MEMORY_TO_SPARE,) * 2)
        yield service


@pytest.fixture(autouse=True)
def quickly_and_storing_nothing(service):
    def cpu():
        return sum(psutil.Process(service.process.pid).cpu_times()[:2])

    began = cpu()
    yield
    assert cpu() - began < SECONDS_OF_CPU
    assert shop.stored_sales(service.http) == len(shop.sales()["rows"])


def assert_refused(response, setting):
    assert response.is_client_error
    assert f"RESTOCK_MAX_{setting}" in response.json()["remedy"], response.text


def test_a_body_declared_too_large_is_refused_before_it_is_sent(service):
    connection = http.client.HTTPConnection(service.url.removeprefix("http://"), timeout=30)
    headers = {"Authorization": f"Bearer {service.key}", "Content-Length": DEFAULTS.max_body_bytes + 1}
    for path in ("/sales", "/train"):
        connection.request("POST", path, headers=headers)
        response = connection.getresponse()
        assert (response.status, b"RESTOCK_MAX_BODY_BYTES" in response.read()) == (413, True)
        connection.close()


def test_a_body_of_undeclared_size_is_refused_as_it_passes_the_limit(admin, configure):
    configure(max_body_bytes=1000)
    assert_refused(admin.post("/sales", content=iter([b"x" * 600] * 2)), "BODY_BYTES")


def test_a_small_gzip_that_unpacks_to_gigabytes_is_refused(service):
    part = gzip.compress(b"0" * 2**24)
    assert_refused(service.http.post("/sales", content=part * 256), "UNPACKED_BYTES")


def test_a_small_gzip_of_one_long_note_repeated_is_refused(service):
    part = gzip.compress(b"A,2024-04-02,1," + b"x" * 2**24 + b"\n")
    assert (
        service.http.post("/sales", content=gzip.compress(b"sku,date,quantity,note\n") + part * 100).status_code == 413
    )


@pytest.mark.parametrize("corner", ["XFD1048576", "BI1048576", "H1048576", "XFD900"])
def test_a_small_workbook_with_a_cell_in_a_far_corner_is_refused(service, corner):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["sku", "date", "quantity"])
        sheet.write(corner, 1)
    response = service.http.post("/sales", content=file.getvalue())
    assert_refused(response, "UNPACKED_BYTES")
    assert f"column {corner.rstrip('0123456789')}" in response.json()["detail"]


HEADER, NOTE = ["sku", "date", "quantity", "note"], "x" * 30_000


def sold_in(service, data):
    return shop.ok(service.http.post("/sales?dry_run=true", content=data))["sold"]


def test_a_workbook_whose_rows_share_one_long_note_is_refused(service):
    file, repeated = io.BytesIO(), io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        sheet.write_row(1, 0, ["A", "2024-04-02", 1, NOTE])
    assert sold_in(service, file.getvalue()) == 1
    rows = "".join(f'<row r="{row}"><c r="D{row}" t="s"><v>6</v></c></row>' for row in range(3, 200_000))
    with zipfile.ZipFile(file) as one, zipfile.ZipFile(repeated, "w", zipfile.ZIP_DEFLATED) as many:
        for name in one.namelist():
            many.writestr(name, one.read(name).replace(b"</sheetData>", f"{rows}</sheetData>".encode()))
    assert_refused(service.http.post("/sales", content=repeated.getvalue()), "UNPACKED_BYTES")


def test_an_old_workbook_whose_rows_share_one_long_note_is_read(service):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Sales")
    for row, cells in enumerate([HEADER + ["more"] * 3, *[["A", "2024-04-02", 1, *[NOTE] * 4]] * 20_000]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(file)
    assert sold_in(service, file.getvalue()) == 20_000


def noted_parquet(rows, note, **options):
    """Its columns repeat one value each, and carry no Arrow schema that would say so."""
    file, first = io.BytesIO(), pa.repeat(pa.scalar(0, pa.int32()), rows)
    columns = [pa.DictionaryArray.from_arrays(first, [value]) for value in ("A", "2024-04-02", 1)]
    pq.write_table(pa.table([*columns, note(first)], HEADER), file, store_schema=False, compression="zstd", **options)
    return file.getvalue()


@pytest.mark.parametrize("nested", [False, True])
def test_a_small_parquet_file_with_one_long_note_in_every_row_is_read(service, nested):
    def note(first):
        notes = pa.DictionaryArray.from_arrays(first, [NOTE])
        return pa.StructArray.from_arrays([notes], ["text"]) if nested else notes

    assert sold_in(service, noted_parquet(10**6, note)) == 10**6


def test_a_small_parquet_file_that_spells_out_a_long_note_in_every_row_is_refused(service):
    def note(first):
        return pa.chunked_array([pa.array([NOTE] * 1000)] * (len(first) // 1000))

    data = noted_parquet(20_000, note, use_dictionary=False, column_encoding={"note": "DELTA_BYTE_ARRAY"})
    assert service.http.post("/sales", content=data).status_code == 413


@pytest.mark.parametrize("count", [3_000_000, 30_000_000])
@pytest.mark.parametrize(("path", "name"), [("/orders", "items"), ("/forecast", "items"), ("/sales", "rows")])
def test_millions_of_empty_entries_are_refused(service, path, name, count):
    body = f'{{"{name}": [{"{}," * count}{{}}]}}'
    assert service.http.post(path, content=body).status_code in (413, 422)


def test_millions_of_empty_open_orders_are_refused(service):
    body = '{"items": [{"sku": "A", "on_hand": 1, "open_orders": [' + "{}," * 3_000_000 + "{}]}]}"
    assert service.http.post("/orders", content=body).json()["field"] == "items[0].open_orders[0].quantity"


def test_too_many_rows_are_refused(service):
    lines = gzip.compress(b"sku,date,quantity\n") + gzip.compress(b"a,,\n" * 10**6) * (DEFAULTS.max_rows // 10**6 + 1)
    assert_refused(service.http.post("/sales", content=lines), "ROWS")


def test_too_many_series_are_refused(service):
    table = pl.select(sku=pl.int_range(DEFAULTS.max_series), date=pl.lit("2024-04-08"), quantity=1)
    assert_refused(service.http.post("/sales?grain=period", content=table.write_csv()), "SERIES")


def test_too_long_a_span_of_dates_is_refused(service):
    assert_refused(shop.upload(service.http, shop.sales(range(-2000, 0), location="old")), "SPAN_DAYS")


@pytest.mark.parametrize("path", ["/train", "/forecast"])
def test_too_long_a_horizon_is_refused(trained, path):
    response = trained.post(path, json={"horizon": 10**9})
    assert (response.status_code, response.json()["field"]) == (422, "horizon")


def test_a_full_queue_refuses_another_job_until_there_is_room(service):
    queued = [shop.train(service.http) for _ in range(DEFAULTS.max_queued_jobs)]
    refused = service.http.post("/train")
    assert (refused.status_code, "Retry-After" in refused.headers) == (429, True)
    service.http.post(f"/jobs/{queued[0]['id']}/cancel")
    assert service.http.post("/train").status_code == 202
