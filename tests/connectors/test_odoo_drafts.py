"""Drafts are made equal to the orders, whatever has happened in between."""

import copy
from contextlib import suppress
from datetime import timedelta
from itertools import count

import pytest

from tests.connectors.odoo_double import ACME, BEST, BUYER, DAY, DOZENS, EUROS, NORTH, SOUTH, UNITS

FIRST = {("North", "AXE"): 10, ("North", "BOLT"): 24, ("North", "CUP"): 5, ("South", "AXE"): 3}
SECOND = {("North", "AXE"): 0, ("North", "BOLT"): 36, ("North", "CUP"): 0, ("South", "AXE"): 3, ("South", "CUP"): 8}
SECOND_IN_ODOO = [(NORTH, ACME, [("BOLT", 3)]), (SOUTH, ACME, [("AXE", 3)]), (SOUTH, BEST, [("CUP", 8)])]


class Killed(BaseException):
    pass


@pytest.fixture
def draft(odoo, opened):
    odoo.product("AXE", {})
    dozen = {"product_uom_id": DOZENS, "price": 9.0}
    odoo.product("BOLT", dozen, dozen | {"min_qty": 10.0, "price": 6.0, "currency_id": EUROS})
    odoo.product("CUP", {"partner_id": BEST, "delay": 20})

    def write(quantities, day=DAY, dry_run=False):
        with opened() as erp:
            return [outcome.action for outcome in erp.draft(day, quantities, dry_run)]

    return write


def north_acme(odoo):
    return min(odoo.tables["purchase.order"])


def test_drafts_follow_the_orders_and_a_dry_run_only_says_how(odoo, draft):
    assert draft(FIRST, dry_run=True) == ["created"] * 3
    assert not odoo.on_order()
    assert draft(FIRST) == ["created"] * 3
    assert draft(FIRST) == ["unchanged"] * 3
    before = odoo.on_order()
    said = draft(SECOND, dry_run=True)
    assert odoo.on_order() == before
    assert draft(SECOND) == said == ["updated", "removed", "unchanged", "created"]
    assert odoo.on_order() == SECOND_IN_ODOO


@pytest.mark.parametrize(
    ("quantity", "line"), [(24, (2, DOZENS, 9)), (120, (10, DOZENS, 7.5)), (70, (70, UNITS, 0.75))]
)
def test_a_line_has_the_vendors_unit_and_its_price_for_that_quantity(odoo, draft, quantity, line):
    draft({("North", "BOLT"): quantity})
    [made] = odoo.lines_of(north_acme(odoo))
    assert (made["product_qty"], made["product_uom_id"], made["price_unit"]) == line
    assert made["date_planned"] == f"{DAY + timedelta(7)} 12:00:00"


def test_a_kill_before_any_call_doubles_nothing(odoo, draft):
    draft(FIRST)
    start = copy.deepcopy(odoo.tables)
    for fatal in count():
        odoo.tables, calls = copy.deepcopy(start), count()

        def kill(*_, calls=calls, fatal=fatal):
            if next(calls) == fatal:
                raise Killed

        odoo.before = kill
        with suppress(Killed):
            draft(SECOND)
            break
        draft(SECOND)
        assert odoo.on_order() == SECOND_IN_ODOO
    assert fatal > 20


def test_a_call_that_odoo_runs_twice_doubles_nothing(odoo, draft):
    draft(FIRST)

    def also_run(model, method, body):
        if method in ("write", "web_save"):
            getattr(odoo, method)(model, **body)

    odoo.before = also_run
    draft(SECOND)
    assert odoo.on_order() == SECOND_IN_ODOO


@pytest.mark.parametrize(
    ("header", "line"),
    [
        *(({"state": state}, {}) for state in ("sent", "to approve", "purchase", "cancel")),
        *(({name: value}, {}) for name, value in (("partner_id", BEST), ("note", "<p>Ring</p>"), ("write_uid", BUYER))),
        *(({}, {name: value}) for name, value in (("product_qty", 1.0), ("price_unit", 4.99), ("write_uid", BUYER))),
        ({}, {"write_date": "2026-03-02 09:00:00"}),
    ],
)
def test_an_order_that_someone_has_touched_is_left_and_gets_no_second(odoo, draft, header, line):
    draft({("North", "AXE"): 10})
    odoo.change("purchase.order", north_acme(odoo), **header)
    odoo.change("purchase.order.line", odoo.lines_of(north_acme(odoo))[0]["id"], **line)
    before = odoo.on_order()
    assert draft({("North", "AXE"): 500, ("North", "BOLT"): 12}) == draft({}) == ["left"]
    assert odoo.on_order() == before


def test_an_order_that_is_confirmed_during_the_sync_is_left(odoo, draft):
    draft(FIRST)
    first, second, _ = sorted(odoo.tables["purchase.order"])

    def confirm(model, method, body):
        if method == "write" and body["ids"] == [first]:
            odoo.change("purchase.order", second, state="purchase")

    odoo.before = confirm
    assert draft(SECOND)[:2] == ["updated", "left"]
    assert (NORTH, BEST, [("CUP", 5)]) in odoo.on_order()


def test_a_confirmed_line_is_not_ordered_again_from_a_new_vendor(odoo, draft):
    draft({("North", "AXE"): 10})
    odoo.change("purchase.order", north_acme(odoo), state="purchase")
    odoo.change("product.supplierinfo", min(odoo.tables["product.supplierinfo"]), partner_id=BEST)
    assert draft({("North", "AXE"): 10}) == ["left"]


def test_only_the_order_dates_own_drafts_are_not_on_order(odoo, opened, draft):
    draft({("North", "AXE"): 10})
    with opened() as erp:
        assert erp.stock(set()) == []
    with opened(DAY + timedelta(1)) as erp:
        assert [entry["quantity"] for item in erp.stock(set()) for entry in item["open_orders"]] == [10]
        assert erp.drafted_dates() == {DAY}
        assert [each.action for each in erp.draft(DAY, {("North", "AXE"): 20, ("South", "CUP"): 5}, False)] == [
            "updated"
        ]
