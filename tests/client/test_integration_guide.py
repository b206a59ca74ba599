"""Runs the examples of docs/integration.md as they are printed, on files like an ERP's."""

import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

GUIDE = Path(__file__).parents[2] / "docs" / "integration.md"
RATES = {"A-100": 3.0, "A-200": 0.2, "007": 1.0}  # units a day


def export_from_erp(folder):
    today, rng = datetime.now(UTC).date(), np.random.default_rng(0)
    days = [today - timedelta(days=back) for back in range(200, 0, -1)]
    rows = [("North", sku, day, rng.poisson(rate)) for day in days for sku, rate in RATES.items()]
    lines = pl.DataFrame(rows, ["Warehouse", "Item Code", "Posting Date", "Qty"], orient="row").filter(
        pl.col("Qty") > 0
    )
    lines.filter(pl.col("Posting Date") < days[-7]).write_csv(folder / "history.csv")
    lines.filter(pl.col("Posting Date") >= days[-28]).write_csv(folder / "recent.csv")
    (folder / "items.csv").write_text("sku,pack_size,supplier,unit_cost\nA-100,6,Acme,2.5\n007,1,Acme,4\n")
    stock = f"North,A-100,10,24,{today + timedelta(days=5)}\nNorth,A-200,50,,\nNorth,007,0,,\n"
    (folder / "stock.csv").write_text(f"location,sku,on_hand,on_order,due_date\n{stock}")


@pytest.mark.skipif(not shutil.which("curl"), reason="The guide's examples need curl")
def test_the_guide_leads_from_an_empty_service_to_purchase_orders(service, tmp_path):
    export_from_erp(tmp_path)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = service.env | {"PATH": path, "RESTOCK_URL": service.url, "RESTOCK_KEY": service.key, "TZ": "UTC"}
    shells = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", GUIDE.read_text(), re.DOTALL):
        done = subprocess.run(
            [*shells[language], code], cwd=tmp_path, env=env | {"no_proxy": "127.0.0.1"}, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{code}\n{done.stdout}{done.stderr}"

    def ordered(name):
        lines = pl.read_csv(tmp_path / name, schema_overrides={"sku": pl.String})
        return dict(lines.filter(pl.col("quantity") > 0).select("sku", "quantity").rows())

    purchase = ordered("purchase.csv")
    assert purchase == ordered("orders.csv")
    assert purchase.keys() == {"A-100", "007"}
    assert purchase["A-100"] in (18, 24, 30, 36)
    assert pl.read_csv(tmp_path / "forecast.csv", infer_schema=False)["sku"].n_unique() == len(RATES)
    assert pl.read_excel(tmp_path / "purchase-orders.xlsx").height == len(purchase)
