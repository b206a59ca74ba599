"""Every feature once, through the API, the pages and the commands, with the slowest first."""

from collections.abc import Iterator
from typing import Any

import orjson
import polars as pl
import psutil
from fastapi.routing import APIRoute

from app import web
from app.core.generated import businesses
from app.core.generated.businesses import Business
from benchmarks.figures import Seconds, timed
from benchmarks.service import JSON, Subject, new_service
from benchmarks.speed.options import Options
from benchmarks.speed.trial import DAY
from tests.processes import until

TARGETS = {"GET /app*": "under 1 s"}
Timings = Iterator[tuple[str, Seconds]]

_SUPPLIER = "Supplier B"
_BACKTEST = {"forecasters": ["moving_average"], "policies": ["newsvendor"], "windows": 1, "scenarios": ["rolling"]}
_NOT_READ = ("/answers/{id}", "/schedule")  # nothing of the kind is stored
_VARIANTS = [
    "/orders/current/download?format=xlsx",
    "/orders/current/download?layout=odoo",
    "/orders/current/lines?search=TOYS",
    "/app/orders?view=all",
    "/app/lead-times?by=item",
]
_COMMANDS = [
    "settings",
    "import sales sales.csv --grain period --mode correct",
    "import items items.csv",
    "import events events.csv",
    "uploads",
    f"orders stock.csv --order-date {DAY}",
    "current show",
    "current lines",
    "current download orders.xlsx",
    "placed list",
    "placed download 1 placed.xlsx",
    "forecast -o forecast.csv",
    "plan",
    "plan -o plan.xlsx",
    "stock-health",
    "suppliers list",
    "events list",
    "lead-times",
    "models",
]


def measure(series: int, options: Options) -> Timings:
    """A read is timed the first time that it is made. So the first to need a result pays for it, as a user's would."""
    business = businesses.BUSINESSES[options.business](series, DAY, seed=options.seed)
    with new_service() as service:
        until(lambda: psutil.Process(service.process.pid).cpu_percent(1.5) < 5)  # It has loaded its libraries.
        week = Week(service, business, options.recipe)
        steps = week.upload, week.train, week.order, week.read, week.run_commands, week.take_back
        timings: list[tuple[str, Seconds]] = []
        try:
            timings.extend(row for step in steps for row in step())
        finally:  # What was timed before a failure is still told.
            yield from sorted(timings, key=lambda row: -row[1])


class Week:
    """What a business does in a week, in its order."""

    def __init__(self, service: Subject, business: Business, recipe: dict[str, Any]) -> None:
        self.service, self.business, self.recipe, self.backtest = service, business, recipe, 0
        largest = business.items.filter(pl.col("location") != businesses.CENTRE).top_k(1, by="demand")
        self.series = largest["location", "sku"].row(0, named=True)  # A backtest keeps its chart.
        self.more = {
            "/events": pl.DataFrame({"name": "Fair", "date": DAY.replace(month=3)}),
            "/suppliers": pl.DataFrame({"supplier": _SUPPLIER, "order_cost": 25}),
        }

    def upload(self) -> Timings:
        yield self._call("PATCH /settings", json=self.business.settings)
        for path, table in (self.more | self.business.uploads()).items():
            yield self._call(f"POST {path}", content=table.write_csv())

    def train(self) -> Timings:
        yield "POST /train, to its end", timed(self.service.run_job, "/train", self.recipe)[0]
        seconds, job = timed(self.service.run_job, "/backtests", _BACKTEST)
        self.backtest = job["id"]
        yield "POST /backtests of one plain recipe, to its end", seconds

    def order(self) -> Timings:
        for ago, when in ((1, "a period ago"), (0, "today")):
            yield self._call("POST /orders", when, content=orjson.dumps(self.business.order(ago)), headers=JSON)
        change = self.series | {"kind": "quantity", "order_date": str(DAY), "quantity": 0, "reason": "Fair"}
        yield self._call("POST /overrides", json=change)
        yield self._call("POST /settings/preview", json={"carrying_rate": 0.3})
        yield self._call("POST /forecast", json={})
        yield self._call("POST /purchase-orders", json={"supplier": _SUPPLIER})

    def read(self) -> Timings:
        """Every page, and then every call in the API's reference."""
        for path, required in (*_pages(), *_calls(self.service)):
            number = self.backtest if "backtests" in path else 2 if "/orders" in path else 1
            query: dict[str, Any] = {"wait": True} if path.startswith("/app") else {}
            query |= self.series if "sku" in required else {}
            query |= {"supplier": _SUPPLIER} if "supplier" in required else {}
            yield f"GET {path}", timed(self.service.fetch, path.format(id=number, part="policy"), **query)[0]
        for address in _VARIANTS:
            yield self._call(f"GET {address}")

    def run_commands(self) -> Timings:
        folder, stock = self.service.folder, self.business.stock(DAY, seed=1).select("location", "sku", "on_hand")
        stock.with_columns(in_transit_0=0).write_csv(folder / "stock.csv")
        self.business.chain.sales(-1).with_columns(pl.col("quantity") + 1).write_csv(folder / "sales.csv")
        self.business.tables["/items"].write_csv(folder / "items.csv")
        self.more["/events"].write_csv(folder / "events.csv")
        for command in _COMMANDS:
            words = [folder / word if word.endswith((".csv", ".xlsx")) else word for word in command.split()]
            yield f"restock {command}", timed(self.service.run_command, *words)[0]

    def take_back(self) -> Timings:
        yield self._call("POST /orders/current/rerun")
        yield self._call("DELETE /purchase-orders/1")
        for path in ("/sales", "/items"):
            yield self._call(f"DELETE {path}", "of one location", params={"location": self.series["location"]})
            last = self.service.call("GET", "/uploads").json()["items"][0]["id"]
            yield f"Undo of DELETE {path}", self._call(f"POST /uploads/{last}/undo")[1]

    def _call(self, call: str, note: str = "", **request: Any) -> tuple[str, Seconds]:
        method, path = call.split()
        return f"{call} {note}".strip(), timed(self.service.call, method, path, **request)[0]


def _pages() -> Iterator[tuple[str, list[str]]]:
    """Each path, with the parameters that it requires."""
    for route in (route for part in web.PARTS for route in part.router.routes):
        if isinstance(route, APIRoute) and "GET" in (route.methods or ()):
            yield route.path, [each.alias for each in route.dependant.query_params if each.field_info.is_required()]


def _calls(service: Subject) -> Iterator[tuple[str, list[str]]]:
    for path, methods in service.fetch("/openapi.json").json()["paths"].items():
        if "get" in methods and path not in _NOT_READ:
            yield path, [each["name"] for each in methods["get"].get("parameters", []) if each["required"]]
