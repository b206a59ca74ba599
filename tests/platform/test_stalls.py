"""Real processes that are stopped with SIGSTOP, or are short of memory."""

import os
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import polars as pl
import psutil
import pytest

from app.store import database
from tests.platform import shop
from tests.platform.interleaving import holding
from tests.platform.test_faults import job_process
from tests.processes import Process, Service, postgres_in, reachable_folder, until

SECONDS = 20


@contextmanager
def stopped(parent):
    parent.suspend()
    family = [*parent.children(recursive=True), parent]
    try:
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def test_a_stopped_postgres_gives_503_within_seconds_to_new_calls_and_to_those_in_flight():
    with (
        reachable_folder() as folder,
        Service("--no-worker", "--data-dir", folder) as api,
        ThreadPoolExecutor(3) as pool,
    ):
        http, url = api.ready().http, f"host={folder / 'postgres'} user=restock dbname=postgres"
        with holding(url, "sales_blocks") as wait_for:
            calls = [pool.submit(shop.upload, http)]
            wait_for(1)
            with stopped(postgres_in(folder)):
                calls += [pool.submit(http.get, "/health"), pool.submit(shop.order, http)]
                replies = [call.result(SECONDS) for call in calls]
        assert {(reply.status_code, "Retry-After" in reply.headers) for reply in replies} == {(503, True)}
        until(lambda: http.get("/health").is_success)
        assert shop.stored_sales(http) == 0
        shop.ok(shop.upload(http))


def test_when_one_api_process_stops_in_an_upload_the_other_carries_on(trained, database_url, monkeypatch):
    north, south = shop.sales(location="north"), shop.sales(location="south")
    with Service("--no-worker", database_url=database_url) as other, ThreadPoolExecutor(1) as pool:
        with holding(database_url, "sales_blocks") as wait_for:
            cut_off = pool.submit(shop.upload, other.ready().http, north)
            wait_for(1)
            (frozen := psutil.Process(other.process.pid)).suspend()
        with stopped(frozen):
            began = time.monotonic()
            assert shop.ok(shop.order(trained))["id"] == 1
            assert trained.get("/health").is_success
            refused = shop.upload(trained, south)
            assert (refused.status_code, "Retry-After" in refused.headers) == (503, True)
            assert time.monotonic() - began < SECONDS

            monkeypatch.setattr(database, "SECONDS_TO_DIE", database.SECONDS_TO_STALL)
            shop.ok(shop.upload(trained, south))
        assert cut_off.result().status_code == 503
    assert [shop.stored_sales(trained, location=each) for each in ("north", "south")] == [0, len(south["rows"])]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="There is no core to spare")
def test_a_job_keeps_off_one_core_for_as_long_as_order_calls_come(trained, database_url):
    cores, stock = len(os.sched_getaffinity(0)), iter(range(10_000))
    shop.train(trained)
    with Process("worker", database_url=database_url) as worker, holding(database_url, "artifacts") as wait_for:
        wait_for(1)
        job = job_process(worker)
        until(lambda: shop.ok(shop.order(trained, next(stock))) and len(job.cpu_affinity()) == cores - 1, SECONDS)
        until(lambda: len(job.cpu_affinity()) == cores, SECONDS)


def test_one_very_old_series_cannot_make_a_young_catalogue_too_large_to_order_for(trained, database_url):
    def young(count):
        skus = pl.select(sku="N" + pl.int_range(count).cast(pl.String))
        table = skus.with_columns(location=pl.lit("young"), date=pl.lit("2024-04-08"), quantity=1)
        return api.http.post("/sales", content=table.write_csv(), params={"grain": "period"})

    with Service("--no-worker", database_url=database_url) as api:
        resource.prlimit(api.ready().process.pid, resource.RLIMIT_AS, (6 * 2**30, 6 * 2**30))
        shop.ok(shop.upload(api.http, shop.sales(weeks=range(-29 * 52, 0), location="old", skus=["A"])))
        refused = young(330_000)
        assert (refused.status_code, "oldest sales" in refused.json()["remedy"]) == (413, True)
        assert shop.ok(api.http.get("/status"))["series"] == len(shop.SKUS) + 1
        shop.ok(shop.order(api.http))

        shop.ok(young(1000))
        shop.ok(shop.order(api.http))
        shop.ok(api.http.delete("/sales", params={"location": "old", "through": "2022-01-02"}))
        assert shop.ok(young(330_000))["new_series"] == 329_000
