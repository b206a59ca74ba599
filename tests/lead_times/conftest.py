"""A buyer who has ordered every week, and whose ERP sends the receipts."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from app.services import lead_times
from tests.data.conftest import Erp

TODAY = date(2026, 3, 2)
LINE = {
    **dict.fromkeys(("location", "sku", "supplier"), pl.String),
    "lead_time_days": pl.Float64,
    "open_orders": pl.List(pl.Struct({"order_date": pl.Date, "due_date": pl.Date})),
}


def day(offset):
    return TODAY + timedelta(days=int(offset))


def deliveries(*took, sku="A", supplier="S", until=-120, **more):
    """A receipt for each weekly order, the last of which was placed on day `until`."""
    placed = (until - 7 * weeks for weeks in reversed(range(len(took))))
    return [
        {"supplier": supplier, "location": "L", "sku": sku, "quantity": 10}
        | {"order_date": str(day(ordered)), "received_date": str(day(ordered + days))}
        | more
        for ordered, days in zip(placed, took, strict=True)
    ]


def on_order(age=None, due=None):
    return {"order_date": None if age is None else day(-age), "due_date": None if due is None else day(due)}


def line(*open_orders, sku="A", supplier="S", quote=28, location="L"):
    return {"location": location, "sku": sku, "supplier": supplier, "lead_time_days": quote, "open_orders": open_orders}


class Buyer(Erp):
    def quote(self, days, skus="A", supplier="S"):
        self.post("/items", [{"sku": sku, "supplier": supplier, "lead_time_days": days} for sku in skus])

    def receive(self, rows, status=200, **params):
        return self.post("/receipts", rows, status, **params)

    def estimate(self, *lines, on=TODAY):
        lines = [each | {"open_orders": list(each["open_orders"])} for each in lines]
        return self.call(lead_times.estimate, pl.DataFrame(lines, LINE), on)

    def takes(self, *lines, levels=(0.5, 0.9), on=TODAY):
        """The quantiles of the first line."""
        return self.estimate(*lines or [line()], on=on).quantiles(np.array(levels))[0].tolist()

    def arrivals(self, *lines, level=0.5):
        return self.estimate(*lines).arrivals(level).tolist()


@pytest.fixture
def buyer(admin, engine):
    """Supplier S quotes 28 days for the SKUs A, B and C."""
    buyer = Buyer(admin, engine)
    buyer.quote(28, "ABC")
    return buyer
