"""The calls that an ERP and its admin make. A period's sales are sent only after that period's order."""

from typing import Any

import numpy as np
import pandas as pd

from benchmarks.figures import timed
from benchmarks.games.history import Array, History
from benchmarks.service import Subject

Json = dict[str, Any]


class Erp:
    """It begins by sending the settings, the items and the first `start` periods of demand."""

    def __init__(self, service: Subject, history: History, start: int, period: str, **settings: float) -> None:
        self.service, self.history, self._step = service, history, pd.DateOffset(**{f"{period}s": 1})
        self._seconds: dict[str, list[float]] = {}
        calendar = {"week_start": history.dates[0].day_name().lower()} if period == "week" else {"period": period}
        service.call("PATCH", "/settings", json=calendar | settings)
        self.send("/items", history.items)
        self._send_sales(0, start, history.demand[:, :start], history.in_stock[:, :start])

    def send(self, path: str, table: pd.DataFrame, **query: str) -> None:
        self.service.upload(path, table.to_csv(index=False), **query)

    def send_plans(self, start: int, stop: int) -> None:
        if self.history.plans:
            self.send("/promotions", self.history.rows(start, min(stop, len(self.history.dates))).dropna())

    def report_demand(self, t: int, available: Array) -> None:
        """All that was wanted in period t, whatever there was to sell."""
        self._send_sales(t, t + 1, self.history.demand[:, t], self.history.in_stock[:, t])

    def report_sales(self, t: int, available: Array) -> None:
        """Only what the available stock could sell, as in a real business."""
        demand = self.history.demand[:, t]
        self._send_sales(t, t + 1, np.minimum(demand, available), self.history.in_stock[:, t] & (available > demand))

    def train(self, recipe: Json) -> None:
        self._seconds.setdefault("train", []).append(timed(self.service.run_job, "/train", recipe)[0])

    def order(self, t: int, items: list[Json]) -> Array:
        """The quantity for each of these items on the first day of period t."""
        body = {"order_date": f"{self.history.dates[t]:%Y-%m-%d}", "items": items}
        seconds, reply = timed(self.service.call, "POST", "/orders", json=body)
        self._seconds.setdefault("orders", []).append(seconds)
        quantity = {(line["location"], line["sku"]): line["quantity"] for line in reply.json()["lines"]}
        return np.array([quantity[item["location"], item["sku"]] for item in items], float)

    def timings(self) -> Json:
        """The median seconds of a training and of an order call."""
        return {f"{name}_s": round(float(np.median(seconds)), 3) for name, seconds in self._seconds.items()}

    def _send_sales(self, start: int, stop: int, sold: Array, in_stock: Array) -> None:
        rows = self.history.rows(start, stop, quantity=sold, in_stock=in_stock)
        through = self.history.dates[stop - 1] + self._step - pd.Timedelta(days=1)
        self.send("/sales", rows, grain="period", through=f"{through:%Y-%m-%d}")
