"""The runner on a real Dask cluster: a scheduler, and workers in processes of their own, all on loopback."""

import os
import signal
import time
from functools import partial

import numpy as np
import pytest
from distributed import LocalCluster

from app.core.chunks import SERIES_PER_CHUNK
from app.core.generated import generate
from app.core.model import Recipe
from app.core.training.trainer import Trainer
from app.services import compute
from tests.core.cases import weekly_terms
from tests.processes import free_port, until

HERE = os.getpid()


def local_cluster(workers, **options):
    return LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0", **options
    )


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2, processes=True) as cluster:
        yield cluster


@pytest.fixture
def on_cluster(cluster, configure):
    """`on_cluster(work)` gives its result, having checked that the cluster ran some of it."""

    def run(work):
        before = cluster.scheduler.n_tasks
        configure(dask_scheduler=cluster.scheduler_address)
        result = work()
        configure(dask_scheduler=None)
        assert cluster.scheduler.n_tasks > before + 1
        return result

    return run


def process_of(_piece):
    time.sleep(0.02)
    return os.getpid()


def square_or_die_once(marker, number):
    if number == 5 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return number**2, os.getpid()


def test_pieces_are_shared_among_the_workers(on_cluster):
    processes = on_cluster(lambda: set(compute.runner()(process_of, range(12))))
    assert len(processes) == 2
    assert HERE not in processes


def test_a_piece_that_fails_raises_its_own_error(on_cluster):
    with pytest.raises(ValueError, match="'x'"):
        on_cluster(lambda: list(compute.runner()(int, ["1", "x", "3"])))


def test_a_killed_worker_costs_only_time(cluster, on_cluster, tmp_path):
    work = partial(square_or_die_once, tmp_path / "died")
    squares, processes = zip(*on_cluster(lambda: list(compute.runner()(work, range(12)))), strict=True)
    assert (tmp_path / "died").exists()
    assert squares == tuple(number**2 for number in range(12))
    assert HERE not in processes
    cluster.wait_for_workers(2)


def test_an_ensemble_and_its_bulk_forecast_are_the_same_as_on_one_machine(on_cluster):
    history, catalogue = generate(40, 60).panel, generate(SERIES_PER_CHUNK + 100, 20).panel

    def train():
        return Trainer(history, weekly_terms(40), 4, run=compute.runner()).model(Recipe("ensemble", "newsvendor"))

    model = train()
    assert len(model.forecaster.members) > 1
    assert on_cluster(train).save() == model.save()
    forecast = partial(model.forecast, catalogue, 4, compute.runner())
    here, there = forecast(), on_cluster(forecast)
    np.testing.assert_array_equal(there.mean, here.mean)
    np.testing.assert_array_equal(there.variance, here.variance)


def test_a_backtest_is_the_same_as_on_one_machine(on_cluster, admin, run_jobs):
    admin.post("/sales", content=generate(10, 60).sales().write_csv()).raise_for_status()

    def backtest():
        request = {"forecasters": ["moving_average"], "policies": ["newsvendor"], "windows": 2}
        job = admin.post("/backtests", json=request).json()
        run_jobs()
        report = admin.get(f"/backtests/{job['id']}").json()
        return report["accuracy"], report["costs"]

    assert on_cluster(backtest) == backtest()


def test_with_no_scheduler_this_machine_does_the_work(configure, monkeypatch, caplog):
    monkeypatch.setattr(compute, "_SECONDS_TO_CONNECT", 0.2)
    configure(dask_scheduler=f"tcp://127.0.0.1:{free_port()}")
    assert set(compute.runner()(process_of, range(3))) == {HERE}
    assert "does not answer" in caplog.text


def test_with_no_workers_this_machine_does_the_work(configure, caplog):
    with local_cluster(0) as empty:
        configure(dask_scheduler=empty.scheduler_address)
        assert set(compute.runner()(process_of, range(3))) == {HERE}
    assert "no workers" in caplog.text


@pytest.mark.parametrize("lose", [lambda cluster: cluster.scale(0), LocalCluster.close], ids=["workers", "scheduler"])
def test_a_cluster_that_is_lost_halfway_costs_only_time(configure, monkeypatch, caplog, lose):
    monkeypatch.setattr(compute, "_SECONDS_TO_CONNECT", 1)
    with local_cluster(1, processes=False, protocol="tcp") as doomed:
        configure(dask_scheduler=doomed.scheduler_address)
        results = compute.runner()(abs, range(-8, 0))
        assert next(results) == 8
        lose(doomed)
        until(lambda: not doomed.workers)
        assert list(results) == [7, 6, 5, 4, 3, 2, 1]
    assert "went away" in caplog.text
