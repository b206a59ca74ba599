"""One catalogue in one new service, from its first upload to its orders, by the week or by the day."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl

from app.core.arrays import Floats
from app.core.generated import Chain
from app.core.generated.businesses import Business
from benchmarks.figures import Bytes, Rows, Seconds, timed
from benchmarks.service import CSV, JSON, Subject
from benchmarks.speed import peer

DAY = date(2026, 1, 5)  # on which a business orders
_ROWS_PER_FILE = {"week": 15_600_000, "day": 8_000_000}  # within the default limits on a body and its rows


class Trial:
    """The service is told the first `periods` of the chain's sales. The rest are held out, and then sent one by one."""

    def __init__(self, service: Subject, chain: Chain, periods: int, recipe: dict[str, Any]) -> None:
        self.service, self.chain, self.trained, self.periods = service, chain, periods, periods
        self.period, self.spent, self._stocks = chain.panel.calendar.period, 0.0, 0
        self._recipe, self._forecast = recipe, np.zeros((0, 0))

    @property
    def today(self) -> date:
        return self.chain.panel.calendar.first_day(self.chain.panel.first + self.periods)

    @property
    def known(self) -> Chain:
        return replace(self.chain, panel=self.chain.panel.cut(self.periods))

    def upload(self) -> Rows:
        self.spent += (seconds := upload_sales(self.service, self.known))
        yield "First upload", seconds
        yield "Upload of items", self.seconds("/items", self.chain.items.write_csv(), CSV)
        self.seconds("/promotions", self.known.promotions().write_csv(), CSV)

    def train_and_forecast(self) -> Rows:
        horizon, as_csv = self.chain.panel.periods - self.trained, {"Accept": "text/csv"}
        with self.service.watch_memory() as memory:
            training, _ = timed(self.service.run_job, "/train", self._recipe)
            body = {"horizon": horizon, "quantiles": [0.5]}
            forecasting, reply = timed(self.service.call, "POST", "/forecast", json=body, headers=as_csv)
        self.spent += training + forecasting
        yield "Train", training
        yield "Train and forecast", Seconds(training + forecasting)
        yield "Memory to train and forecast", Bytes(memory.together)
        lines = pl.read_csv(reply.content, columns=["location", "sku", "period", "mean"])
        self._forecast = lines.sort("location", "sku", "period")["mean"].to_numpy().reshape(-1, horizon)
        yield "Held-out error", self._errors(self._forecast, len(self.chain.items))

    def peer(self, folder: Path, series: int) -> Rows:
        """On the first so many series. Where those are not all, Restock's forecasts are scored on them too."""
        seconds, memory, forecast = peer.run(self.chain, self.trained, series, folder)
        name = "mlforecast" if series == len(self.chain.items) else f"mlforecast, on {series:,} series"
        yield f"Train and forecast: {name}", seconds
        yield f"Memory to train and forecast: {name}", memory
        if series < len(self.chain.items):
            yield (
                f"Held-out error: Restock, on {series:,} series",
                self._errors(self._forecast[: len(forecast)], series),
            )
        yield f"Held-out error: {name}", self._errors(forecast, series)

    def order(self) -> Rows:
        sales, first, second = self.next_sales().write_csv(), self.request(), self.request()
        yield f"One more {self.period}", self.seconds("/sales?grain=period", sales, CSV)
        yield "/orders for all, straight after it", self.seconds("/orders", first)
        yield "From first upload to orders", Seconds(self.spent)
        yield "/orders for all, other stock", self.seconds("/orders", second)

    def next_sales(self) -> pl.DataFrame:
        self.periods += 1
        return self.chain.sales(self.periods - 1, self.periods)

    def stock(self) -> pl.DataFrame:
        """Another on every call."""
        self._stocks += 1
        return self.chain.stock(self._stocks)

    def request(self, lines: int | None = None) -> bytes:
        return orjson.dumps({"order_date": self.today, "items": self.stock()[:lines].to_dicts()})

    def seconds(self, path: str, content: str | bytes, headers: dict[str, str] = JSON) -> Seconds:
        """Of a POST, until the last byte of the reply."""
        seconds, _ = timed(self.service.call, "POST", path, content=content, headers=headers)
        self.spent += seconds
        return seconds

    def _errors(self, means: Floats, series: int) -> str:
        """On held-out periods in which stock did not run out, so that the sales were the demand."""
        panel = self.chain.panel.take(slice(series))
        launched = ~np.isnan(panel.sales[:, self.trained - 1])
        actual, scored = panel.sales[launched, self.trained :], ~panel.stockout[launched, self.trained :]
        error = (means - actual)[scored]
        return f"WAPE {np.abs(error).sum() / actual[scored].sum():.1%}, RMSE {np.sqrt(np.mean(error**2)):.2f}"


def upload_business(service: Subject, business: Business, without_last: bool = False) -> None:
    """All of it, or all but the last period's sales."""
    service.call("PATCH", "/settings", json=business.settings)
    chain = business.chain
    upload_sales(service, replace(chain, panel=chain.panel.cut(chain.panel.periods - without_last)))
    for path, table in business.tables.items():
        service.upload(path, table.write_csv())


def upload_sales(service: Subject, chain: Chain) -> Seconds:
    """Weeks go as CSV. Days go as Parquet, since their CSV would be gigabytes."""
    seconds, file = 0.0, service.folder / "sales"
    for part in by_locations(chain):
        sales = part.sales()
        (sales.write_parquet if chain.panel.calendar.period == "day" else sales.write_csv)(file)
        del sales
        with file.open("rb") as content:
            seconds += timed(service.call, "POST", "/sales", content=content)[0]
        file.unlink()
    return Seconds(seconds)


def by_locations(chain: Chain) -> Iterator[Chain]:
    """Parts of whole locations, since an upload speaks for all of each location that it names."""
    location = chain.panel.groups["location"]
    part = location * -(-chain.panel.sales.size // _ROWS_PER_FILE[chain.panel.calendar.period]) // (location[-1] + 1)
    for number in np.unique(part):
        rows = slice(*np.searchsorted(part, [number, number + 1]).tolist())
        yield Chain(chain.items[rows], chain.panel.take(rows), chain.demand[rows])
