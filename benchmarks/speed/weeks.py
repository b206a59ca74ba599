"""An ERP's weeks: uploads, training and orders, and then load, commands, pages and late suppliers."""

import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import takewhile
from statistics import median
from typing import Any

import numpy as np
import orjson
import polars as pl

from app.core.generated import generate
from benchmarks.figures import Bytes, Rows, Seconds, timed
from benchmarks.service import CSV, Subject
from benchmarks.speed import load
from benchmarks.speed.options import Options
from benchmarks.speed.trial import Trial
from tests.processes import RESTOCK, reachable_folder, until

WEEKS = 156
HELD_OUT = 3  # the weeks that an order with the default lead time depends on
LARGEST_WITH_EXTRAS = 100_000
TARGETS = {
    "`restock --help`": "under 0.4 s",
    "`restock serve` until healthy, new folder": "under 5 s",
    "First upload": "under 60 s",
    "Train and forecast": "half of mlforecast's",
    "Memory to train and forecast": "half of mlforecast's",
    "Held-out error": "no more than mlforecast's",
    "One more week": "under 5 s",
    "/orders for all, straight after it": "under 8 s",
    "From first upload to orders": "12 times this for 1,000,000",
    "/orders for all, other stock": "under 8 s",
    "/orders for all, after a week, with late suppliers": "under 12 s",
    "/orders for 599 lines": "under 100 ms",
    "/forecast for one item, p99": "under 50 ms",
    "/orders for one item, p99": "under 50 ms",
    "/forecast for one item, p99, while training": "under 200 ms",
    "/orders for one item, p99, while training": "under 100 ms",
    "/orders for one item, p99, during an upload": "under 200 ms",
    "Page: *": "under 1 s",
    "Peak memory of any process": "under 4 GB at 1,000,000",
}
_SMALL_RUN = 599
_LOAD_SECONDS, _LONGEST_UPLOAD = 10, 300


def measure(series: int, options: Options) -> Rows:
    """The peer runs once the service has stopped, so that each has the machine to itself."""
    extras = options.rows if series <= LARGEST_WITH_EXTRAS else []
    helps = [timed(subprocess.run, [*RESTOCK, "--help"], check=True, capture_output=True)[0] for _ in range(5)]
    yield "`restock --help`", Seconds(median(helps))
    with reachable_folder() as folder:
        trial = Trial(Subject(folder), generate(series, WEEKS + HELD_OUT, seed=options.seed), WEEKS, options.recipe)
        with trial.service as service:
            yield "`restock serve` until healthy, new folder", timed(service.ready)[0]
            with service.watch_memory() as memory:
                steps = [step for name, step in EXTRAS.items() if name in extras]
                for step in (Trial.upload, Trial.train_and_forecast, Trial.order, _other_calls, *steps):
                    yield from step(trial)
            yield "Peak memory of any process", Bytes(memory.largest)
        if "peer" in extras:
            yield from trial.peer(folder, min(series, options.peer_series or series))


def _other_calls(trial: Trial) -> Rows:
    yield "/forecast for all, 13 weeks", trial.seconds("/forecast", b"{}")
    calls = [trial.request(_SMALL_RUN) for _ in range(11)]
    yield "/orders for 599 lines", Seconds(median(trial.seconds("/orders", call) for call in calls))


def _under_load(trial: Trial) -> Rows:
    def jobs(status: str) -> list[dict[str, Any]]:
        return list(trial.service.call("GET", "/jobs", params={"status": status}).json()["items"])

    yield from _one_item_at_a_time(trial, "")
    for _ in range(3):  # so that training outlasts the load, however small the catalogue
        trial.service.call("POST", "/train", json={"promote": "never"})
    until(lambda: jobs("running"))
    yield from _one_item_at_a_time(trial, ", while training")
    assert jobs("running") or jobs("queued"), "Training ended before the load did"
    for job in [*jobs("queued"), *jobs("running")]:
        trial.service.http.post(f"/jobs/{job['id']}/cancel")
    until(lambda: not jobs("running"))
    yield "/orders for one item, p99, during an upload", _during_an_upload(trial)


def _commands(trial: Trial) -> Rows:
    service = trial.service
    week, stock, saved = (service.folder / name for name in ("week.csv", "stock.csv", "saved.csv"))
    trial.next_sales().write_csv(week)
    pipeline = pl.col("in_transit").arr.to_struct([f"in_transit_{k}" for k in range(3)])
    trial.stock().with_columns(pipeline).unnest("in_transit").write_csv(stock)
    commands: dict[str, list[object]] = {
        "`restock import`, one more week": ["import", "sales", week, "--grain", "period"],
        "`restock orders`, straight after it": ["orders", stock, "--order-date", trial.today, "-o", saved],
        "`restock forecast`, all to CSV": ["forecast", "-o", saved],
    }
    for name, arguments in commands.items():
        yield name, timed(service.run_command, *arguments)[0]


def _pages(trial: Trial) -> Rows:
    """Each page's first visit after a week's upload and orders, which finds the least in the caches."""
    series = trial.chain.items.select("location", "sku").row(len(trial.chain.items) // 2, named=True)
    trial.seconds("/sales?grain=period", trial.next_sales().write_csv(), CSV)
    trial.seconds("/orders", trial.request())
    visits: dict[str, tuple[str, dict[str, Any]]] = {
        "orders": ("/app/orders", {}),
        "orders, searched": ("/app/orders", {"view": "all", "search": series["sku"]}),
        "list of series": ("/app/series", {}),
        "a series with its chart": ("/app/series/view", series | {"wait": True}),
        "models": ("/app/models", {}),
        "data check": ("/app/data-check", {}),
        "data check's findings": ("/app/data-check", {"wait": True}),
        "monitoring's scores": ("/app/monitoring", {"wait": True}),
    }
    for name, (path, query) in visits.items():
        yield f"Page: {name}", timed(trial.service.call, "GET", path, params=query)[0]


def _late_suppliers(trial: Trial) -> Rows:
    """Five receipts for each SKU, up to two weeks late, make every lead time uncertain."""
    rng, items = np.random.default_rng(0), trial.chain.items.unique("sku", maintain_order=True)
    orders = items.join(pl.DataFrame({"weeks_ago": range(20, 45, 5)}), how="cross")
    placed = pl.lit(trial.today) - pl.duration(weeks="weeks_ago")
    took = pl.duration(days=pl.col("lead_time_days") + rng.integers(15, size=len(orders)))
    receipts = orders.select("sku", "supplier", order_date=placed, received_date=placed + took, quantity=1)
    trial.service.upload("/receipts", receipts.write_csv())
    week = trial.chain.sales(trial.periods - 1, trial.periods).with_columns(pl.col("quantity") + 1)
    trial.service.upload("/sales", week.write_csv(), grain="period", mode="correct")
    yield "/orders for all, after a week, with late suppliers", trial.seconds("/orders", trial.request())


def _backtest(trial: Trial) -> Rows:
    yield "Backtest", timed(trial.service.run_job, "/backtests", {})[0]


EXTRAS: dict[str, Callable[[Trial], Rows]] = {
    "load": _under_load,
    "commands": _commands,
    "pages": _pages,
    "late": _late_suppliers,
    "backtest": _backtest,
}


def _one_item_at_a_time(trial: Trial, when: str) -> Rows:
    items = _items(trial, _LOAD_SECONDS * load.PER_SECOND)
    bodies: dict[str, list[dict[str, Any]]] = {
        "/forecast": [{"items": [{"location": item["location"], "sku": item["sku"]}]} for item in items],
        "/orders": [{"order_date": trial.today, "items": [item]} for item in items],
    }
    for path, each in bodies.items():
        send, encoded = partial(trial.seconds, path), list(map(orjson.dumps, each))
        send(encoded.pop())
        yield f"{path} for one item, p99{when}", load.p99(send, encoded)


def _during_an_upload(trial: Trial) -> Seconds | str:
    """Of all the history again, as a correction that changes every series. The load lasts as long as it does."""
    file, day = trial.service.folder / "sales.csv", trial.today
    trial.known.sales().with_columns(pl.col("quantity") + 1).write_csv(file)
    items = _items(trial, _LONGEST_UPLOAD * load.PER_SECOND)
    with file.open("rb") as content, ThreadPoolExecutor(1) as uploader:
        upload = uploader.submit(trial.service.upload, "/sales", content, grain="period", mode="replace")
        bodies = (orjson.dumps({"order_date": day, "items": [item]}) for item in items)
        seconds = load.p99(partial(trial.seconds, "/orders"), takewhile(lambda _: not upload.done(), bodies))
    upload.result()
    return seconds


def _items(trial: Trial, count: int) -> list[dict[str, Any]]:
    items = trial.stock().sample(count, with_replacement=True, seed=0).to_dicts()
    for number, item in enumerate(items):
        item["on_hand"] += number  # or a repeat would be answered from its stored run
    return items
