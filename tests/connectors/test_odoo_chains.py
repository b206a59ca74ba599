"""Resupply routes, internal transfers, lots that expire, and a sync every day."""

import json
from datetime import timedelta

import pytest

from tests.connectors.odoo_double import ACME, BUYER, DAY, NORTH, SOUTH
from tests.connectors.test_command import axe, set_quantity, sync  # noqa: F401


def resupply(odoo, delay=2, **links):
    """North from South."""
    route = odoo.add("stock.route", supplied_wh_id=NORTH, supplier_wh_id=SOUTH, **links)
    odoo.add("stock.rule", route_id=route, delay=delay)


def test_a_route_counts_on_the_product_then_its_categories_then_the_warehouse(odoo, opened):
    parent = odoo.add("product.category", complete_name="Tools")
    saws = odoo.add("product.category", complete_name="Tools / Saws", parent_id=parent)
    own, bought = odoo.product("OWN", {"min_qty": 50}), odoo.product("BOUGHT", {}, categ_id=saws)
    odoo.product("SAW", {}, categ_id=saws)
    odoo.product("OTHER", {})
    resupply(odoo, product_ids=[own], categ_ids=[parent])
    buying = odoo.add("stock.route", sequence=10, product_ids=[bought], warehouse_ids=[NORTH, SOUTH])
    odoo.add("stock.rule", route_id=buying, action="buy")
    with opened() as erp:
        items = erp.items([("South", "OWN"), *(("North", sku) for sku in ("OWN", "SAW", "BOUGHT", "OTHER"))])
    assert items["sku", "source", "supplier", "lead_time_days", "min_order"].rows() == [
        ("BOUGHT", None, "Acme", 7, 0),
        ("OTHER", None, "Acme", 7, 0),
        ("OWN", "South", None, 2, 0),
        ("SAW", "South", None, 2, 0),
        ("OWN", None, "Acme", 7, 50),
    ]


def test_lots_give_batches_and_products_their_shelf_lives(odoo, opened):
    odoo.tables["expiry.picking.confirmation"] = {}
    milk = odoo.product("MILK", {}, use_expiration_date=True, expiration_time=10, removal_time=2)
    odoo.shelf[NORTH, milk, "qty_available"] = 9
    for quantity, removal in ((4, "2026-03-05 10:00:00"), (3, "2026-03-05 16:00:00"), (2, False)):
        dates = {"removal_date": removal, "expiration_date": "2026-03-07 10:00:00"}
        odoo.add("stock.quant", product_id=milk, quantity=quantity, **dates)
    with opened() as erp:
        (line,) = erp.stock([])
        assert erp.items([("North", "MILK")])["shelf_life_days"].item() == 8
    assert line["batches"] == [
        {"quantity": 7, "expiry_date": "2026-03-05"},
        {"quantity": 2, "expiry_date": "2026-03-07"},
    ]


@pytest.mark.parametrize("set_in", ["Odoo", "Restock"])
def test_a_transfer_is_drafted_as_one_and_never_as_a_purchase(odoo, sync, axe, operator, set_in):  # noqa: F811
    sync()
    assert [warehouse for warehouse, *_ in odoo.on_order()] == [NORTH]
    if set_in == "Odoo":
        resupply(odoo, warehouse_ids=[NORTH])
    else:
        row = {"location": "North", "sku": "AXE", "source": "South", "lead_time_days": 2}
        operator.post("/items", json={"rows": [row]}).raise_for_status()
    odoo.shelf[SOUTH, axe, "qty_available"] = 60

    def lines(*arguments, **options):
        report = json.loads(sync("--json", *arguments, **options).stdout)
        assert NORTH not in [warehouse for warehouse, *_ in odoo.on_order()]
        return {line["location"]: line for line in operator.get(f"/orders/{report['run']}").json()["lines"]}

    north = lines()["North"]
    assert (north["source"], north["planned_lead_time_days"]) == ("South", 2)
    assert odoo.in_transfers() == [(SOUTH, NORTH, north["quantity"])]
    assert ("has no route" in sync().stderr) == (set_in == "Restock")
    set_quantity(operator, 0)
    assert lines() and odoo.in_transfers() == []
    set_quantity(operator, 55)
    assert lines()["North"]["on_order"] == 0 and odoo.in_transfers() == [(SOUTH, NORTH, 55)]

    tomorrow = lines(day=DAY + timedelta(1))
    assert (tomorrow["North"]["on_order"], tomorrow["South"]["reserved"]) == (55, 55)


def test_a_transfer_that_someone_has_edited_is_left_and_not_doubled(odoo, sync, axe, operator):  # noqa: F811
    resupply(odoo, warehouse_ids=[NORTH])
    odoo.shelf[SOUTH, axe, "qty_available"] = 60
    sync()
    odoo.change("stock.move", max(odoo.tables["stock.move"]), product_qty=3, write_uid=BUYER)
    assert "left" in sync().stdout and odoo.in_transfers() == [(SOUTH, NORTH, 3)]


def test_a_sync_every_morning_orders_by_the_day(odoo, sync, admin, run_jobs):  # noqa: F811
    admin.patch("/settings", json={"period": "day"}).raise_for_status()
    bread = odoo.product("BREAD", {"delay": 1})
    for days in range(70):
        odoo.sell(bread, 10, f"{DAY - timedelta(days)} 12:00:00")
    sync(code=1)
    admin.post("/train", json={"forecaster": "moving_average", "policy": "newsvendor"})
    run_jobs()
    sync()
    ((_, vendor, [(_, quantity)]),) = odoo.on_order()
    assert vendor == ACME and 10 <= quantity <= 40
    run = json.loads(sync("--json", day=DAY + timedelta(1)).stdout)["run"]
    assert admin.get(f"/orders/{run}").json()["lines"][0]["on_order"] == quantity
