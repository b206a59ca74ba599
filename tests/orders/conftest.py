import csv
import io
from datetime import date, timedelta

import pytest

TODAY = date(2026, 3, 30)
RECIPE = {"forecaster": "moving_average", "policy": "newsvendor", "promote": "always"}


def day(days):
    """That many days after the Monday on which the tests order."""
    return str(TODAY + timedelta(days=days))


def item(sku="A", on_hand=0, **fields):
    return {"sku": sku, "on_hand": on_hand} | ({} if "open_orders" in fields else {"in_transit": []}) | fields


def ok(response):
    assert response.is_success, response.text
    return response.json()


def table(response):
    assert response.is_success, response.text
    return list(csv.DictReader(io.StringIO(response.text)))


class Shop:
    """An ERP's calls, on weekly sales that end the day before TODAY."""

    def __init__(self, http, run_jobs):
        self.http, self.run_jobs = http, run_jobs

    def sell(self, sales, location="default", until=0, flagged=True):
        rows = [
            {"location": location, "sku": sku, "date": day(7 * (until + week - len(weeks))), "quantity": quantity}
            | ({"in_stock": True} if flagged else {})
            for sku, weeks in sales.items()
            for week, quantity in enumerate(weeks)
        ]
        ok(self.http.post("/sales", json={"rows": rows}, params={"grain": "period"}))
        return self

    def describe(self, *rows):
        ok(self.http.post("/items", json={"rows": rows}))

    def train(self, **options):
        job = ok(self.http.post("/train", json=RECIPE | options))
        self.run_jobs()
        job = ok(self.http.get(f"/jobs/{job['id']}"))
        assert job["status"] == "succeeded", job
        return job["result"]["model"]

    def ask(self, *items, key=None, **options):
        body = {"order_date": day(0), "items": items} | options
        return self.http.post("/orders", json=body, headers={"Idempotency-Key": key} if key else {})

    def order(self, *items, **options):
        return ok(self.ask(*items, **options))

    def line(self, *args, **fields):
        return self.order(item(*args, **fields))["lines"][0]

    def forecast(self, sku="A", **options):
        return ok(self.http.post("/forecast", json={"items": [{"sku": sku}], "horizon": 4} | options))["lines"][0]

    def override(self, sku="A", **fields):
        return ok(self.http.post("/overrides", json={"sku": sku, "reason": "Trade fair"} | fields))

    def set_quantity(self, sku, quantity):
        return self.override(sku, kind="quantity", order_date=day(0), quantity=quantity)

    def current(self, **query):
        return ok(self.http.get("/orders/current", params=query))

    def lines(self, **query):
        return ok(self.http.get("/orders/current/lines", params=query))["items"]

    def quantities(self, **query):
        return {line["sku"]: line["quantity"] for line in self.lines(**query)}

    def suppliers(self):
        return {each["supplier"]: each for each in ok(self.http.get("/orders/current/suppliers"))["items"]}

    def place(self, supplier, **fields):
        return self.http.post("/purchase-orders", json={"supplier": supplier} | fields)

    def runs(self):
        return ok(self.http.get("/orders"))["total"]


@pytest.fixture
def empty_shop(admin, run_jobs):
    """It orders by two costs, under which stockouts are frequent enough to show in a few series."""
    admin.patch("/settings", json={"holding_cost": 0.2, "shortage_cost": 1}).raise_for_status()
    return Shop(admin, run_jobs)


@pytest.fixture
def shop(empty_shop):
    """A sells 5 a week and B 20, and there is a champion."""
    empty_shop.sell({"A": [5] * 12, "B": [20] * 12}).train()
    return empty_shop


@pytest.fixture
def buyer(shop):
    """A and B come from Acme, and C from Best. D has no supplier and no cost."""
    shop.sell({"C": [8] * 12, "D": [3] * 12})
    terms = ("A", "Acme", 2), ("B", "Acme", 1), ("C", "Best", 3)
    shop.describe(*({"sku": sku, "supplier": supplier, "unit_cost": cost} for sku, supplier, cost in terms))
    return shop
