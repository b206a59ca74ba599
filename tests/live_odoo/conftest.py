"""These tests make companies of their own in the Odoo at ODOO_URL, and leave them there. Use one that is made to be
thrown away, with an administrator's ODOO_KEY."""

import json
import os
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pytest
from typer.testing import CliRunner

from app.cli.main import cli
from tests.conftest import KEYS
from tests.live_odoo.company import Company, monday
from tests.processes import Service

WEEKLY = {"AXE": 30, "BOLT": 60, "CUP": 20}


@pytest.fixture(autouse=True, scope="session")
def odoo_is_there():
    if not os.environ.get("ODOO_URL"):
        pytest.skip("ODOO_URL is not set")


@dataclass
class Cron:
    """Runs `restock odoo sync` with the key of a user who has only the documented rights."""

    service: Service
    variables: dict

    def run(self, *arguments, code=0, **variables):
        command = ["odoo", "sync", *map(str, arguments)]
        result = CliRunner().invoke(cli, command, env=self.variables | variables, catch_exceptions=False)
        assert result.exit_code == code, result.output
        assert not any(key in result.output for name, key in (self.variables | variables).items() if "KEY" in name)
        return result

    def sync(self, day, *arguments, **variables):
        return json.loads(self.run("--order-date", day, "--json", *arguments, **variables).stdout)

    def start(self, day, *arguments):
        """Load, and train the quickest model."""
        refused = self.run("--order-date", day, *arguments, code=1, RESTOCK_KEY=KEYS["operator"])
        assert "only an admin's key may train" in refused.stderr
        job = self.service.http.post("/train", json={"forecaster": "moving_average", "policy": "newsvendor"})
        assert self.service.finish(job.json())["status"] == "succeeded"

    def get(self, path, **params):
        return self.service.http.get(path, params=params).raise_for_status().json()

    def rows(self, path):
        return self.get(path, limit=10_000)["items"]

    def set_quantity(self, day, location, sku, quantity):
        change = {"kind": "quantity", "order_date": str(day), "location": location, "sku": sku, "quantity": quantity}
        return self.service.http.post("/overrides", json=change | {"reason": "A test"}).raise_for_status().json()


@pytest.fixture
def cron_for(live_service, tmp_path):
    def make(company, **key):
        restock = {"RESTOCK_URL": live_service.url, "RESTOCK_KEY": live_service.key}
        return Cron(live_service, restock | {"ODOO_KEY": company.key(**key), "XDG_CACHE_HOME": str(tmp_path)})

    return make


def trading(until, weeks=16):
    """Two warehouses. AXE comes from Acme, BOLT from Acme by the dozen, and CUP from Tardy, who quotes 7 days."""
    company, rng = Company("North", "South"), np.random.default_rng(1)
    company.product("AXE", "Acme", price=5)
    company.product("BOLT", "Acme", cost=1, price=9, product_uom_id=company.dozens, min_qty=2)
    company.product("CUP", "Tardy", price=3)
    days = [until - timedelta(7 * week - offset) for week in range(1, weeks + 1) for offset in (0, 3)]
    orders = [(warehouse, day, demand(rng)) for day in days for warehouse in company.warehouses]
    company.history = company.past_sales(orders)
    return company


def demand(rng):
    return {code: 1 + int(rng.poisson(mean / 2)) for code, mean in WEEKLY.items()}


@pytest.fixture
def company():
    return trading(monday())


@pytest.fixture
def cron(company, cron_for):
    cron = cron_for(company)
    cron.start(monday())
    return cron
