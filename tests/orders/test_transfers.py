"""A centre and its stores, in the order call."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.store import versions
from app.store.tables.data import items
from tests.orders.conftest import day, item, ok

STORES = ("S1", "S2", "S3")


@pytest.fixture
def chain(empty_shop):
    """Three stores each sell 50 of A a week, and get it from DC in a week. DC has no row and no sales."""
    for store in STORES:
        empty_shop.sell({"A": [50] * 12, "B": [5] * 12}, store)
    terms = {"sku": "A", "source": "DC", "lead_time_days": 7, "unit_cost": 2}
    empty_shop.describe(
        *(terms | {"location": store} for store in STORES), {"sku": "A", "supplier": "Acme", "aisle": "1"}
    )
    empty_shop.train()
    return empty_shop


def at(location, on_hand=50, **fields):
    return item("A", on_hand, location=location, **fields)


def lines(shop, *items, **options):
    return {line["location"]: line for line in shop.order(*items, **options)["lines"]}


def whole(shop, stock, **options):
    return lines(shop, at("DC", stock), *map(at, STORES), **options)


def sent(found):
    return sum(line["quantity"] for line in found if line["source"])


def set_quantity(shop, location, quantity):
    return shop.override("A", location=location, kind="quantity", order_date=day(0), quantity=quantity)


def test_one_call_gives_the_purchase_and_the_transfers(chain):
    found = whole(chain, 300)
    centre, store = found["DC"], found["S1"]
    assert (store["source"], store["supplier"], store["value"], store["arrival_date"]) == ("DC", None, None, day(7))
    assert (centre["source"], centre["supplier"], centre["value"]) == (None, "Acme", 2 * centre["quantity"])
    assert 45 < store["quantity"] < 75
    assert centre["quantity"] == pytest.approx(150, rel=0.2), "Four weeks of 150, less the 450 in the chain"
    assert not {"stale_history", "no_history", "stores_not_in_call"} & set(centre["flags"])


def test_a_transfer_knows_nothing_of_the_supplier_or_the_budget(chain):
    plain = whole(chain, 300, dry_run=True)["S1"]
    assert whole(chain, 300, budget=10, dry_run=True)["S1"]["quantity"] == plain["quantity"]
    late = [
        {"sku": "A", "location": "DC", "order_date": day(-60 - n), "received_date": day(-20 - n), "quantity": 9}
        for n in range(5)
    ]
    ok(chain.http.post("/receipts", json={"rows": late}))
    ok(chain.http.post("/suppliers/closures", json={"rows": [{"supplier": "Acme", "start": day(0), "end": day(9)}]}))
    found = whole(chain, 300)
    assert (found["S1"]["planned_lead_time_days"], found["S1"]["quantity"] > 0) == (7, True)
    assert (found["DC"]["planned_lead_time_days"] > 30, found["DC"]["constraint"]) == (True, "supplier_closed")


def test_a_preview_of_settings_counts_the_centres_stock(chain):
    def stock():
        return ok(chain.http.post("/settings/preview", json={"shortage_cost": 3}))["now"]["average_stock"]

    before = stock()
    chain.describe({"sku": "A", "location": "DC", "order_every_days": 28})
    assert stock() > before + 50


def test_a_loop_of_sources_is_refused_in_an_upload_and_in_a_call(chain):
    for row in ({"location": "DC", "source": "S2"}, {"location": "S1", "source": "S1"}, {"source": "S3"}):
        refused = chain.http.post("/items", json={"rows": [{"sku": "A"} | row]})
        assert (refused.status_code, refused.json()["field"]) == (422, "source")
    refused = chain.ask(at("DC", source="S1"), at("S2"))
    assert (refused.status_code, "'S1' is supplied by 'DC'" in refused.json()["detail"]) == (422, True)
    assert chain.ask(at("S1", source="S1")).status_code == 422
    chain.describe({"sku": "B", "source": "DC"})
    found = chain.order(item("B", 99, location="DC"), item("B", location="S1"))["lines"]
    assert [line["source"] for line in found] == [None, "DC"]


def test_a_source_that_is_left_out_or_lacks_the_sku_is_named(chain):
    alone = lines(chain, at("S1"), dry_run=True)["S1"]
    assert (alone["quantity"] > 0, "source_not_in_call" in alone["flags"]) == (True, True)
    lacking = lines(chain, at("S1"), item("B", 9, location="DC"), dry_run=True)["S1"]
    assert (lacking["quantity"], "source_not_stocked" in lacking["flags"]) == (0, True)
    ended = lines(chain, at("DC", 20, status="obsolete"), *map(at, STORES))
    assert (ended["DC"]["quantity"], "source_not_stocked" in ended["S1"]["flags"]) == (0, True)


def test_the_purchase_covers_stores_that_are_left_out(chain):
    complete, assumed = whole(chain, 300, dry_run=True), lines(chain, at("DC", 300), at("S1"), dry_run=True)
    assert list(assumed) == ["DC", "S1"]
    assert assumed["DC"]["quantity"] == pytest.approx(complete["DC"]["quantity"], abs=5)
    assert "stores_not_in_call" in assumed["DC"]["flags"]
    lines(chain, at("S2", 300), order_date=day(-7))
    run = chain.order(at("DC", 300), at("S1"))
    assert run["lines"][0]["quantity"] < assumed["DC"]["quantity"] - 100
    assert len(ok(chain.http.get(f"/orders/{run['id']}"))["lines"]) == len(chain.lines()) == 2
    assert chain.order(at("DC", 300), at("S1"))["id"] == run["id"]


def test_transfers_that_came_before_their_centre_are_flagged_and_mended_by_running_again(chain):
    lines(chain, *map(at, STORES))
    assert "transfers_exceed_stock" in lines(chain, at("DC", 30))["DC"]["flags"]
    assert chain.current()["changed"] == ["other_runs"]
    assert ok(chain.http.post("/orders/current/rerun"))["changed"] == []
    assert 0 < sent(chain.lines()) <= 30


def test_calls_at_the_same_time_share_the_centres_stock(chain):
    lines(chain, at("DC", 70))
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda store: lines(chain, at(store, 0))[store], STORES))
    assert 50 < sent(found) <= 70


def test_sources_that_only_calls_name_are_remembered(chain):
    stores = [item("B", 5, location=store, source="Hub") for store in STORES]
    complete = chain.order(item("B", 0, location="Hub"), *stores, order_date=day(-7))["lines"][0]
    hub = chain.order(item("B", 0, location="Hub"), stores[0])["lines"][0]
    assert "stores_not_in_call" in hub["flags"]
    assert hub["quantity"] >= 0.8 * complete["quantity"] > 20


def test_a_category_of_the_first_release_that_is_named_source_stays_a_category(chain, db):
    db.execute(items.update().filter_by(location="").values(categories={"source": "import"}))
    versions.note_upload(db)
    db.commit()
    chain.describe({"sku": "A", "pack_size": 2})
    row = ok(chain.http.get("/items"))["items"][0]
    assert (row["source"], row["categories"]) == (None, {"source": "import"})
    assert whole(chain, 300)["DC"]["source"] is None


def test_a_planners_transfer_counts_against_the_centre(chain):
    set_quantity(chain, "S1", 80)
    found = whole(chain, 90)
    assert (found["S1"]["quantity"], sent(found.values()) <= 90) == (80, True)
    assert "transfers_exceed_stock" in whole(chain, 70)["S1"]["flags"]
    note = set_quantity(chain, "S1", 0)
    assert chain.current()["changed"] == ["overrides"]
    assert sent(whole(chain, 90).values()) > 60
    ok(chain.http.delete(f"/overrides/{note['id']}"))
    assert sent(chain.lines()) <= 90


def test_a_planners_purchase_shows_the_risk_to_the_stores(chain):
    before = whole(chain, 300)["DC"]["stockout_chance"]
    set_quantity(chain, "DC", 0)
    assert chain.lines(location="DC")[0]["stockout_chance"] > max(before, 0.9)


def test_the_centre_buys_for_stores_that_are_not_due_and_a_store_may_be_early(chain):
    chain.describe(*({"sku": "A", "location": store, "order_every_days": 14} for store in STORES))
    stores = [at(store, 170) for store in STORES]
    lines(chain, at("DC", 0), *(store | {"on_hand": 220} for store in stores), order_date=day(-7))
    found = lines(chain, at("DC", 0), *stores)
    assert {found[store]["constraint"] for store in STORES} == {"not_due"}
    assert found["DC"]["quantity"] > 0
    assert "ordered_early" in lines(chain, at("DC", 1000), at("S1", 0), *stores[1:])["S1"]["flags"]


def test_a_centre_that_is_not_due_is_early_only_if_its_stores_would_run_out(chain):
    chain.describe({"sku": "A", "location": "DC", "order_every_days": 28})
    whole(chain, 2000, order_date=day(-7))
    ample, short = whole(chain, 1000), whole(chain, 300)
    assert (ample["DC"]["constraint"], sent(ample.values()) > 100) == ("not_due", True)
    assert ("ordered_early" in short["DC"]["flags"], short["DC"]["quantity"] > 300) == (True, True)


def test_transfers_never_exceed_what_the_centre_has_that_morning(chain):
    """However the stores are split among calls, and whatever the centre has reserved, expired or merely expected."""
    rng, rationed = random.Random(0), 0
    for _ in range(20):
        on_hand, expired, today, reserved = (rng.choice([0, rng.randrange(60)]) for _ in range(4))
        orders = [
            {"quantity": quantity, "due_date": due} for quantity, due in ((today, day(0)), (70, day(-2)), (70, None))
        ]
        batches = [{"quantity": expired, "expiry_date": day(-1)}]
        centre = at("DC", on_hand + expired, open_orders=orders, reserved=reserved, batches=batches)
        stores = [at(store, rng.randrange(90), pack_size=rng.choice([1, 6, 25])) for store in STORES]
        found = lines(chain, centre, *stores)
        for _ in range(rng.randrange(3)):
            found |= lines(chain, *(store | {"on_hand": 0} for store in rng.sample(stores, rng.randint(1, 2))))
        assert sent(found.values()) <= max(on_hand + today - reserved, 0)
        rationed += any("rationed" in line["flags"] for line in found.values())
    assert rationed > 10
