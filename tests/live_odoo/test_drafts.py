"""What the sync writes in Odoo, and what it leaves alone."""

import os
import random
import subprocess
import time
from collections import Counter
from datetime import timedelta

from tests.connectors.odoo_double import BLANK
from tests.live_odoo.company import RIGHTS, Company, monday
from tests.processes import RESTOCK, free_port

DAY = monday()


def order_of(company, warehouse, code):
    [order] = [each for each in company.orders() if each["warehouse"] == warehouse and code in each["lines"]]
    return order


def test_there_is_a_draft_for_each_vendor_and_warehouse_in_the_vendors_terms(company, cron):
    terms = company.create("account.payment.term", name="Acme's", company_id=company.id)
    company.write("res.partner", company.partner("Acme"), property_supplier_payment_term_id=terms)
    shown = cron.run("--order-date", DAY, "--dry-run").stdout
    assert "for Acme at North" in shown and "Dozens" in shown
    assert not company.orders() and not cron.rows("/orders")

    planned = cron.sync(DAY, "--dry-run")["orders"]
    assert [order | {"reference": None} for order in cron.sync(DAY)["orders"]] == planned
    orders = company.orders()
    assert sorted((order["warehouse"], *order["lines"]) for order in orders) == [
        (warehouse, *codes) for warehouse in ("North", "South") for codes in (("AXE", "BOLT"), ("CUP",))
    ]
    acme = order_of(company, "South", "BOLT")
    bolts = acme["lines"]["BOLT"]
    assert (acme["partner_id"], acme["date_order"][:10]) == (company.partner("Acme"), str(DAY))
    assert (bolts["product_uom_id"], bolts["price_unit"]) == (company.dozens, 9)
    assert bolts["date_planned"][:10] == str(DAY + timedelta(7))
    assert company.read("purchase.order", [["id", "=", acme["id"]]], "payment_term_id")[0]["payment_term_id"] == terms
    assert {order["action"] for order in cron.sync(DAY)["orders"]} == {"unchanged"}
    assert company.orders() == orders


def test_a_planners_change_updates_its_draft_and_a_line_of_zero_goes(company, cron):
    cron.sync(DAY)
    before, name = company.drafted(), order_of(company, "North", "AXE")["name"]
    changes = [("North", "AXE", 500), ("North", "BOLT", 70), ("South", "AXE", 0), ("South", "CUP", 0)]
    made = [cron.set_quantity(DAY, *change) for change in changes]
    cron.sync(DAY)
    expected = before | {(place, code): quantity for place, code, quantity in changes}
    assert company.drafted() == {series: quantity for series, quantity in expected.items() if quantity}
    revised = order_of(company, "North", "AXE")
    assert (revised["name"], revised["lines"]["BOLT"]["price_unit"], len(company.orders())) == (name, 0.75, 3)

    for override in made:
        cron.service.http.delete(f"/overrides/{override['id']}").raise_for_status()
    cron.sync(DAY)
    assert company.drafted() == before


def test_an_earlier_dates_drafts_are_on_order_and_still_follow_the_planner(company, cron):
    earlier = DAY - timedelta(7)
    cron.sync(earlier)
    cron.set_quantity(earlier, "North", "AXE", 900)
    run = cron.get(f"/orders/{cron.sync(DAY)['run']}")
    waiting = company.drafted(["origin", "like", str(earlier)])
    assert waiting["North", "AXE"] == 900
    assert {(line["location"], line["sku"]): line["on_order"] for line in run["lines"]} == waiting
    assert company.drafted()["North", "AXE"] == 900


def test_an_order_that_someone_confirmed_edited_or_cancelled_is_never_touched_or_doubled(company, cron):
    cron.sync(DAY)
    company.confirm(order_of(company, "North", "AXE")["id"], DAY)
    company.write("purchase.order.line", order_of(company, "North", "CUP")["lines"]["CUP"]["id"], product_qty=1)
    company.write("purchase.order.line", order_of(company, "South", "AXE")["lines"]["AXE"]["id"], name="Sharp ones")
    company.call("purchase.order", "button_cancel", ids=[order_of(company, "South", "CUP")["id"]])
    before = company.orders()
    for warehouse in company.warehouses:
        for code in ("AXE", "CUP"):
            cron.set_quantity(DAY, warehouse, code, 333)
    assert [order["action"] for order in cron.sync(DAY)["orders"]] == ["left"] * 4
    assert company.orders() == before


def test_twenty_kills_at_random_moments_double_nothing(company, cron):
    command, rng = [*RESTOCK, "odoo", "sync", "--order-date", str(DAY)], random.Random(0)
    variables, caught = os.environ | cron.variables, Counter()

    def seconds(**changed):
        start = time.monotonic()
        subprocess.run(command, env=variables | changed, capture_output=True)
        return time.monotonic() - start

    cron.sync(DAY, "--dry-run")
    starting, whole = seconds(ODOO_KEY="wrong"), seconds()
    wanted = dict.fromkeys(company.drafted())
    while caught.total() < 20:
        wanted = {series: rng.choice([0, 0, 24, 48, 96]) for series in wanted}
        for series, quantity in wanted.items():
            cron.set_quantity(DAY, *series, quantity)
        before, expected = company.drafted(), {series: quantity for series, quantity in wanted.items() if quantity}
        with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL) as process:
            # Half of the kills are aimed at the writing, which is a small part of the time.
            if rng.random() < 0.5:
                time.sleep(rng.uniform(starting, whole))
            else:
                runs = cron.get("/orders")["total"]
                while process.poll() is None and cron.get("/orders")["total"] == runs:
                    time.sleep(0.02)
                time.sleep(rng.uniform(0, 0.5))
            process.kill()
        if process.returncode != 0:
            assert process.returncode == -9
            now = company.drafted()
            caught["before writing" if now == before else "after" if now == expected else "while writing"] += 1
        cron.sync(DAY)
        orders = company.orders()
        assert company.drafted() == expected
        assert len(orders) == len({(place, code == "CUP") for place, code in expected})
    print(dict(caught))
    assert caught["while writing"]


def test_each_fault_is_named(company, cron):
    assert "does not accept the key" in cron.run(code=1, ODOO_KEY="not-the-key").stderr
    assert "no database 'other'" in cron.run(code=1, ODOO_DATABASE="other").stderr
    assert "does not answer" in cron.run(code=75, ODOO_URL=f"http://127.0.0.1:{free_port()}").stderr
    assert "is no Odoo" in cron.run(code=1, ODOO_URL=cron.service.url).stderr
    assert "no company named 'Nobody'" in cron.run("--company", "Nobody", code=1).stderr
    purchase, sales, stock = RIGHTS
    assert "lacks a right" in cron.run(code=1, ODOO_KEY=company.key([sales, stock])).stderr
    own_only = company.key([purchase, "sales_team.group_sale_salesman", stock])
    assert "only their own sales" in cron.run(code=1, ODOO_KEY=own_only).stderr

    company.product(False, "Acme")
    company.product("LOOSE")
    company.past_sales([("North", monday(week), {False: 5, "LOOSE": 5}) for week in range(1, 9)])
    notes = cron.run("--order-date", DAY).stderr
    assert "have no code, and are left out: 1 (Product False)" in notes
    assert "have no vendor, so no draft can hold them: 1 (LOOSE)" in notes
    assert {code for _, code in company.drafted()} == {"AXE", "BOLT", "CUP"}


def test_the_odoo_in_memory_has_the_real_ones_fields_and_types():
    company = Company("North")
    kinds = {"many2one": int, "integer": int, "float": float, "boolean": bool, "many2many": list}
    for model, record in BLANK.items():
        real = company.call(model, "fields_get", attributes=["type"])
        for name, value in record.items():
            kind = kinds.get(real[name]["type"], str)
            assert value is False or type(value) is kind, (model, name)
