"""Transfers at the planner's desk: apart from purchases in every total and file, and placed like them."""

import pytest

from tests.orders.conftest import day, item, ok, table

STORES = ("North", "South")


@pytest.fixture
def chain(empty_shop):
    """North and South each sell 20 of A a week, which Centre buys from Acme and sends on in 10 days."""
    for store in STORES:
        empty_shop.sell({"A": [20] * 12}, store)
    stores = ({"location": store, "sku": "A", "source": "Centre", "lead_time_days": 10} for store in STORES)
    empty_shop.describe({"sku": "A", "supplier": "Acme", "unit_cost": 2}, *stores)
    empty_shop.train()
    return empty_shop


def order(chain, centre=100, days=0, north=()):
    stock = [item("A", centre, location="Centre"), item("A", 30, location="North", open_orders=list(north))]
    run = chain.order(*stock, item("A", 30, location="South"), order_date=day(days))
    return {line["location"]: line for line in run["lines"]}


def download(chain, path="/orders/current/download", **query):
    return chain.http.get(path, params=query)


def change(chain, location, quantity):
    body = {"kind": "quantity", "sku": "A", "location": location, "order_date": day(0), "reason": "A fair"}
    return chain.http.post("/overrides", json=body | {"quantity": quantity})


def test_no_purchase_total_order_or_file_holds_a_transfer(chain):
    lines = order(chain)
    ok(change(chain, "Centre", 70))
    sent = sum(lines[store]["quantity"] for store in STORES)
    totals = chain.current()["totals"]
    assert (totals["lines"], totals["units"], totals["value"]) == (1, 70, 140)
    assert (totals["transfers"]["to_order"], totals["transfers"]["units"], totals["sources"]) == (2, sent, ["Centre"])
    assert {name: each["units"] for name, each in chain.suppliers().items()} == {"Acme": 70}
    assert chain.lines(no_supplier=True) == [] and chain.place(None).status_code == 409
    for layout, column in {
        "odoo": "order_line/product_qty",
        "erpnext": "Quantity (Items)",
        "purchase_order": "Quantity",
    }.items():
        assert [float(row[column]) for row in table(download(chain, layout=layout))] == [70]
    assert ok(chain.place("Acme"))["units"] == 70


def test_transfers_have_their_own_list_and_files_by_source_and_destination(chain):
    lines = order(chain)
    wanted = [("Centre", store, lines[store]["quantity"]) for store in STORES]
    routes = ok(chain.http.get("/orders/current/transfers"))["items"]
    assert [(each["source"], each["location"], each["units"]) for each in routes] == wanted

    def read(layout, source, destination, quantity, **query):
        rows = table(download(chain, layout=layout, kind="transfer", **query))
        return [(row[source], row[destination], float(row[quantity])) for row in rows]

    assert read("plain", "source", "location", "quantity") == wanted
    assert read("transfer_order", "From", "Deliver to", "Quantity", location="South") == wanted[1:]
    assert read("erpnext", "Source Warehouse (Items)", "Target Warehouse (Items)", "Quantity (Items)") == wanted
    requests = table(download(chain, layout="erpnext", source="Centre"))
    assert {row["Purpose"] for row in requests} == {"Material Transfer"} and len({row["ID"] for row in requests}) == 2

    assert download(chain, layout="odoo", kind="transfer").json()["field"] == "short_names"
    assert download(chain, layout="purchase_order", kind="transfer").json()["field"] == "layout"
    ok(change(chain, "North", 0))  # An earlier file may have had it.
    moves = read("odoo", "location_id", "location_dest_id", "move_ids/product_uom_qty", short_names="Centre: DC")
    assert sorted(moves) == [("DC/Stock", "North/Stock", 0), ("DC/Stock", "South/Stock", wanted[1][2])]


def test_a_placed_transfer_is_listed_apart_and_can_be_undone(chain):
    lines, (route, _) = order(chain), ok(chain.http.get("/orders/current/transfers"))["items"]
    placing = {"source": "Centre", "location": route["location"], "version": route["version"]}
    assert chain.place("Acme", **placing).status_code == 422
    placed = ok(chain.place(None, **placing))
    assert (placed["source"], placed["supplier"], placed["units"]) == ("Centre", None, lines["North"]["quantity"])
    assert chain.place(None, **placing).status_code == 409
    assert [ok(chain.http.get("/purchase-orders", params=query))["total"] for query in ({}, {"kind": "transfer"})] == [
        0,
        1,
    ]
    (row,) = table(download(chain, f"/purchase-orders/{placed['id']}/download", layout="erpnext"))
    assert row["Purpose"] == "Material Transfer"
    ok(chain.http.delete(f"/purchase-orders/{placed['id']}"))
    assert chain.current()["totals"]["transfers"]["to_order"] == 2


def test_a_placed_transfer_is_on_its_way_and_gone_from_the_centre_exactly_once(chain):
    order(chain)
    ok(change(chain, "North", 25))
    ok(chain.place(None, source="Centre", location="North", reference="T-1"))

    def later(centre, **shown):
        lines = order(chain, centre, days=1, **shown)
        (explained,) = chain.lines(location="Centre")
        gone = sum(step["amount"] for step in explained["working"] if step["label"].startswith("Placed transfers"))
        return lines["North"]["on_order"], gone

    assert later(100) == (25, -25)  # The ERP knows nothing of it.
    assert later(75) == (25, 0)  # It has left, and the ERP lists nothing in transit.
    assert later(100, north=[{"reference": "T-1", "quantity": 25, "due_date": day(10)}]) == (25, 0)


def test_a_planner_cannot_send_more_than_the_centre_has(chain):
    lines = order(chain)
    refused = change(chain, "North", 101 - lines["South"]["quantity"])
    assert refused.status_code == 409 and "has 100" in refused.json()["detail"]
    cut = ok(change(chain, "South", 0))
    raised = ok(change(chain, "North", 100))
    assert chain.http.delete(f"/overrides/{cut['id']}").status_code == 409
    for each in (raised, cut):
        ok(chain.http.delete(f"/overrides/{each['id']}"))
