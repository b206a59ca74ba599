"""An ERP that sends small tables, and reads back what the forecasters would get."""

import math
from datetime import date, timedelta

import pytest

from app.services import history

MONDAY = date(2026, 3, 2)


def day(offset):
    return MONDAY + timedelta(days=offset)


def weekly(*quantities, sku="A", location="L", start=0, **columns):
    """A row for each Monday from week `start`, skipping quantities that are `...`."""
    return [
        {"location": location, "sku": sku, "date": str(day(7 * (start + at))), "quantity": quantity}
        | {name: values[at] for name, values in columns.items()}
        for at, quantity in enumerate(quantities)
        if quantity is not ...
    ]


def daily(days, quantity=1, sku="A", location="L"):
    return [{"location": location, "sku": sku, "date": str(day(offset)), "quantity": quantity} for offset in days]


class Loaded:
    """A History, with all of its rows in memory as `panel`."""

    def __init__(self, past):
        self.past, self.panel = past, past.take(slice(None))

    def before(self, day):
        return Loaded(self.past.before(day))

    def __getattr__(self, name):
        return Loaded(self.past.settled) if name == "settled" else getattr(self.past, name)


class Erp:
    def __init__(self, http, engine):
        self.http, self.engine = http, engine

    def post(self, path, table, status=200, key=None, **params):
        if isinstance(status, list):  # The answers about a file's statuses, and not the reply's.
            status, params["status"] = 200, status
        body = {"json": {"rows": table}} if isinstance(table, list) else {"content": table}
        response = self.http.post(path, params=params, headers={"Idempotency-Key": key} if key else {}, **body)
        assert response.status_code == status, response.text
        return response.json()

    def sales(self, table, status=200, **params):
        return self.post("/sales", table, status, **params)

    def get(self, path, **params):
        response = self.http.get(path, params=params)
        assert response.status_code == 200, response.text
        return response.json()

    def call(self, function, *args):
        with self.engine.begin() as db:
            return function(db, *args)

    @property
    def history(self):
        return Loaded(self.call(history.load))

    @property
    def version(self):
        return self.history.version

    def row(self, sku="A", location="L", of="sales"):
        """One row of one of the panel's arrays, with None for unknown."""
        past = self.history
        values = getattr(past.panel, of)[past.keys.rows().index((location, sku))]
        return [None if math.isnan(value) else round(value, 4) for value in values.tolist()]

    @property
    def next_period(self):
        panel = self.history.panel
        return str(panel.calendar.start(panel.cutoff))


@pytest.fixture
def erp(admin, engine):
    return Erp(admin, engine)


def answers_offered(problem):
    return [choice["answer"] for question in problem["questions"] for choice in question["choices"]]


def query(*answers):
    """The parameters that give these answers."""
    params = {}
    for name, _, value in (answer.partition("=") for answer in answers):
        params.setdefault(name, []).append(value)
    return params
