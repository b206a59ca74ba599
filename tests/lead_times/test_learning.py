"""What an order is expected to take, given the receipts and the orders that are still open."""

import math

import numpy as np
import pytest
from scipy import stats

from app.core.inventory.survival import KaplanMeier, Sample
from app.store import versions
from tests.lead_times.conftest import day, deliveries, line, on_order

ALL_LEVELS = (0.002, 0.5, 0.9, 0.998)
SOMETIMES_LATE = [28, 28, 35, 28, 42, 28, 35, 28, 56, 35] * 3


@pytest.mark.parametrize("quote", [0, 2.5, 14, 366])
def test_with_no_evidence_the_lead_time_is_exactly_the_quote(buyer, quote):
    assert buyer.takes(line(quote=quote), levels=ALL_LEVELS) == [quote] * 4
    buyer.receive(deliveries(50, 60, 70, sku="Z", supplier="Other"))
    assert buyer.takes(line(on_order(quote, 0), quote=quote), levels=ALL_LEVELS) == [quote] * 4


@pytest.mark.parametrize("orders", [1, 3, 30])
def test_a_supplier_who_was_always_on_time_is_planned_at_the_quote(buyer, orders):
    buyer.receive(deliveries(*[28] * orders))
    assert buyer.takes(levels=ALL_LEVELS) == [28] * 4


@pytest.mark.parametrize("took", [10, 45])
def test_one_order_leaves_the_median_at_the_quote_and_many_move_it(buyer, took):
    buyer.receive(deliveries(took))
    assert buyer.takes()[0] == 28
    buyer.receive(deliveries(*[took] * 20))
    assert buyer.takes() == [took, took]


def test_quantiles_hold_for_new_orders(buyer):
    rng, suppliers, levels = np.random.default_rng(0), [f"S{each}" for each in range(60)], np.array([0.5, 0.9, 0.98])
    took = (28 * rng.lognormal(0.2, 0.3, (60, 2025))).round()
    for name in suppliers:
        buyer.quote(28, [name], name)
    buyer.receive(
        [
            row
            for name, days in zip(suppliers, took, strict=True)
            for row in deliveries(*days[:25], sku=name, supplier=name)
        ]
    )
    quantiles = buyer.estimate(*(line(sku=name, supplier=name) for name in suppliers)).quantiles(levels)
    within = ((1 + np.sign(quantiles[:, None] - took[:, 25:, None])) / 2).mean(axis=(0, 1))
    assert (np.abs(within - levels) < [0.04, 0.03, 0.01]).all(), within


def test_an_item_with_no_receipts_leans_on_its_supplier(buyer):
    buyer.receive(deliveries(*SOMETIMES_LATE))
    assert buyer.takes(line(sku="B")) == buyer.takes() == [35, 56]
    assert buyer.takes(line(sku="unquoted", quote=14)) == [35, 56]
    assert buyer.takes(line(supplier="Another")) == [28, 28]


def test_a_slow_item_an_erratic_item_and_a_far_location_are_told_from_the_rest(buyer):
    buyer.receive(deliveries(*[28] * 20) + deliveries(*[56] * 20, sku="B") + deliveries(*[28, 28, 28, 70] * 5, sku="C"))
    assert buyer.takes() == pytest.approx([28, 28], abs=4)
    assert buyer.takes(line(sku="B")) == pytest.approx([56, 56], abs=6)
    assert buyer.takes(line(sku="C")) == pytest.approx([28, 70], abs=8)
    buyer.quote(28, "D", "T")
    buyer.receive(
        [
            row
            for at, took in (("L", 28), ("Far", 42))
            for row in deliveries(*[took] * 20, sku="D", supplier="T", location=at)
        ]
    )
    assert [buyer.takes(line(sku="D", supplier="T", location=at))[0] for at in ("L", "Far")] == [28, 42]


def test_the_lines_of_one_purchase_order_are_one_piece_of_evidence(buyer):
    skus = ["A", *map(str, range(300))]
    buyer.quote(28, skus)
    buyer.receive(deliveries(*[28] * 30, until=-127) + [deliveries(70, sku=sku)[0] for sku in skus])
    assert buyer.takes() == buyer.takes(line(sku="B")) == [28, 28]
    assert buyer.takes(line(sku="B"), levels=[0.98])[0] >= 70


def test_part_deliveries_count_by_their_quantity(buyer):
    buyer.receive(deliveries(*[28] * 30, quantity=75) + deliveries(*[49] * 30, quantity=25))
    assert buyer.takes(levels=(0.7, 0.8)) == [28, 49]


def test_an_earlier_order_date_uses_only_the_receipts_up_to_it(buyer):
    buyer.receive(deliveries(*[28] * 5, until=-400) + deliveries(*[50] * 20))
    assert buyer.takes()[0] == 50
    assert buyer.takes(on=day(-300), levels=ALL_LEVELS) == buyer.takes(on=day(-900), levels=ALL_LEVELS) == [28] * 4


@pytest.mark.parametrize(("quote", "expected"), [(35, 42), (42, 42), (70, 70), (14, 22)])
@pytest.mark.parametrize("receipts_first", [False, True])
def test_a_new_quote_moves_the_plan_unless_it_only_catches_up_with_it(buyer, quote, expected, receipts_first):
    if receipts_first:
        buyer.http.delete("/items", params={"all": True})
    buyer.receive(deliveries(*[42] * 20))
    buyer.quote(28)
    assert buyer.takes(line(quote=quote))[0] == expected
    buyer.quote(quote)
    assert buyer.takes(line(quote=quote))[0] == expected
    buyer.receive(deliveries(expected, until=-100))
    assert buyer.takes(line(quote=quote))[0] == expected


def test_items_with_no_quote_take_what_they_took(buyer):
    buyer.receive(deliveries(*[90] * 9, sku="slow", supplier="T") + deliveries(*[3] * 9, sku="fast", supplier="U"))
    assert buyer.takes(line(sku="fast", supplier="U", quote=14))[0] == 3
    assert [buyer.takes(line(sku="slow", supplier="T", quote=each))[0] for each in (7, 14, 80, 120)] == [90] * 3 + [120]


def test_a_supplier_may_be_left_out_of_the_receipts_of_the_items_or_of_both(buyer):
    buyer.receive(deliveries(*[40] * 9, supplier=None) + deliveries(*[50] * 9, sku="X", supplier="T"))
    buyer.receive(deliveries(*[60] * 9, sku="Y", supplier=None))
    assert buyer.takes(line(sku="B"))[0] == 40
    assert [buyer.takes(line(sku=sku, supplier=None, quote=14))[0] for sku in "XYZ"] == [50, 60, 14]
    assert buyer.takes(line(sku="Y", supplier="Named only in the call", quote=14))[0] == 60


def test_a_new_supplier_does_not_inherit_the_old_ones_lateness(buyer):
    buyer.receive(deliveries(*[60] * 9, supplier=None))
    buyer.quote(7, supplier="New")
    assert buyer.takes(line(supplier="New", quote=7)) == [7, 7]


def test_overdue_open_orders_count_against_their_supplier(buyer):
    buyer.receive(deliveries(*[28] * 10))
    late = line(*(on_order(age, 28 - age) for age in (35, 42, 49, 55)), sku="B")
    assert buyer.takes(line(), late)[1] >= 49
    assert buyer.takes(line(), line(on_order(20, 8), on_order(28, 0), sku="B"), levels=ALL_LEVELS) == [28] * 4


@pytest.mark.parametrize("history", [[], [28] * 3, SOMETIMES_LATE])
@pytest.mark.parametrize("age", [228, None])
def test_a_forgotten_order_is_not_counted_on_and_changes_nothing_else(buyer, history, age):
    if history:
        buyer.receive(deliveries(*history))
    forgotten = line(on_order(age, -200))
    assert buyer.arrivals(forgotten) == [math.inf]
    assert buyer.takes(forgotten, levels=ALL_LEVELS) == buyer.takes(levels=ALL_LEVELS)


def test_with_no_receipts_an_open_order_comes_when_it_is_due(buyer):
    orders = on_order(None, -5), on_order(33, -5), on_order(None, 9), on_order(3, 90), on_order(10, None)
    assert buyer.arrivals(line(*orders), level=0.9) == [0, 0, 9, 90, 18]
    assert buyer.arrivals(line(on_order()), line(), line(on_order(None, 400))) == [14, 400]


def test_an_open_order_is_expected_when_orders_of_its_age_came(buyer):
    buyer.receive(deliveries(*[28, 28, 28, 49] * 10))
    assert buyer.arrivals(line(on_order(10, 18), on_order(28, 0), on_order(30, -2), on_order(None, -2))) == [
        18,
        0,
        19,
        19,
    ]
    assert buyer.arrivals(line(on_order(10, 18)), level=0.9) == [39]
    assert 0 <= buyer.arrivals(line(on_order(60, -32)))[0] < 14


def test_a_due_date_that_was_moved_wins_over_the_quote(buyer):
    buyer.receive(deliveries(*SOMETIMES_LATE))
    assert buyer.arrivals(line(on_order(35, 0), on_order(10, 60), on_order(10, 2), on_order(300, 10))) == [0, 60, 2, 10]
    assert buyer.arrivals(line(on_order(10, 60)), level=0.9)[0] > 60


def test_an_estimate_writes_nothing_and_waits_for_no_upload(buyer, db):
    buyer.receive(deliveries(*[40] * 9))
    buyer.takes()
    with versions.writing(db):
        assert buyer.takes()[0] == 40


def test_the_survival_estimate_is_scipys_with_one_more_value_to_come():
    rng = np.random.default_rng(1)
    values, is_censored = rng.normal(size=(3, 200)).round(3), rng.random((3, 200)) < 0.3
    group, levels = np.arange(3).repeat(200).reshape(3, 200), np.array([0.1, 0.33, 0.5, 0.8])
    ours = KaplanMeier(
        *(Sample(group[rows], values[rows], np.ones(rows.sum())) for rows in (~is_censored, is_censored))
    )
    for each in range(3):
        data = stats.CensoredData.right_censored([*values[each], 99], [*is_censored[each], False])
        cdf = stats.ecdf(data).cdf
        expected = cdf.quantiles[np.searchsorted(cdf.probabilities, levels)]
        assert ours.quantile(np.array(each), levels) == pytest.approx(expected)


def test_odd_receipts_do_not_multiply_into_a_lead_time_far_past_any_seen(buyer):
    buyer.receive(deliveries(*[100, 110, 90, 105] * 5) + deliveries(*[0, 110] * 3, sku="B", location="Odd"))
    assert buyer.takes(line(sku="B", location="Odd"))[1] <= 110
    assert buyer.takes(line(sku="B", location="Odd"), levels=[0.998])[0] <= 2 * 110 + 7


def test_an_item_with_no_quote_does_not_make_its_supplier_look_late(buyer):
    buyer.receive(deliveries(*[28] * 10) + deliveries(90, 90, sku="unquoted", until=-300))
    assert buyer.takes(levels=ALL_LEVELS) == buyer.takes(line(sku="B"), levels=ALL_LEVELS) == [28] * 4
    assert buyer.takes(line(sku="unquoted", quote=14)) == [90, 90]
