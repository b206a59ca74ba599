"""What is read from Odoo, and under which names and units."""

from datetime import date, timedelta

import httpx
import pytest

from app.connectors.erp import SyncRefused, TryLater
from app.connectors.odoo import api
from tests.connectors.odoo_double import BEST, DAY, DOZENS, EUROS, GRAMS, KILOS, NORTH, NOW, SOUTH, error

FRIDAY = DAY - timedelta(3)


@pytest.fixture
def sales(opened):
    def read(**options):
        with opened(**options) as erp:
            return erp.history().sales.rows()

    return read


def test_sales_are_confirmed_lines_in_stock_units_by_warehouse_and_local_day(odoo, sales):
    axe, flour = odoo.product(" AXE "), odoo.product("FLOUR", uom_id=KILOS)
    odoo.sell(axe, 2)
    odoo.sell(axe, 1, product_uom_id=DOZENS)
    odoo.sell(axe, 5, f"{FRIDAY} 23:30:00", warehouse_id=SOUTH)
    odoo.sell(flour, 250, product_uom_id=GRAMS)
    for state in ("draft", "sent", "cancel"):
        odoo.sell(axe, 100, state=state)
    odoo.sell(axe, 100, warehouse_id=False)  # a drop shipment
    odoo.sell(axe, 100, NOW)
    odoo.sell(odoo.product("FITTING", is_storable=False), 100)
    odoo.sell(False, 0)
    assert sales(zone="Europe/Berlin") == [
        ("North", "AXE", FRIDAY, 14),
        ("North", "FLOUR", FRIDAY, 0.25),
        ("South", "AXE", FRIDAY + timedelta(1), 5),
    ]
    assert sales(zone="Europe/Berlin", since=FRIDAY + timedelta(1)) == [("South", "AXE", FRIDAY + timedelta(1), 5)]


def test_a_later_sync_pulls_only_what_changed_and_misses_nothing(odoo, opened, sales, monkeypatch):
    monkeypatch.setattr(api, "PAGE", 7)
    axe = odoo.product("AXE")
    first, raised, deleted, *_ = (odoo.sell(axe, 1, f"{DAY - timedelta(days)} 12:00:00") for days in range(30, 0, -1))
    unseen = odoo.sell(axe, 10, state="draft")
    assert len(sales()) == 30

    odoo.pulled.clear()
    odoo.change("sale.order", first - 1, state="cancel")
    odoo.change("sale.order.line", raised, product_uom_qty=4.0)
    del odoo.tables["sale.order.line"][deleted]
    odoo.tables["sale.order.line"][unseen]["state"] = odoo.tables["sale.order"][unseen - 1]["state"] = "sale"
    later = sales()
    assert (odoo.pulled["sale.order.line"], odoo.pulled["product.product"]) == (3, 0)
    assert sum(row[-1] for row in later) == 30 - 1 + 3 - 1 + 10
    assert later == sales(full=True)
    with opened() as erp:
        assert erp.history().since == DAY - timedelta(30)


def test_a_damaged_cache_is_pulled_again(odoo, sales, tmp_path):
    odoo.sell(odoo.product("AXE"), 2)
    before = sales()
    for file in tmp_path.rglob("*.parquet"):
        file.write_bytes(b"")
    assert sales() == before


def test_terms_are_the_first_vendors_in_stock_units_and_the_companys_currency(odoo, opened):
    by_the_dozen = {"product_uom_id": DOZENS, "currency_id": EUROS, "min_qty": 2.0, "price": 12.0, "discount": 20.0}
    expired, second = {"partner_id": BEST, "sequence": 0, "date_end": "2025-12-31"}, {"partner_id": BEST, "sequence": 2}
    odoo.product("BOLT", expired, by_the_dozen, by_the_dozen | {"min_qty": 50.0, "price": 6.0}, second)
    odoo.product("UNPRICED", {"price": 0.0}, lst_price=1.0)
    with opened() as erp:
        bolt, unpriced = erp.items([("North", "BOLT"), ("North", "UNPRICED")]).to_dicts()
    terms = [
        bolt[name] for name in ("supplier", "lead_time_days", "min_order", "pack_size", "unit_cost", "selling_price")
    ]
    assert terms == ["Acme", 7, 24, 12, pytest.approx(1), 10]
    assert (unpriced["unit_cost"], unpriced["selling_price"]) == (4, None)


def test_products_that_cannot_be_told_apart_or_bought_are_named(odoo, opened):
    products = [odoo.product(False, {}, name="Loose"), odoo.product("TWIN", {}), odoo.product("TWIN", {})]
    products += [odoo.product("NEW", {}, active=False), odoo.product("NEW")]
    for product in products:
        odoo.sell(product, 1)
    with opened() as erp:
        assert erp.history().sales.rows() == [("North", "NEW", FRIDAY, 1)]
        assert [note.split(". ")[0] for note in erp.notes] == [
            "Products of Shop that have no code, and are left out: 1 (Loose)",
            "Products of Shop that share a code, and are left out: 2 (TWIN)",
            "Products of Shop that have no vendor, so no draft can hold them: 1 (NEW)",
        ]


def test_point_of_sale_is_said_to_be_left_out(odoo, opened):
    odoo.tables["pos.order"] = {}
    with opened() as erp:
        assert "Point of Sale" in erp.notes[0]


def test_open_orders_are_drafts_and_what_is_still_to_come_in(odoo, opened):
    axe, archived = odoo.product("AXE", {}), odoo.product("OLD", {}, active=False)
    odoo.product("IDLE", {})
    odoo.shelf = {(NORTH, axe, "qty_available"): 9.0, (NORTH, axe, "outgoing_qty"): 4.0}
    odoo.shelf[NORTH, archived, "qty_available"] = 3.0
    draft = odoo.add("purchase.order", name="P1", date_order="2026-02-20 12:00:00")
    waiting = {"product_qty": 2.0, "product_uom_id": DOZENS, "date_planned": "2026-02-27 12:00:00"}
    odoo.add("purchase.order.line", order_id=draft, product_id=axe, **waiting)
    order = odoo.add("purchase.order", name="P2", state="purchase", date_approve="2026-02-10 12:00:00")
    line = odoo.add("purchase.order.line", order_id=order, product_id=axe, date_planned="2026-02-17 12:00:00")
    part = {"product_id": axe, "purchase_line_id": line, "date": "2026-02-19 12:00:00"}
    odoo.add("stock.move", **part, state="done", quantity=1.0, product_uom=DOZENS)
    odoo.add("stock.move", **part, state="done", quantity=12.0)
    odoo.add("stock.move", **part, state="done", quantity=5.0, location_id=NORTH, location_dest_id=99)
    odoo.add("stock.move", **part, product_qty=6.0)
    odoo.add("stock.move", product_id=axe, product_qty=50.0, location_id=NORTH)
    with opened() as erp:
        [item], [receipt] = erp.stock({("North", "OLD")}), erp.history().receipts.rows()
    assert (item["location"], item["sku"], item["on_hand"], item["reserved"]) == ("North", "AXE", 9, 4)
    assert item["open_orders"] == [
        {"reference": "P1", "quantity": 24, "due_date": str(DAY + timedelta(7))},
        {"reference": "P2", "quantity": 6, "due_date": "2026-02-19", "order_date": "2026-02-10"},
    ]
    assert receipt == ("North", "AXE", "P2", "Acme", date(2026, 2, 10), date(2026, 2, 19), 24, date(2026, 2, 17))


def version(*info):
    result = {"server_version": f"{info[0]}.{info[1]}", "server_version_info": [*info, 0, "final", 0, ""]}
    return httpx.Response(200, json={"jsonrpc": "2.0", "id": None, "result": result})


NO_PAGE = httpx.Response(404, html="<!DOCTYPE html>\n<title>404 Not Found</title>")
DENIED = "You are not allowed to access 'Purchase Order' (purchase.order) records."


@pytest.mark.parametrize(
    ("reply", "about", "kind", "words"),
    [
        (error(401, "werkzeug.exceptions.Unauthorized", "Invalid apikey"), None, SyncRefused, "not accept the key"),
        (error(403, "odoo.exceptions.AccessError", DENIED), None, SyncRefused, "lacks a right.*'Purchase Order'"),
        (error(404, "werkzeug.exceptions.NotFound", "the model 'x' does not exist"), None, SyncRefused, "lacks an app"),
        (httpx.Response(502, html="Bad gateway"), None, TryLater, "away or busy"),
        (NO_PAGE, version(18, 0), SyncRefused, "Odoo 18.0 is too old"),
        (NO_PAGE, version("saas~17", 4), SyncRefused, "too old"),
        (NO_PAGE, version(19, 0), SyncRefused, "Set ODOO_DATABASE"),
        (NO_PAGE, NO_PAGE, SyncRefused, "is no Odoo"),
    ],
)
def test_a_fault_is_named(odoo, opened, reply, about, kind, words):
    odoo.before = lambda model, method, body: about if method == "version_info" else reply
    with pytest.raises(kind, match=words), opened():
        pass


def test_one_sync_runs_at_a_time(opened):
    with opened(), pytest.raises(TryLater, match="Another sync"), opened():
        pass
