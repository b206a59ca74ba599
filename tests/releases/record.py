"""`python -m tests.releases.record` keeps this release's databases, one for each generated business, and their answers.

Run it once for each release, and never change what it wrote.
"""

import json
from datetime import date
from importlib.metadata import version
from pathlib import Path

from app.core.generated.businesses import BUSINESSES
from tests.platform.shop import load, ok
from tests.processes import Service, reachable_folder, restock

FOLDER = Path(__file__).parent
DAY = "2026-01-05"
SERIES, PERIODS = 20, 110
JOBS = [
    ("/train", {"forecaster": "croston_sba", "policy": "base_stock"}),
    ("/train", {"forecaster": "ensemble", "policy": "neural", "promote": "always"}),
    ("/backtests", {"forecasters": ["moving_average"], "policies": ["newsvendor"], "windows": 1}),
]


def fill(service, business):
    """Store something of every kind. Returns the calls whose answers must not change."""
    http, series = service.http, business.items.select("location", "sku").row(0, named=True)
    load(http, business)
    ok(http.post("/items", json={"rows": [series | {"unmet_demand": "backorder"}]}))
    for path, body in JOBS:
        job = service.finish(ok(http.post(path, json=body)))
        assert job["status"] == "succeeded", job
    override = {"kind": "forecast", "start": "2026-01-19", "factor": 2, "reason": "Trade fair"}
    ok(http.post("/overrides", json=series | override))
    bought = next(line for line in ok(http.post("/orders", json=business.order()))["lines"] if line["supplier"])
    change = {"kind": "quantity", "order_date": DAY, "quantity": 50, "reason": "Special offer"}
    ok(http.post("/overrides", json=change | {name: bought[name] for name in series}))
    ok(http.post("/purchase-orders", json={"supplier": bought["supplier"]}))
    orders = business.order(seed=1) | {"dry_run": True}
    stored = ["/settings", "/sales", *business.tables, "/overrides", "/purchase-orders", "/models", "/orders/1"]
    return [
        *(("GET", path, None) for path in [*stored, f"/backtests/{job['id']}"]),
        ("POST", "/forecast", {"horizon": 3}),
        ("POST", "/orders", orders),
        ("POST", "/orders", orders | {"model": 1}),
    ]


def record(business, into):
    with reachable_folder() as folder, Service(data_dir=folder) as service:
        answers = [
            [method, path, body, ok(service.http.request(method, path, json=body))]
            for method, path, body in fill(service.ready(), business)
        ]
        into.mkdir(parents=True)
        restock("backup", into / "backup.zip", data_dir=folder).check_returncode()
    (into / "answers.json").write_text(json.dumps(answers) + "\n")


def main():
    release = FOLDER / version("restock")
    if release.exists():
        raise SystemExit(f"{release} is recorded already. Set the new version, and install again.")
    for kind, make in BUSINESSES.items():
        record(make(SERIES, date.fromisoformat(DAY), PERIODS), release / kind)


if __name__ == "__main__":
    main()
