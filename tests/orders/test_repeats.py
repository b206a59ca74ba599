"""A retry never makes a second run."""

import threading
from concurrent.futures import ThreadPoolExecutor

from app.services.forecasts import stored
from app.services.models import registry
from app.services.orders import planning
from tests.orders.conftest import day, item, ok


def test_the_same_call_gets_the_same_run_and_other_stock_supersedes_it(shop):
    first = shop.order(item("A"), item("B", 4))
    again = shop.ask(item("A", 0.0, location="default"), dict(reversed(item("B", 4).items())))
    assert (again.json(), again.headers["Idempotent-Replayed"]) == (first, "true")
    second = shop.order(item("B", 9), item("C"))
    assert [line["supersedes"] for line in second["lines"]] == [first["id"], None]
    assert [line["superseded_by"] for line in ok(shop.http.get(f"/orders/{first['id']}"))["lines"]] == [
        None,
        second["id"],
    ]
    assert shop.order(item("B", 9), order_date=day(1))["lines"][0]["supersedes"] is None
    assert shop.runs() == 3


def test_other_data_or_another_model_makes_a_new_run(shop):
    ids = [shop.order(item())["id"]]
    shop.describe({"sku": "A", "pack_size": 4})
    ids.append(shop.order(item())["id"])
    shop.train()
    assert len({*ids, shop.order(item())["id"]}) == 3


def test_a_key_always_gets_the_first_reply_and_only_for_its_own_request(shop):
    first = shop.ask(item(), key="week 14")
    shop.order(item(on_hand=7))
    shop.override(kind="quantity", order_date=day(0), quantity=500)
    shop.train()
    assert shop.ask(item(), key="week 14").content == first.content
    other = shop.ask(item(on_hand=1), key="week 14")
    assert (other.status_code, other.json()["field"], shop.runs()) == (422, "Idempotency-Key", 2)


def test_a_refused_call_does_not_use_up_its_key(shop):
    assert shop.ask(item(), key="k", order_date=day(70)).status_code == 409
    assert shop.ask(item(), key="k").status_code == 200


def test_a_dry_run_stores_nothing_wherever_it_is_asked_for(shop):
    dry = shop.order(item(), dry_run=True, key="k")
    assert ok(shop.http.post("/orders?dry_run=true", json={"order_date": day(0), "items": [item()]})) == dry
    assert (dry["id"], shop.runs()) == (None, 0)
    assert shop.order(item(), key="k")["lines"] == dry["lines"]


def test_a_repeat_of_a_key_in_flight_is_told_to_wait(shop, monkeypatch):
    started, release, plan = threading.Event(), threading.Event(), planning.plan

    def held(*arguments):
        started.set()
        release.wait(30)
        return plan(*arguments)

    monkeypatch.setattr(planning, "plan", held)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(shop.order, item(), key="k")
        started.wait(30)
        status = shop.ask(item(), key="k").status_code
        release.set()
    assert status == 409
    assert shop.order(item(), key="k") == first.result()


def test_many_clients_at_once_make_one_run(shop):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda key: shop.ask(item(), item("B"), key=key), [None, "k", "k", "other"] * 3))
    assert {reply.status_code for reply in replies} <= {200, 409}
    assert len({reply.json()["id"] for reply in replies if reply.is_success}) == shop.runs() == 1


def test_runs_that_overlap_at_once_supersede_in_one_chain(shop):
    with ThreadPoolExecutor(6) as pool:
        runs = list(pool.map(lambda n: shop.order(*[item("A", n), item("B", n)][:: (-1) ** n]), range(1, 7)))
    runs.sort(key=lambda run: run["id"])
    earlier = [None, *(run["id"] for run in runs[:-1])]
    assert [{line["supersedes"] for line in run["lines"]} for run in runs] == [{id} for id in earlier]


def test_a_process_that_starts_afresh_gives_the_same_answers(shop):
    def ask():
        return shop.forecast(), shop.order(item("A", 3), item("B", 30), dry_run=True)

    before = ask()
    for cache in (registry._load, stored._made, stored._load_or_compute):
        cache.cache_clear()
    assert ask() == before
