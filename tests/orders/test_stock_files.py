"""A stock file in place of JSON."""

import polars as pl

from tests.orders.conftest import day, item, ok

ERPNEXT = """Item Code,Item Name,Warehouse,UOM,Actual Qty,Planned Qty,Requested Qty,Ordered Qty,Reserved Qty,\
Reserved for Production,Projected Qty,Reorder Level,Reorder Qty,Shortage Qty
A,Axe,Stores - X,Nos,4,0,0,6,1,0,9,0,0,0
A,Axe,Shop - X,Nos,3,0,2,0,0,1,4,0,0,0
B,Bolt,Stores - X,Nos,50,0,0,0,0,0,50,0,0,0
Total,,,,57,0,2,6,1,1,63,0,0,0
"""


def send(shop, text, **params):
    return shop.http.post("/orders", content=text, params={"order_date": day(0)} | params)


def test_a_file_is_the_same_call_as_its_json(shop):
    orders = [{"reference": f"PO-{n}", "quantity": n, "due_date": day(n)} for n in (2, 9)]
    as_json = shop.order(item("A", 3.5, open_orders=orders, pack_size=2), item("B", 1, open_orders=[]), dry_run=True)
    text = "SKU;On hand;On order;Due date;Reference;Pack size\n"
    text += f"A;3,5;2;{day(2)};PO-2;2\nB;1;;;;\nA;3,5;9;{day(9)};PO-9;2\n"
    as_file = ok(send(shop, text))
    assert as_file["lines"] == as_json["lines"]
    assert as_file["reading"]["columns"]["on_hand"] == "On hand"
    as_form = shop.http.post("/orders", files={"file": text}, params={"order_date": day(0)})
    assert ok(as_form)["id"] == as_file["id"]


def test_erpnexts_report_is_read_for_what_is_really_there_and_pooled_like_its_sales(shop):
    run = ok(send(shop, ERPNEXT))
    axe, bolt = ok(shop.http.get(f"/orders/{run['id']}"))["items"]
    assert (axe["location"], axe["on_hand"], axe["reserved"], bolt["on_hand"]) == ("default", 7, 2, 50)
    assert (run["lines"][0]["on_order"], "undated_order" in run["lines"][0]["flags"]) == (8, True)


def test_options_for_a_file_are_in_the_query(shop):
    text = "sku,on_hand,in_transit_1,unit_cost,supplier\nA,0,2,1,A:B\nB,0,,1,Best\n"
    run = ok(send(shop, text, budget=20, supplier_minimum="A:B:12", dry_run=True))
    assert (run["supplier_minimums"], sum(line["value"] for line in run["lines"]), shop.runs()) == ({"A:B": 12}, 20, 0)
    as_csv = shop.http.post(f"/orders?order_date={day(0)}", content=text, headers={"Accept": "text/csv"})
    assert as_csv.text.startswith("location,sku,quantity,arrival_date,flags")


def test_a_file_that_could_be_misread_is_refused(shop):
    faults = {
        "on_hand": "Item Code,Projected Qty\nA,9\n",
        "on_order": "sku,on_hand,Bestellt\nA,1,50\n",
        "sku": "sku,on_hand,on_order\nA,1,0\nA,2,0\n",
        "shortage_cost": "sku,on_hand,on_order,holding_cost\nA,1,0,2\n",
        "pack_size": "sku,on_hand,on_order,pack_size\nA,1,0,0\n",
    }
    for field, text in faults.items():
        reply = send(shop, text)
        assert (reply.status_code, reply.json()["field"]) == (422, field)
    assert ok(send(shop, faults["on_order"], map="on_order:Bestellt"))["lines"][0]["on_order"] == 50


def test_vn2s_initial_state_is_read_as_published(empty_shop, shared_data):
    ok(empty_shop.http.post("/sales", content=(shared_data / "vn2/Week 0 - 2024-04-08 - Sales.csv").read_bytes()))
    empty_shop.train()
    path = shared_data / "vn2/Week 0 - 2024-04-08 - Initial State.csv"
    state = pl.read_csv(path).select("Store", "Product", "End Inventory", "In Transit W+1", "In Transit W+2")
    items = [item(str(sku), on_hand, location=str(store), in_transit=due) for store, sku, on_hand, *due in state.rows()]
    as_json = empty_shop.order(*items, order_date="2024-04-15", dry_run=True)
    assert ok(send(empty_shop, path.read_bytes(), order_date="2024-04-15"))["lines"] == as_json["lines"]
    assert len(as_json["lines"]) == 599
