"""Order calls wait for no upload and for no call about other series, and each reads one state of the data."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import psycopg
import pytest

from app.services import background
from app.services.orders import planning
from app.store import orders
from tests.platform import shop
from tests.platform.interleaving import holding

AT_ONCE = 20  # seconds: these calls would otherwise wait for ever


def quantities(reply):
    return [line["quantity"] for line in shop.ok(reply)["lines"]]


@contextmanager
def stalled(url, table, call):
    """Keep `call` at its write to `table` for the length of the block. Yields a pool, and the call's future."""
    with ThreadPoolExecutor(24) as pool, holding(url, table) as wait_for:
        future = pool.submit(call)
        wait_for(1)
        yield pool, future


@pytest.mark.parametrize("dry_run", [False, True])
def test_orders_and_health_answer_while_uploads_run_and_queue(trained, database_url, dry_run):
    def upload():
        return shop.upload(trained, shop.sales(quantity=50), mode="replace", dry_run=dry_run)

    with stalled(database_url, "sales_blocks", upload) as (pool, first):
        queued = [pool.submit(upload) for _ in range(10)]
        calls = [pool.submit(shop.order, trained, on_hand, skus=["48", "new"][on_hand % 2 :]) for on_hand in range(12)]
        calls += [pool.submit(trained.get, path) for path in ("/health", "/sales", "/forecast", "/lost-sales")]
        assert {call.result(AT_ONCE).status_code for call in calls} == {200}
        assert not first.done()
    assert {each.result().status_code for each in (first, *queued)} == {200}


def test_an_order_during_an_upload_is_filed_under_the_data_that_it_used(trained, database_url):
    before = quantities(shop.order(trained, dry_run=True))
    correction = shop.sales(quantity=50)
    with stalled(database_url, "data_versions", lambda: shop.upload(trained, correction, mode="replace")) as (pool, _):
        during, again = (pool.submit(shop.order, trained).result(AT_ONCE) for _ in range(2))
    after, repeat = shop.order(trained), shop.order(trained)
    assert [shop.ok(reply)["id"] for reply in (during, again, after, repeat)] == [1, 1, 2, 2]
    assert quantities(during) == before != quantities(after) == quantities(shop.order(trained, dry_run=True))


@pytest.fixture
def daily(admin, run_jobs):
    days = [str(shop.ORDER_DATE - timedelta(days=back)) for back in range(1, 141)]
    rows = [{"location": "61", "sku": sku, "date": day, "quantity": 2} for sku in shop.SKUS for day in days]
    shop.ok(admin.post("/sales", json={"rows": rows}))
    shop.train(admin)
    run_jobs()
    return admin


def test_a_change_of_period_behind_an_upload_leaves_orders_as_they_were_until_it_lands(daily, database_url):
    before = quantities(shop.order(daily, dry_run=True))
    rows = [{"location": "other", "sku": "A", "date": "2024-04-01", "quantity": 1}]
    with stalled(database_url, "sales_blocks", lambda: daily.post("/sales?grain=day", json={"rows": rows})) as (
        pool,
        _,
    ):
        change = pool.submit(daily.patch, "/settings", json={"period": "month"})
        assert quantities(pool.submit(shop.order, daily).result(AT_ONCE)) == before
    shop.ok(change.result())
    assert shop.order(daily).status_code == 409


def test_a_change_of_period_in_the_middle_of_an_order_call_does_not_reach_it(daily, monkeypatch):
    before, situation = quantities(shop.order(daily, dry_run=True)), planning.Situation.of

    def change_first(*arguments):
        shop.ok(daily.patch("/settings", json={"period": "month"}))
        return situation(*arguments)

    monkeypatch.setattr(planning.Situation, "of", change_first)
    assert quantities(shop.order(daily)) == before


def test_an_order_call_about_to_commit_holds_up_no_upload_and_no_call_for_other_series(trained, database_url):
    with stalled(database_url, "idempotency_keys", lambda: shop.order(trained, 0, "k", ["48"])) as (pool, first):
        shop.ok(pool.submit(shop.order, trained, 0, skus=["23", "7", "new"]).result(AT_ONCE))
        shop.ok(pool.submit(shop.upload, trained, shop.sales(weeks=[0])).result(AT_ONCE))
        shop.ok(pool.submit(trained.get, "/forecast").result(AT_ONCE))
    shop.ok(first.result())
    # Its empty shelf was stored after that upload and that forecast, and counts all the same.
    assert shop.count(trained, "/lost-sales?sku=48") == 1


def test_a_run_that_is_overtaken_on_its_way_to_the_store_still_has_the_later_id(trained, monkeypatch):
    take_over, overtaking = orders._TAKE_OVER, []
    execute = orders.sa.Connection.execute

    def overtake(db, statement, *arguments, **options):
        if statement is take_over and not overtaking:
            overtaking.append(None)
            overtaking.append(shop.ok(shop.order(trained, 9, skus=["23"]))["id"])
        return execute(db, statement, *arguments, **options)

    monkeypatch.setattr(orders.sa.Connection, "execute", overtake)
    slow, quick = shop.ok(shop.order(trained)), overtaking[1]
    assert slow["id"] > quick
    assert [line["supersedes"] for line in slow["lines"]] == [None, quick, None]
    assert shop.ok(trained.get(f"/orders/{quick}"))["lines"][0]["superseded_by"] == slow["id"]


@pytest.mark.parametrize("days_back", [0, 14])
def test_a_dry_run_writes_nothing_even_as_the_first_call_and_equals_the_real_one(
    trained, engine, database_url, days_back
):
    call = {"on_hand": 0, "skus": [*shop.SKUS, "new"], "order_date": str(shop.ORDER_DATE - timedelta(days=days_back))}
    with psycopg.connect(database_url) as holder, ThreadPoolExecutor(1) as pool:
        tables = holder.execute("SELECT string_agg(tablename, ', ') FROM pg_tables WHERE schemaname = 'public'")
        holder.execute(f"LOCK TABLE {tables.fetchone()[0]} IN EXCLUSIVE MODE")
        dry = pool.submit(shop.order, trained, dry_run=True, **call).result(AT_ONCE)
    assert shop.count(trained, "/lost-sales") == 0
    assert shop.ok(shop.order(trained, **call))["lines"] == shop.ok(dry)["lines"]
    assert shop.count(trained, "/lost-sales") == len(shop.SKUS)


def test_a_large_upload_is_stored_refused_or_tried_by_another_process_as_a_small_one_is(admin, monkeypatch):
    monkeypatch.setattr(background, "LARGE_UPLOAD", 0)
    whole = len(shop.sales()["rows"])
    assert (shop.ok(shop.upload(admin, dry_run=True))["added"], shop.stored_sales(admin)) == (whole, 0)
    assert (shop.ok(shop.upload(admin))["added"], shop.stored_sales(admin)) == (whole, whole)
    refused = shop.upload(admin, shop.sales(quantity=50))
    assert (refused.status_code, refused.json()["field"], refused.json()["row"]) == (409, "mode", 1)
