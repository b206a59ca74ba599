"""Requests that overlap on real Postgres. One is stopped at a write, so they overlap every time."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.platform import shop
from tests.platform.interleaving import holding


@pytest.fixture
def overlap(database_url):
    """`overlap(table, first, *others)`: stop `first` as it writes to `table`, start the others, and let all go."""

    def run(table, first, *others):
        with ThreadPoolExecutor(1 + len(others)) as pool, holding(database_url, table) as wait_for:
            started = [pool.submit(first)]
            wait_for(1)
            started += [pool.submit(call) for call in others]
            wait_for(len(started))
        return [each.result() for each in started]

    return run


def test_one_idempotency_key_from_many_clients_makes_one_run(trained, database_url):
    with ThreadPoolExecutor(8) as pool, holding(database_url, "order_runs") as wait_for:
        first = pool.submit(shop.order, trained, key="week 16")
        wait_for(1)
        in_flight = list(pool.map(lambda _: shop.order(trained, key="week 16").status_code, range(7)))
    assert in_flight == [409] * 7
    assert shop.ok(shop.order(trained, key="week 16")) == shop.ok(first.result())
    assert shop.count(trained, "/orders") == 1


def test_one_request_from_many_clients_with_no_key_makes_one_run(trained, overlap):
    replies = overlap("order_runs", *[lambda: shop.order(trained)] * 6)
    assert {shop.ok(reply)["id"] for reply in replies} == {1}
    assert shop.count(trained, "/orders") == 1


def test_of_two_different_runs_at_once_the_later_supersedes_the_earlier(trained, overlap):
    first, second = overlap("order_runs", lambda: shop.order(trained, 1), lambda: shop.order(trained, 2))
    assert {line["supersedes"] for line in shop.ok(second)["lines"]} == {shop.ok(first)["id"]}


def test_overlapping_uploads_that_disagree_do_not_mix(admin, overlap):
    calls = [lambda each=each: shop.upload(admin, shop.sales(quantity=each)) for each in (4, 9)]
    assert [reply.status_code for reply in overlap("sales_blocks", *calls)] == [200, 409]
    assert {row["quantity"] for row in shop.ok(admin.get("/sales"))["items"]} == {4}


def test_overlapping_uploads_of_different_locations_both_land(admin, overlap):
    calls = [lambda each=each: shop.upload(admin, shop.sales(location=each)) for each in ("north", "south")]
    assert [reply.status_code for reply in overlap("sales_blocks", *calls)] == [200, 200]
    assert shop.stored_sales(admin) == 2 * len(shop.sales()["rows"])


def test_orders_during_an_upload_see_all_of_it_or_none_of_it(trained, database_url):
    def quantities():
        return [line["quantity"] for line in shop.ok(shop.order(trained, dry_run=True))["lines"]]

    before = quantities()
    with ThreadPoolExecutor() as pool, holding(database_url, "data_versions") as wait_for:
        upload = pool.submit(shop.upload, trained, shop.sales(quantity=50), mode="replace")
        wait_for(1)
        during = pool.submit(quantities)
        wait_for(2, or_done=during)
    shop.ok(upload.result())
    assert during.result() in (before, quantities())
    assert quantities() != before


def test_an_upload_does_not_wait_for_training_and_is_not_half_seen_by_it(trained, run_jobs, database_url):
    shop.train(trained)
    with ThreadPoolExecutor() as pool, holding(database_url, "models") as wait_for:
        training = pool.submit(run_jobs)
        wait_for(1)
        shop.ok(shop.upload(trained, shop.sales(weeks=[0])))
    training.result()
    assert shop.ok(trained.get("/models/2"))["periods"] == shop.WEEKS
    forecast = shop.ok(trained.post("/forecast", json={"horizon": 1}))
    assert (forecast["model"], forecast["periods"]) == (2, ["2024-04-22"])


def test_two_promotions_at_once_leave_one_champion_and_an_unbroken_record(trained, run_jobs, overlap):
    for _ in range(2):
        shop.train(trained, promote="never")
    run_jobs()
    overlap("champion_changes", *(lambda each=each: trained.post(f"/models/{each}/promote") for each in (2, 3)))
    changes = shop.ok(trained.get("/models/history"))["items"]
    assert [(change["previous"], change["model"]) for change in changes] == [(2, 3), (1, 2), (None, 1)]
    assert [model["id"] for model in shop.ok(trained.get("/models"))["items"] if model["champion"]] == [3]
