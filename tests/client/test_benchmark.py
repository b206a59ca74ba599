"""The benchmark's instruments. The benchmark itself is too slow for a test."""

import subprocess
import sys
import threading
import time

import polars as pl

from app.core.generated import generate
from benchmarks.figures import Bytes, Seconds, markdown
from benchmarks.memory import MemoryWatch
from benchmarks.speed import load, trial


def test_a_queue_counts_against_the_service():
    one_at_a_time = threading.Lock()

    def serve(_body):
        with one_at_a_time:
            time.sleep(2 / load.PER_SECOND)

    assert load.p99(serve, range(20)) > 19 / load.PER_SECOND


def test_memory_adds_up_over_processes_and_the_largest_is_told_apart():
    hold = [sys.executable, "-c", "import time; held = b'x' * 100_000_000; time.sleep(2)"]
    with (
        subprocess.Popen(hold) as first,
        subprocess.Popen(hold) as second,
        MemoryWatch(first.pid, second.pid) as memory,
    ):
        first.wait()
    assert 100e6 < memory.largest < 150e6
    assert 200e6 < memory.together < 260e6


def test_a_large_catalogue_is_sent_whole_in_files_that_share_no_location(monkeypatch):
    monkeypatch.setattr(trial, "_ROWS_PER_FILE", {"week": 800})
    chain = generate(1000, 2)
    parts = [part.sales() for part in trial.by_locations(chain)]
    assert len(parts) == 3
    assert pl.concat(parts).equals(chain.sales())
    assert sum(part["location"].n_unique() for part in parts) == chain.items["location"].n_unique()


def test_the_table_puts_a_peer_under_our_row_and_leaves_unmeasured_cells_empty():
    figures = {1000: {"Job": Seconds(0.25), "Other": Bytes(2e9), "Job: peer": Seconds(12)}, 5000: {"Job": Seconds(1)}}
    assert markdown(figures, {}).splitlines()[2:] == [
        "| Job | 250 ms | 1.0 s |  |",
        "| Job: peer | 12.0 s |  |  |",
        "| Other | 2.00 GB |  |  |",
    ]
