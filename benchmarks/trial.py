"""One catalogue in one new service, taken through an ERP's weeks. Each method yields (row, figure) pairs."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import takewhile
from statistics import median

import numpy as np
import orjson
import polars as pl

from app.core.generated import Chain, generate
from benchmarks import load
from benchmarks.figures import Bytes, Seconds, timed
from benchmarks.memory import MemoryWatch
from tests.processes import RESTOCK, until

WEEKS = 156
HELD_OUT = 3  # the weeks that an order with the default lead time depends on
_SERIES_PER_FILE = 100_000  # a file of more would pass the default limit on a body
_SMALL_RUN = 599
_LOAD_SECONDS, _LONGEST_UPLOAD = 10, 300
_JSON, _CSV = {"Content-Type": "application/json"}, {"Content-Type": "text/csv"}


class Trial:
    def __init__(self, service, folder, series, seed):
        self.service, self.folder, self.chain = service, folder, generate(series, WEEKS + HELD_OUT, seed=seed)
        self.weeks, self.stocks, self.spent = WEEKS, 0, 0.0

    def watch_memory(self):
        """Of the service and its Postgres, which is not among its descendants."""
        postgres = (self.folder / "data" / "postgres" / "postmaster.pid").read_text().split()[0]
        return MemoryWatch(self.service.process.pid, int(postgres))

    def upload(self):
        known = replace(self.chain, panel=self.chain.panel.cut(WEEKS))
        seconds = 0.0
        for part in _by_locations(known):
            file = self.folder / "sales.csv"
            part.sales().write_csv(file)
            with file.open("rb") as content:
                seconds += self._seconds("/sales", content, _CSV)
            file.unlink()
        yield "First upload", Seconds(seconds)
        yield "Upload of items", self._seconds("/items", known.items.write_csv(), _CSV)
        self._seconds("/promotions", known.promotions().write_csv(), _CSV)

    def train_and_forecast(self):
        with self.watch_memory() as memory:
            training, _ = timed(self._finish, "/train", {})
            body = orjson.dumps({"horizon": HELD_OUT, "quantiles": [0.5]})
            forecasting, reply = timed(self._post, "/forecast", body, _JSON | {"Accept": "text/csv"})
        self.spent += training + forecasting
        yield "Train", training
        yield "Train and forecast", Seconds(training + forecasting)
        yield "Memory to train and forecast", Bytes(memory.together)
        lines = pl.read_csv(reply.content, columns=["location", "sku", "period", "mean"])
        yield "Held-out error", self._errors(lines.sort("location", "sku", "period")["mean"])

    def peer(self):
        """The same history, plans and categories, already in memory as numbers."""
        numbered = self.chain.items.select("location", "sku", category=pl.col("category").rank("dense"))
        table = self.chain.sales().join(numbered.with_row_index("unique_id"), on=["location", "sku"])
        numbers = pl.col("price", "promo").cast(pl.Float32), pl.col("quantity").cast(pl.Float32).alias("y")
        table = table.select("unique_id", pl.col("date").alias("ds"), "category", *numbers)
        history = table.filter(pl.col("ds") < self._monday(WEEKS))
        plans = table.filter(pl.col("ds") >= self._monday(WEEKS)).join(history, on="unique_id", how="semi")
        history.write_parquet(self.folder / "history.parquet")
        plans.drop("y", "category").write_parquet(self.folder / "plans.parquet")
        del table, history, plans
        command = [sys.executable, "-m", "benchmarks.peer", self.folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process, MemoryWatch(process.pid) as memory:
            seconds = float(process.communicate()[0])
        yield "Train and forecast: mlforecast", Seconds(seconds)
        yield "Memory to train and forecast: mlforecast", Bytes(memory.together)
        forecast = pl.read_parquet(self.folder / "peer.parquet").sort("unique_id", "ds")
        yield "Held-out error: mlforecast", self._errors(forecast["mean"])

    def order(self):
        week, first, second = self._next_week().write_csv(), self._request(), self._request()
        yield "One more week", self._seconds("/sales?grain=period", week, _CSV)
        yield "/orders for all, straight after it", self._seconds("/orders", first, _JSON)
        yield "From first upload to orders", Seconds(self.spent)
        yield "/orders for all, other stock", self._seconds("/orders", second, _JSON)
        yield "/forecast for all, 13 weeks", self._seconds("/forecast", b"{}", _JSON)
        calls = [self._request(_SMALL_RUN) for _ in range(11)]
        yield "/orders for 599 lines", Seconds(median(self._seconds("/orders", call, _JSON) for call in calls))

    def under_load(self):
        yield from self._one_item_at_a_time("")
        for _ in range(3):  # so that training outlasts the load, however small the catalogue
            self._post("/train", orjson.dumps({"promote": "never"}), _JSON)
        until(lambda: self._jobs("running"))
        yield from self._one_item_at_a_time(", while training")
        assert self._jobs("running") or self._jobs("queued"), "Training ended before the load did"
        for job in [*self._jobs("queued"), *self._jobs("running")]:
            self.service.http.post(f"/jobs/{job['id']}/cancel")
        until(lambda: not self._jobs("running"))
        yield "/orders for one item, p99, during an upload", self._during_an_upload()

    def commands(self):
        week, stock, saved = (self.folder / name for name in ("week.csv", "stock.csv", "saved.csv"))
        self._next_week().write_csv(week)
        pipeline = pl.col("in_transit").arr.to_struct([f"in_transit_{k}" for k in range(3)])
        self._stock().with_columns(pipeline).unnest("in_transit").write_csv(stock)
        day = self._monday(self.weeks)
        yield "`restock import`, one more week", self._command("import", "sales", week, "--grain", "period")
        yield "`restock orders`, straight after it", self._command("orders", stock, "--order-date", day, "-o", saved)
        yield "`restock forecast`, all to CSV", self._command("forecast", "-o", saved)

    def late_suppliers(self):
        """Five receipts for each SKU, up to two weeks late, make every lead time uncertain."""
        rng, items = np.random.default_rng(0), self.chain.items.unique("sku", maintain_order=True)
        orders = items.join(pl.DataFrame({"weeks_ago": range(20, 45, 5)}), how="cross")
        placed = pl.lit(self._monday(self.weeks)) - pl.duration(weeks="weeks_ago")
        took = pl.duration(days=pl.col("lead_time_days") + rng.integers(15, size=len(orders)))
        receipts = orders.select("sku", "supplier", order_date=placed, received_date=placed + took, quantity=1)
        self._post("/receipts", receipts.write_csv(), _CSV)
        week = self.chain.sales(self.weeks - 1, self.weeks).with_columns(pl.col("quantity") + 1)
        self._post("/sales?grain=period&mode=correct", week.write_csv(), _CSV)
        yield "/orders for all, after a week, with late suppliers", self._seconds("/orders", self._request(), _JSON)

    def backtest(self):
        yield "Backtest", timed(self._finish, "/backtests", {})[0]

    def pages(self):
        """Each page's first visit after a week's upload and orders, which finds the least in the caches."""
        series = self.chain.items.select("location", "sku").row(len(self.chain.items) // 2, named=True)
        self._post("/sales?grain=period", self._next_week().write_csv(), _CSV)
        self._post("/orders", self._request(), _JSON)
        visits = {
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
            seconds, page = timed(self.service.http.get, path, params=query)
            page.raise_for_status()
            yield f"Page: {name}", seconds

    def _one_item_at_a_time(self, when):
        items = self._items(_LOAD_SECONDS * load.PER_SECOND)
        day = self._monday(self.weeks)
        bodies = {
            "/forecast": [{"items": [{"location": item["location"], "sku": item["sku"]}]} for item in items],
            "/orders": [{"order_date": day, "items": [item]} for item in items],
        }
        for path, each in bodies.items():
            send, encoded = partial(self._post, path, headers=_JSON), list(map(orjson.dumps, each))
            send(encoded.pop())
            yield f"{path} for one item, p99{when}", load.p99(send, encoded)

    def _during_an_upload(self):
        """Of all the history again, as a correction that changes every series. The load lasts as long as it does."""
        known, file = replace(self.chain, panel=self.chain.panel.cut(self.weeks)), self.folder / "sales.csv"
        known.sales().with_columns(pl.col("quantity") + 1).write_csv(file)
        day, send = self._monday(self.weeks), partial(self._post, "/orders", headers=_JSON)
        items = self._items(_LONGEST_UPLOAD * load.PER_SECOND)
        with file.open("rb") as content, ThreadPoolExecutor(1) as uploader:
            upload = uploader.submit(self._post, "/sales?grain=period&mode=replace", content, _CSV)
            bodies = (orjson.dumps({"order_date": day, "items": [item]}) for item in items)
            seconds = load.p99(send, takewhile(lambda _: not upload.done(), bodies))
        upload.result()
        return seconds

    def _items(self, count):
        items = self._stock().sample(count, with_replacement=True, seed=0).to_dicts()
        for number, item in enumerate(items):
            item["on_hand"] += number  # or a repeat would be answered from its stored run
        return items

    def _errors(self, means):
        """On held-out weeks in which stock did not run out, so that the sales were the demand."""
        panel = self.chain.panel
        launched = ~np.isnan(panel.sales[:, WEEKS - 1])
        actual, scored = panel.sales[launched, WEEKS:], ~panel.stockout[launched, WEEKS:]
        error = (means.to_numpy().reshape(actual.shape) - actual)[scored]
        return f"WAPE {np.abs(error).sum() / actual[scored].sum():.1%}, RMSE {np.sqrt(np.mean(error**2)):.2f}"

    def _monday(self, week):
        return self.chain.panel.calendar.first_day(self.chain.panel.first + week)

    def _next_week(self):
        self.weeks += 1
        return self.chain.sales(self.weeks - 1, self.weeks)

    def _stock(self):
        """Another on every call."""
        self.stocks += 1
        return self.chain.stock(self.stocks)

    def _request(self, lines=None):
        return orjson.dumps({"order_date": self._monday(self.weeks), "items": self._stock()[:lines].to_dicts()})

    def _post(self, path, content, headers):
        reply = self.service.http.post(path, content=content, headers=headers, timeout=None)
        assert reply.is_success, f"{path}: {reply.text[:1000]}"
        return reply

    def _seconds(self, path, content, headers):
        """Until the last byte of the reply."""
        seconds, _ = timed(self._post, path, content, headers)
        self.spent += seconds
        return seconds

    def _jobs(self, status):
        return self.service.http.get("/jobs", params={"status": status}).json()["items"]

    def _finish(self, path, body):
        job = self._post(path, orjson.dumps(body), _JSON).json()
        while job["status"] in ("queued", "running"):
            time.sleep(0.25)
            job = self.service.http.get(f"/jobs/{job['id']}").json()
        assert job["status"] == "succeeded", job

    def _command(self, *arguments):
        command = [*RESTOCK, *map(str, arguments), "--url", self.service.url]
        return timed(subprocess.run, command, env=self.service.env, check=True, stdout=subprocess.DEVNULL)[0]


def _by_locations(chain):
    """Parts of whole locations, since an upload speaks for all of each location that it names."""
    location = chain.panel.groups["location"]
    part = location * -(-len(location) // _SERIES_PER_FILE) // (location[-1] + 1)
    for number in np.unique(part):
        rows = slice(*np.searchsorted(part, [number, number + 1]).tolist())
        yield Chain(chain.items[rows], chain.panel.take(rows), chain.demand[rows])
