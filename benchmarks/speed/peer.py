"""What mlforecast is given, and how it is timed. It runs as a process of its own, so that its memory is its own."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

from app.core.arrays import Floats
from app.core.generated import Chain
from app.core.generated.days import public_holidays
from benchmarks.figures import Bytes, Seconds
from benchmarks.memory import MemoryWatch
from benchmarks.service import CORES


def run(chain: Chain, trained: int, series: int, folder: Path) -> tuple[Seconds, Bytes, Floats]:
    """Its time, its peak memory and its forecast, for the first `series` that had sales in the `trained` periods."""
    table, cutoff = _table(chain, series), chain.panel.calendar.first_day(chain.panel.first + trained)
    history = table.filter(pl.col("ds") < cutoff)
    plans = table.filter(pl.col("ds") >= cutoff).join(history, on="unique_id", how="semi")
    history.write_parquet(folder / "history.parquet")
    plans.drop("y", "category", "location", strict=False).write_parquet(folder / "plans.parquet")
    del table, history, plans
    command = [sys.executable, "-m", "benchmarks.speed.peer_model", str(folder), chain.panel.calendar.period]
    all_cores = os.environ | {"OMP_NUM_THREADS": str(CORES)}
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, env=all_cores) as process,
        MemoryWatch(process.pid) as memory,
    ):
        printed = process.communicate()[0]
    if process.returncode:
        sys.exit(f"mlforecast ended with code {process.returncode}. If memory ran out, lower --peer-series.")
    means = pl.read_parquet(folder / "peer.parquet").sort("unique_id", "ds")["mean"].to_numpy()
    return Seconds(printed), Bytes(memory.together), means.reshape(-1, chain.panel.periods - trained)


def _table(chain: Chain, series: int) -> pl.DataFrame:
    """The history, plans and categories that Restock has, as numbers. By the day, also the stores and special days."""
    panel = chain.panel.take(slice(series))
    assert panel.price is not None and panel.promo is not None
    days, span = panel.calendar.start(np.arange(panel.first, panel.cutoff)), np.s_[:, : panel.periods]
    by_series, by_period = {"unique_id": np.arange(series), "category": panel.groups["category"]}, {}
    if chain.events is not None:
        days_off, events = public_holidays(days), chain.events.select("date", "end").to_numpy()
        by_series["location"] = panel.groups["location"]
        by_period = {"holiday": np.isin(days, days_off), "eve": np.isin(days + 1, days_off)}
        by_period["event"] = np.isin(days, events.astype("datetime64[D]"))
    columns: dict[str, np.ndarray] = {
        name: values.astype(np.int32).repeat(len(days)) for name, values in by_series.items()
    }
    columns |= {name: np.tile(values.astype(np.int8), series) for name, values in by_period.items()}
    columns |= {"price": panel.price[span].ravel(), "promo": panel.promo[span].ravel(), "y": panel.sales.ravel()}
    return pl.DataFrame(columns | {"ds": np.tile(days, series)}).drop_nans("y")
