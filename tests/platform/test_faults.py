"""kill -9 on real processes, each stopped at a chosen write. scripts/kill_test.py tries random moments."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

import httpx
import psutil
import psycopg
import pytest
import sqlalchemy as sa

from app.store.tables.models import artifacts
from tests.platform import shop
from tests.platform.interleaving import holding
from tests.processes import Process, Service, postgres_in, reachable_folder, still_running, until


def test_an_api_killed_in_an_upload_or_in_orders_leaves_no_trace_and_a_retry_lands_once(trained, database_url):
    def kill_during(call, table):
        with ThreadPoolExecutor() as pool, holding(database_url, table) as wait_for:
            reply = pool.submit(call)
            wait_for()
            api.kill()
        with pytest.raises(httpx.TransportError):
            reply.result()
        api.start()
        api.ready()

    with Service("--no-worker", database_url=database_url) as api:
        http, south = api.ready().http, shop.sales(location="south")

        kill_during(lambda: shop.upload(http, south), "data_versions")
        assert shop.stored_sales(http, location="south") == 0
        shop.ok(shop.upload(http, south))

        kill_during(lambda: shop.order(http, key="week 16"), "idempotency_keys")
        assert shop.count(http, "/orders") == 0
        assert shop.ok(shop.order(http, key="week 16")) == shop.ok(shop.order(http, key="week 16"))
        assert shop.count(http, "/orders") == 1
        assert shop.stored_sales(http, location="south") == len(south["rows"])


def job_process(worker):
    """The worker's grandchild: its child is the fork server."""
    [process] = [each for each in still_running(worker.descendants()) if each.ppid() != worker.process.pid]
    return process


def test_a_job_outlives_its_process_and_its_worker_and_the_champion_serves_meanwhile(trained, database_url):
    def state():
        found = shop.ok(trained.get(f"/jobs/{job['id']}"))
        return found["status"], found["attempts"]

    job = shop.train(trained)
    with Process("worker", database_url=database_url, worker_timeout_seconds=3) as worker:
        with holding(database_url, "artifacts") as wait_for:
            wait_for(1)
            job_process(worker).kill()
            until(lambda: state() != ("running", 1))
            until(lambda: state()[0] != "queued")  # The hourly retention may go first, and wait for a lock as well.
            wait_for(2)  # The dead process's connection is still blocked too.
            assert state() == ("running", 2)

            orphans = worker.descendants()
            worker.kill()
            until(lambda: not still_running(orphans), 20)
            assert shop.ok(shop.order(trained))["model"] == 1
        worker.start()
        until(lambda: state() == ("succeeded", 3))
        assert shop.count(trained, "/models") == 2

        with holding(database_url, "artifacts") as wait_for:
            job = shop.train(trained)
            wait_for()
            running = job_process(worker)
            trained.post(f"/jobs/{job['id']}/cancel")
            until(lambda: not still_running([running]), 20)

            job = shop.train(trained)
            wait_for(2)
            assert worker.stop() == 0
        assert state() == ("queued", 0)  # Being told to stop costs a job no attempt.
    assert shop.count(trained, "/models") == 2


def test_a_worker_that_wakes_late_does_not_double_the_model(trained, database_url):
    job = shop.train(trained)
    settings = {"database_url": database_url, "worker_timeout_seconds": 3}
    with Process("worker", **settings) as sleeper, ExitStack() as stack:
        with holding(database_url, "artifacts") as wait_for:
            wait_for()
            sleeper.process.send_signal(signal.SIGSTOP)
            stack.callback(sleeper.process.send_signal, signal.SIGCONT)
            stack.enter_context(Process("worker", **settings))
            until(lambda: shop.ok(trained.get(f"/jobs/{job['id']}"))["attempts"] == 2)
        sleeper.process.send_signal(signal.SIGCONT)
        until(lambda: "Dropped the work" in sleeper.log())
        until(lambda: shop.ok(trained.get(f"/jobs/{job['id']}"))["status"] == "succeeded")
    assert shop.count(trained, "/models") == 2


def test_killing_postgres_under_load_loses_nothing_acknowledged_and_the_service_recovers_by_itself():
    replies = {}

    def upload_until_back(http):
        for location in map(str, count(100)):
            replies[location] = reply = shop.upload(http, shop.sales(location=location))
            if reply.is_success and any(each.is_error for each in replies.values()):
                return

    with reachable_folder() as folder, Service("--data-dir", folder) as service, ThreadPoolExecutor(1) as pool:
        http = service.ready().http
        load = pool.submit(upload_until_back, http)
        until(lambda: len(replies) >= 3 and http.get("/status").json()["workers"])
        postgres_in(folder).kill()
        load.result(90)

        refused = [reply for reply in replies.values() if reply.is_error]
        assert {(reply.status_code, "Retry-After" in reply.headers) for reply in refused} == {(503, True)}
        whole = len(shop.sales()["rows"])
        for location, reply in replies.items():
            assert shop.stored_sales(http, location=location) in ([whole] if reply.is_success else [0, whole])
        with psycopg.connect(
            host=str(folder / "postgres"), user="restock", dbname="postgres", autocommit=True
        ) as server:
            until(lambda: server.execute("SELECT FROM pg_stat_activity WHERE query LIKE 'LISTEN%'").rowcount, 30)
        assert service.finish(shop.train(http))["status"] == "succeeded"

        # A killed service leaves no worker behind, and its next start takes over the Postgres that it left.
        workers, postgres = service.descendants(), postgres_in(folder)
        service.kill()
        service.start()
        assert shop.ok(service.ready().http.get("/status"))["champion"] == 1
        until(lambda: not still_running(workers), 20)
        assert service.stop() == 0
        assert not psutil.wait_procs([postgres], 10)[1]


def test_a_damaged_artifact_is_named_and_never_served(trained, run_jobs, db):
    shop.train(trained, promote="never")
    run_jobs()
    db.execute(sa.update(artifacts).filter_by(model_id=2, part="policy").values(content=b"rot"))
    db.commit()
    assert "Model 2 cannot be used: its policy artifact" in trained.post("/models/2/promote").json()["detail"]
    assert shop.ok(shop.order(trained))["model"] == 1
