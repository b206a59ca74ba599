"""Each newer kind of line says why, in words and in sums that come out."""

import itertools

import pytest

from tests.orders.conftest import day, item, ok
from tests.orders.test_transfer_desk import chain, order  # noqa: F401


def explained(shop, **query):
    """The words, and the steps by label, of a line whose sums are checked."""
    (line,) = shop.lines(**query)
    end = next(at for at, step in enumerate(line["working"]) if step["total"]) + 1
    for steps, result in ((line["working"][:end], "stock_at_arrival"), (line["working"][end:], "quantity")):
        sums = itertools.accumulate(0 if step["total"] else step["amount"] for step in steps)
        assert all(step["amount"] == pytest.approx(sum) for step, sum in zip(steps, sums, strict=True) if step["total"])
        assert steps[-1]["amount"] == pytest.approx(line[result], abs=0.05)
    return line["why"], {step["label"]: step["amount"] for step in line["working"]}


def upload(shop, path, *rows):
    ok(shop.http.post(path, json={"rows": rows}))


def test_a_line_says_when_it_is_due_and_why_it_did_not_wait(buyer):
    upload(buyer, "/suppliers", {"supplier": "Acme", "order_days": "friday", "lead_time_days": 2})
    buyer.order(item("A", 50), item("B", 0))
    assert explained(buyer, search="B", supplier="Acme")[0].count("not due yet, but waiting") == 1
    assert explained(buyer, only="not_due")[0].startswith(f"Order nothing, as it is not due until Friday {day(4)}.")


def test_a_line_names_the_closure_and_the_events_that_it_must_last_through(buyer):
    upload(buyer, "/suppliers/closures", {"supplier": "Best", "start": day(3), "end": day(30)})
    upload(buyer, "/events", {"name": "Fair", "date": day(20)}, {"name": "Later", "date": day(90)})
    buyer.order(item("C", 20))
    why, _ = explained(buyer)
    assert f"closed from {day(3)} to {day(30)}" in why and f"includes Fair ({day(20)})." in why


def test_a_line_names_its_suppliers_order_cost_and_a_minimum_out_of_reach(buyer):
    upload(buyer, "/suppliers", {"supplier": "Acme", "order_cost": 20}, {"supplier": "Best", "minimum_value": 1e6})
    buyer.order(item("B", 40), item("C", 0))
    assert (
        "costs 20.00, so all that its items would need until the next delivery is brought"
        in explained(buyer, supplier="Acme")[0]
    )
    assert "minimum of 1,000,000.00 is out of reach" in explained(buyer, supplier="Best")[0]
    buyer.order(item("B", 58))
    assert "so it waits for the supplier's next" in explained(buyer, supplier="Acme")[0]


def test_customers_who_wait_are_in_the_sum_and_nothing_is_lost(shop):
    shop.order(item("B", -7, unmet_demand="backorder"))
    why, steps = explained(shop)
    assert "7 owed to waiting customers" in why and not any("lost" in label for label in steps)
    assert steps["Owed to customers, and not covered by stock or open orders"] == 7
    assert steps["Demand that will be waiting on arrival"] == pytest.approx(40, abs=1)


def test_what_has_expired_or_will_is_in_the_sum_and_estimated_ages_are_said(shop):
    batches = [{"quantity": 5, "expiry_date": day(-1)}, {"quantity": 60, "expiry_date": day(6)}]
    shop.order(item("B", 65, shelf_life_days=21, lead_time_days=7, batches=batches))
    why, steps = explained(shop)
    assert "less 5 expired" in why and "It sells for 21 days, and about 4" in why and "estimated" not in why
    assert steps["Already expired"] == -5
    assert sum(amount for label, amount in steps.items() if "expire first" in label) == pytest.approx(-40, abs=1)
    shop.order(item("B", 65, shelf_life_days=21))
    assert "ages of the stock are estimated" in explained(shop)[0]


def test_a_chain_tells_what_is_sent_what_is_rationed_and_what_is_bought_for_whom(chain):  # noqa: F811
    lines = order(chain, centre=10)
    sent = lines["North"]["quantity"] + lines["South"]["quantity"]
    why, _ = explained(chain, location="North")
    assert why.startswith("Transfer ") and "Centre cannot spare more" in why and f"It sends {sent:g} of the" in why
    why, steps = explained(chain, location="Centre")
    assert "its 2 locations will draw, given the 60 that they have" in why and steps["Today's transfers"] == -sent


def test_a_line_tells_the_events_that_move_its_demand_from_those_that_only_fall_in_its_span(empty_shop):
    weeks = [60 if week % 10 == 2 else 10 for week in range(60)]
    upload(empty_shop, "/events", *({"name": "Fair", "date": day(7 * (week - 60) + 2)} for week in range(2, 63, 10)))
    upload(empty_shop, "/events", {"name": "Open day", "date": day(3)})
    empty_shop.sell(dict.fromkeys("ABC", weeks)).train()
    empty_shop.order(item("A"))
    assert (
        f"includes Open day ({day(3)}), Fair ({day(16)}). Past sales show that Fair moves its"
        in explained(empty_shop)[0]
    )
