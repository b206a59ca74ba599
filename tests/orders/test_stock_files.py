"""A stock file in place of JSON."""

import polars as pl
import pytest

from tests.data.conftest import answers_offered, query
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


def stock_of(shop, text, **params):
    """Each SKU's units on hand, reserved and on order."""
    run = ok(send(shop, text, **params))
    items = ok(shop.http.get(f"/orders/{run['id']}"))["items"]
    return {
        each["sku"]: (each["on_hand"], each["reserved"] or 0, line["on_order"])
        for each, line in zip(items, run["lines"], strict=True)
    }


DUE = day(7)
SHOPIFY = """Handle,Title,Option1 Value,SKU,HS Code,Location,Bin name,Incoming (not editable),\
Unavailable (not editable),Committed (not editable),Available (not editable),On hand (current),On hand (new)
axe,Axe,Small,A,820140,Shop,,4,1,2,7,10,
bolt,Bolt,Small,B,731815,Shop,,not stocked,not stocked,not stocked,not stocked,not stocked,
"""
PLAIN = {
    "any reservation": (
        "Item Code,Actual Qty,Planned Qty,Ordered Qty,Reserved Qty,Reserved for Production,"
        "Reserved for Production Plan,Projected Qty\nA,60,0,0,1,1,53,5",
        (60, 55, 0),
    ),
    "mostly received": (
        f"Item Code,Stock,Ordered Qty,Received Qty,Pending Qty,Required By\nA,10,100,95,5,{DUE}",
        (10, 0, 5),
    ),
    "equal batches": ("sku,Batch,on_hand,on_order,due_date\nA,L1,24,0,\nA,L2,24,0,", (48, 0, 0)),
    "a batch with two orders": (
        f"sku,Lot,on_hand,on_order,due_date\nA,1,24,3,{DUE}\nA,1,24,4,{DUE}\nA,2,6,,",
        (30, 0, 7),
    ),
    "not stocked": ("SKU,On hand,Incoming\nA,10,0\nB,not stocked,not stocked", (10, 0, 0)),
    "shopify": (SHOPIFY, (10, 3, 4)),
    "figures that are no stock": (
        "SKU,On hand,On order,Weight,Barcode,Value,Available\nA,10,2,3,40063813,99,10",
        (10, 0, 2),
    ),
    "the status of an order": (f"sku,on_hand,on_order,due_date,Status\nA,1,2,{DUE},Open", (1, 0, 2)),
    "an end that is never": ("sku,on_hand,on_order,discontinue_date\nA,1,2,9999-12-31", (1, 0, 2)),
}
DOUBTFUL = {
    "an unknown figure": (
        "sku,on_hand,on_order,Gesperrt\nA,10,5,4",
        {"ignore=Gesperrt": (10, 0, 5), "map=also_reserved:Gesperrt": (10, 4, 5), "map=on_order:Gesperrt": (10, 0, 4)}
        | {"map=also_on_order:Gesperrt": (10, 0, 9), "map=already_received:Gesperrt": (10, 0, 1)},
    ),
    "rows that may be batches": (
        "sku,Charge,on_hand,on_order,due_date\nA,x,24,0,\nA,y,24,0,",
        {"repeat=on_hand:add": (48, 0, 0), "repeat=on_hand:once": (24, 0, 0)},
    ),
    "an order beside each batch": (
        "sku,Batch,on_hand,on_order\nA,x,24,5\nA,y,6,5",
        {"repeat=on_order:once": (30, 0, 5), "repeat=on_order:add": (30, 0, 10)},
    ),
    "a cancelled order": (
        f"sku,on_hand,on_order,due_date,Status\nA,1,2,{DUE},Open\nA,1,9,{DUE},Cancelled",
        {"status=Cancelled:closed": (1, 0, 2), "status=Cancelled:keep": (1, 0, 11), "ignore=Status": (1, 0, 11)},
    ),
    "a blocked batch": (
        "sku,Batch,on_hand,on_order,Quality\nA,x,24,0,Good\nA,y,6,0,Blocked",
        {"status=Blocked:unavailable": (24, 0, 0), "status=Blocked:keep": (30, 0, 0), "ignore=Quality": (30, 0, 0)},
    ),
    "cases": ("sku,on_hand,on_order,UOM\nA,2,1,Case", {"unit=Case:6": (12, 0, 6), "unit=A/Case:6": (12, 0, 6)}),
}


@pytest.mark.parametrize("name", PLAIN)
def test_a_stock_file_whose_cells_settle_it_needs_no_answer(shop, name):
    assert stock_of(shop, PLAIN[name][0]) == {"A": PLAIN[name][1]}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_a_doubt_about_stock_is_asked_each_answer_settles_it_and_the_last_is_remembered(shop, name):
    text, outcomes = DOUBTFUL[name]
    assert {each.replace("NUMBER", "6") for each in answers_offered(send(shop, text).json())} == set(outcomes)
    for answer, expected in outcomes.items():
        assert stock_of(shop, text, **query(answer)) == stock_of(shop, text) == {"A": expected}
        ok(shop.http.delete(f"/answers/{ok(shop.http.get('/answers'))['items'][0]['id']}"))


def test_reservations_are_not_taken_off_stock_that_is_already_net_of_them(shop):
    assert stock_of(shop, "SKU,Available,Committed,Incoming\nA,7,3,0", map="on_hand:Available") == {"A": (7, 0, 0)}


def test_stock_may_have_a_column_for_each_warehouse(shop):
    text = "SKU,North,South,Total,On order\nA,3,4,7,2"
    assert "across=location" in answers_offered(send(shop, text).json())
    assert stock_of(shop, text, across="location") == {"A": (7, 0, 2)}


def test_a_file_none_of_whose_skus_has_sales_gets_a_warning(shop):
    warnings = [ok(send(shop, f"sku,on_hand\n{sku},1"))["reading"]["warnings"] for sku in ("A", "Axe")]
    assert (warnings[0], "None of the file's SKUs" in warnings[1][0]) == ([], True)
