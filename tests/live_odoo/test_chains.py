"""A warehouse that another resupplies, by the sync and by files, and lots that expire."""

from collections import Counter
from datetime import timedelta

from tests.live_odoo.company import RIGHTS, monday, noon

DAY = monday()


def moved(company):
    """Stock units in draft transfers from South to North, by code."""
    codes, total = {id: code for code, id in company.products.items()}, Counter()
    ends = {"location_id": "South", "location_dest_id": "North"}
    route = [[end, "=", company.warehouses[name]["lot_stock_id"]] for end, name in ends.items()]
    for move in company.read("stock.move", [["state", "=", "draft"], *route], "product_id", "product_qty"):
        total[codes[move["product_id"]]] += move["product_qty"]
    return dict(+total)


def test_a_resupplied_warehouse_gets_transfers_by_the_sync_and_by_a_file(company, cron):
    north, south = (company.warehouses[name]["id"] for name in ("North", "South"))
    company.write("stock.warehouse", north, resupply_wh_ids=[[6, 0, [south]]])
    (route,) = company.read("stock.route", [["supplied_wh_id", "=", north]], "id")
    company.write("product.product", [company.products[code] for code in ("AXE", "BOLT")], route_ids=[[4, route["id"]]])
    company.count("South", {"AXE": 500, "BOLT": 900})

    def transfers():
        return {
            line["sku"]: line["quantity"]
            for line in cron.get("/orders/current/lines", kind="transfer", only="to_order")["items"]
        }

    cron.sync(DAY)
    assert moved(company) == transfers() and set(moved(company)) == {"AXE", "BOLT"}
    assert [code for place, code in company.drafted() if place == "North"] == ["CUP"]
    assert [each["action"] for each in cron.sync(DAY)["transfers"]] == ["unchanged"]
    cron.set_quantity(DAY, "North", "AXE", 77)
    assert [each["action"] for each in cron.sync(DAY)["transfers"]] == ["updated"]
    assert moved(company)["AXE"] == 77

    zeros = [cron.set_quantity(DAY, "North", code, 0) for code in ("AXE", "BOLT")]
    assert [each["action"] for each in cron.sync(DAY)["transfers"]] == ["removed"]
    assert not moved(company) and not cron.sync(DAY)["transfers"]

    cron.service.http.delete(f"/overrides/{zeros[1]['id']}").raise_for_status()
    keeper, query = (
        company.user(RIGHTS),
        {"layout": "odoo", "kind": "transfer", "short_names": "North:NORTH;South:SOUTH"},
    )
    for quantity in (77, 0):
        cron.set_quantity(DAY, "North", "AXE", quantity)
        file = cron.service.http.get("/orders/current/download", params=query | {"company": company.name})
        (imported,) = keeper.import_file("stock.picking", "transfers.csv", file.raise_for_status().content)
        assert moved(company) == transfers()

    sent = moved(company)["BOLT"]
    company.call("stock.picking", "action_confirm", ids=[imported])
    cron.sync(DAY)
    lines = {line["location"]: line for line in cron.get("/orders/current/lines", search="BOLT")["items"]}
    assert (lines["North"]["on_order"], lines["South"]["reserved"]) == (sent, sent)


def test_lots_give_batches_once_expiry_dates_are_turned_on(company, cron):
    (module,) = company.call("ir.module.module", "search", domain=[["name", "=", "product_expiry"]])
    company.call("ir.module.module", "button_immediate_install", ids=[module])
    cup = company.products["CUP"]
    company.write("product.product", cup, tracking="lot", use_expiration_date=True, expiration_time=30)
    ends = [DAY + timedelta(days) for days in (12, 20)]
    for end in ends:
        lot = company.create("stock.lot", name=str(end), product_id=cup, expiration_date=noon(end))
        company.count("North", {"CUP": 5}, lot_id=lot)
    items = cron.get(f"/orders/{cron.sync(DAY)['run']}")["items"]
    (item,) = (item for item in items if (item["location"], item["sku"]) == ("North", "CUP"))
    assert (item["on_hand"], item["shelf_life_days"]) == (10, 30)
    assert item["batches"] == [{"quantity": 5, "expiry_date": str(end)} for end in ends]
