"""`python -m tests.releases.record` keeps this release's database, made from generated sales, and its answers.

Run it once for each release, and never change what it wrote.
"""

import json
from importlib.metadata import version
from pathlib import Path

from app.core.generated import generate
from tests.processes import Service, reachable_folder, restock

FOLDER = Path(__file__).parent
DAY = "2026-01-05"


def fill(service):
    """Store something of every kind. Returns the calls whose answers must not change."""
    chain, http = generate(30, 110), service.http
    series = chain.items.select("location", "sku").row(0, named=True)
    for path, table in {"/items": chain.items, "/sales": chain.sales(), "/promotions": chain.promotions()}.items():
        http.post(path, content=table.write_csv()).raise_for_status()
    jobs = [
        ("/train", {"forecaster": "croston_sba", "policy": "base_stock"}),
        ("/train", {"forecaster": "ensemble", "policy": "neural", "promote": "always"}),
        ("/backtests", {"forecasters": ["moving_average"], "policies": ["newsvendor"], "windows": 1}),
    ]
    for path, body in jobs:
        job = service.finish(http.post(path, json=body).json())
        assert job["status"] == "succeeded", job
    override = {"kind": "forecast", "start": "2026-01-19", "factor": 2, "reason": "Trade fair"}
    http.post("/overrides", json=series | override).raise_for_status()
    http.post("/orders", json={"order_date": DAY, "items": chain.stock().to_dicts()}).raise_for_status()
    orders = {"order_date": DAY, "items": chain.stock(seed=1).to_dicts(), "dry_run": True}
    stored = ["/settings", "/items", "/promotions", "/sales", "/overrides", "/models", "/orders/1"]
    return [
        *(("GET", path, None) for path in [*stored, f"/backtests/{job['id']}"]),
        ("POST", "/forecast", {"horizon": 3}),
        ("POST", "/orders", orders),
        ("POST", "/orders", orders | {"model": 1}),
    ]


def main():
    release = FOLDER / version("restock")
    release.mkdir()
    with reachable_folder() as folder, Service(data_dir=folder) as service:
        answers = [
            [method, path, body, service.http.request(method, path, json=body).raise_for_status().json()]
            for method, path, body in fill(service.ready())
        ]
        restock("backup", release / "backup.zip", data_dir=folder).check_returncode()
    (release / "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    main()
