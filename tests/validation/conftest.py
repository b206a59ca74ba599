from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import pytest

START = date(2024, 1, 1)


@dataclass
class Shop:
    """An admin's calls. Series are named by their row, at the default location."""

    http: Any
    run_jobs: Any
    weeks: int = 0

    def sell(self, sales):
        """Add these (series, weeks) sales to the history."""
        rows = [
            {"sku": str(row), "date": str(START + timedelta(weeks=self.weeks + week)), "quantity": float(quantity)}
            for (row, week), quantity in np.ndenumerate(sales)
        ]
        self.http.post("/sales", params={"grain": "period"}, json={"rows": rows}).raise_for_status()
        self.weeks += np.shape(sales)[1]

    def sell_about(self, rate, weeks, series=6):
        self.sell(np.random.default_rng(self.weeks).poisson(rate, (series, weeks)))

    def finish(self, path, body):
        """The result of a job that must succeed."""
        started = self.http.post(path, json=body).raise_for_status()
        self.run_jobs()
        job = self.get(started.headers["Location"])
        assert job["status"] == "succeeded", job["error"]
        return job["result"]

    def train(self, **body):
        return self.finish("/train", {"forecaster": "moving_average", "policy": "newsvendor"} | body)

    def get(self, path, **params):
        return self.http.get(path, params=params).raise_for_status().json()

    def champion(self):
        return next((model["id"] for model in self.get("/models")["items"] if model["champion"]), None)


@pytest.fixture
def empty_shop(admin, run_jobs):
    """It orders by two costs, under which stockouts are frequent enough to show in a few series."""
    admin.patch("/settings", json={"holding_cost": 0.2, "shortage_cost": 1}).raise_for_status()
    return Shop(admin, run_jobs)


@pytest.fixture
def shop(empty_shop):
    """Six series that sell about ten a week, for 24 weeks."""
    empty_shop.sell_about(10, 24)
    return empty_shop
