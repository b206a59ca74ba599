"""`restock odoo sync` between a real Restock and an Odoo in memory."""

import json
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from app.cli.client import connection
from app.cli.main import cli
from tests.conftest import KEYS
from tests.connectors.odoo_double import ACME, DAY, NORTH, error

ODOO_KEY = "the-key-to-odoo"


@pytest.fixture
def sync(odoo, opened, client_for, monkeypatch):
    real = connection.client

    def client(url, key, *options):
        real(url, key, *options).close()
        return odoo.http() if options[0] == "ODOO_URL" else client_for(key)

    monkeypatch.setattr(connection, "client", client)

    def run(*arguments, day=DAY, code=0, **variables):
        env = {"ODOO_URL": "http://odoo.test", "ODOO_KEY": ODOO_KEY, "RESTOCK_KEY": KEYS["operator"]} | variables
        command = ["odoo", "sync", "--order-date", str(day), *arguments]
        result = CliRunner().invoke(cli, command, env=env, catch_exceptions=False)
        assert result.exit_code == code, result.output
        assert ODOO_KEY not in result.output
        return result

    return run


@pytest.fixture
def axe(odoo, sync, admin, run_jobs):
    """It sells 20 a week at North, and Restock has a model."""
    axe = odoo.product("AXE", {}, categ_id=odoo.add("product.category", complete_name="Tools"))
    for week in range(20):
        odoo.sell(axe, 20, f"{DAY - timedelta(7 * week + 3)} 12:00:00")
    assert "only an admin's key may train" in sync(code=1).stderr
    admin.post("/train", json={"forecaster": "moving_average", "policy": "newsvendor"})
    run_jobs()
    return axe


def set_quantity(http, quantity):
    change = {"kind": "quantity", "order_date": str(DAY), "location": "North", "sku": "AXE", "quantity": quantity}
    http.post("/overrides", json=change | {"reason": "A fair"}).raise_for_status()


def test_the_week_ends_in_drafts_that_follow_the_planner(odoo, sync, axe, operator):
    odoo.shelf[
        NORTH, odoo.product("NEVER SOLD", {}, categ_id=min(odoo.tables["product.category"])), "qty_available"
    ] = 1
    assert "Would create an order for Acme at North" in sync("--dry-run").stdout
    assert not odoo.on_order() and not operator.get("/orders").json()["total"]

    report = json.loads(sync("--json").stdout)
    sold, unsold = operator.get(f"/orders/{report['run']}").json()["lines"]
    assert sold["quantity"] >= 20 and unsold["quantity"] == 0
    assert odoo.on_order() == [(NORTH, ACME, [("AXE", sold["quantity"])])]
    assert "0 daily sales, 0 items and 0 receipts" in sync().stdout

    set_quantity(operator, 500)
    sync()
    assert odoo.on_order() == [(NORTH, ACME, [("AXE", 500)])]
    set_quantity(operator, 400)
    sync(day=DAY + timedelta(1))
    assert odoo.on_order() == [(NORTH, ACME, [("AXE", 400)])]


def test_an_order_that_is_marked_as_placed_stays_on_its_draft_and_counts_once(odoo, sync, axe, operator):
    sync()
    drafted = odoo.on_order()
    operator.post("/purchase-orders", json={"supplier": "Acme"}).raise_for_status()
    odoo.shelf[NORTH, axe, "qty_available"] = 5
    sync()
    run = json.loads(sync("--json", day=DAY + timedelta(1)).stdout)["run"]
    assert drafted[0] in odoo.on_order()
    assert operator.get(f"/orders/{run}").json()["lines"][0]["on_order"] == drafted[0][2][0][1]


def test_a_placed_order_that_was_typed_into_the_erp_takes_the_place_of_its_draft(odoo, sync, axe, operator):
    sync()
    drafted = odoo.on_order()
    operator.post("/purchase-orders", json={"supplier": "Acme", "reference": "P9"}).raise_for_status()
    typed = odoo.add("purchase.order", name="P9", state="sent")
    odoo.add("purchase.order.line", order_id=typed, product_id=axe, product_qty=drafted[0][2][0][1])
    sync()
    assert (odoo.on_order(), list(odoo.tables["purchase.order"])) == (drafted, [typed])


def test_a_corrected_receipt_replaces_the_one_that_restock_has(odoo, sync, axe, operator):
    order = odoo.add("purchase.order", name="P1", state="purchase", date_approve="2026-02-02 12:00:00")
    line = odoo.add("purchase.order.line", order_id=order, product_id=axe)
    done = {"state": "done", "quantity": 9.0, "date": "2026-02-12 12:00:00"}
    move = odoo.add("stock.move", product_id=axe, purchase_line_id=line, **done)
    sync()
    odoo.change("stock.move", move, quantity=8.0)
    sync()
    assert [receipt["quantity"] for receipt in operator.get("/receipts").json()["items"]] == [8]


def test_deleted_sales_come_back_with_the_next_sync(sync, axe, operator):
    operator.delete("/sales?all=true").raise_for_status()
    sync()
    assert operator.get("/sales").json()["total"] == 20


def test_faults_have_exit_codes_for_cron(odoo, sync):
    assert "no confirmed sale" in sync(code=1).stderr
    assert "ODOO_KEY" in sync(code=2, ODOO_KEY=None).stderr
    assert "ODOO_KEY" in sync(code=2, ODOO_KEY=f"{ODOO_KEY}\n").stderr
    assert "ODOO_URL" in sync(code=2, ODOO_URL="odoo.test").stderr
    assert "--order-date" in sync(code=2, day="2200-01-01").stderr
    odoo.before = lambda *_: error(503, "", "")
    assert "away or busy" in sync(code=75).stderr
