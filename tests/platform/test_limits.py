"""Input past the default limits, sent to a real service whose memory is capped."""

import gzip
import http.client
import io
import resource

import polars as pl
import psutil
import pytest
import xlsxwriter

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


def test_a_small_workbook_with_a_cell_in_its_far_corner_is_refused(service):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["sku", "date", "quantity"])
        sheet.write("XFD1048576", 1)
    assert_refused(service.http.post("/sales", content=file.getvalue()), "UNPACKED_BYTES")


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
