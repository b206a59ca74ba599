"""Stock files with lots that expire, customers who wait, and an item's newer terms."""

import pytest

from app.files.options import ReadOptions
from app.files.spec import Upload
from app.files.stock import read_stock
from app.services.ingest.item_fields import ORDERING


def read(text, **options):
    rows = read_stock(Upload(text.encode(), ReadOptions(**options)), ORDERING, "UTC").rows
    return {row["sku"]: row for row in rows.iter_rows(named=True)}


def batches(row):
    return row["batches"] and [(str(each["expiry_date"]), each["quantity"]) for each in row["batches"]]


LOTS = {
    "plain": "sku,on_hand,expiry_date\nA,4,2026-04-17\nA,4,2026-04-15\nB,3,\n",
    "with lots": "SKU;Batch;On hand;Best before\nA;L1;1;17.04.2026\nA;L2;3;17.04.2026\nA;L3;4;15.04.2026\nB;;3;\n",
    "odoo": (
        "Location,Product,Lot/Serial Number,Expiration Date,Quantity,Reserved Quantity,Unit\n"
        "WH/Stock,[A] Ale,L1,2026-04-17 10:00:00,4,0,Units\nWH/Stock,[A] Ale,L2,2026-04-15 10:00:00,4,0,Units\n"
        "WH/Stock,[B] Bolt,,,3,0,Units\n"
    ),
    "erpnext": "Item Code,Batch No,Expiry Date,Balance Qty\nA,L1,17-04-2026,4\nA,L2,15-04-2026,4\nB,L3,9999-12-31,3\n",
}


@pytest.mark.parametrize("text", LOTS.values(), ids=LOTS)
def test_rows_with_an_expiry_date_are_batches_that_add_up_to_the_stock(text):
    rows = read(text, blank={"on_order": "zero"})
    assert (rows["A"]["on_hand"], batches(rows["A"])) == (8, [("2026-04-15", 4), ("2026-04-17", 4)])
    assert (rows["B"]["on_hand"], batches(rows["B"])) == (3, None)


def test_a_batch_counts_once_beside_each_of_its_open_orders_and_not_when_it_is_blocked():
    text = "sku,on_hand,expiry,on_order,due_date,stock status\n"
    text += "A,4,2026-04-17,5,2026-04-20,\nA,4,2026-04-17,6,2026-04-27,\nA,9,2026-04-19,,,Blocked\n"
    row = read(text, status={"Blocked": "unavailable"})["A"]
    assert (row["on_hand"], batches(row), len(row["open_orders"])) == (4, [("2026-04-17", 4)], 2)


@pytest.mark.parametrize("owed", ["-5", "(5)", "5-"])
def test_stock_below_zero_and_the_newer_terms_are_read(owed):
    text = (
        f"SKU,Store,On hand,On order,Unmet demand,Shelf life (days),Source warehouse\nA,North,{owed},0,Backorder,3,DC\n"
    )
    row = read(text)["A"]
    assert [row[name] for name in ("on_hand", "unmet_demand", "shelf_life_days", "source")] == [
        -5,
        "Backorder",
        3,
        "DC",
    ]


@pytest.mark.parametrize(("in_file", "stored"), [("Centre", []), ("", ["Centre"])])
def test_a_source_is_not_pooled_with_the_locations_that_it_supplies(in_file, stored):
    text = f"location,sku,on_hand,on_order,source\nNorth,A,1,0,{in_file}\nSouth,A,2,0,{in_file}\nCentre,A,7,0,\n"
    rows = read_stock(Upload(text.encode(), ReadOptions()), ORDERING, "UTC", ["default"], "default", stored).rows
    assert rows["location", "on_hand"].rows() == [("default", 3), ("Centre", 7)]
