"""Stockouts inferred from the stock in order runs."""

import polars as pl
import pytest

from app.services import history
from app.services.history import stockouts
from app.services.orders import calls
from app.store.stock import append
from tests.data.conftest import day, weekly


def order(erp, offset, on_hand, available=None):
    stock = pl.DataFrame({"location": "L", "sku": "A", "on_hand": on_hand, "available": available})
    erp.call(append, stockouts.reports(day(offset), stock))


@pytest.mark.parametrize("order_first", [True, False])
def test_an_empty_shelf_marks_the_period_just_ended_whichever_call_comes_first(erp, order_first):
    steps = [lambda: erp.sales(weekly(5, 3)), lambda: order(erp, 14, on_hand=0)]
    for step in reversed(steps) if order_first else steps:
        step()
    assert erp.row(of="stockout") == [False, True]
    assert [row["stockout"] for row in erp.get("/sales/periods")["items"]] == [None, "inferred"]


@pytest.mark.parametrize(("sold", "ran_out"), [(6, False), (7, True), (9, False)])
def test_sales_that_used_up_exactly_what_was_available_are_a_stockout(erp, sold, ran_out):
    erp.sales(weekly(5, 5))
    order(erp, 14, on_hand=4, available=7)
    erp.sales(weekly(sold, start=2))
    assert erp.row(of="stockout") == [False, False, ran_out]


def test_a_sent_flag_always_wins(erp):
    erp.sales(weekly(5, 3, in_stock=[False, True]))
    order(erp, 7, on_hand=9)
    order(erp, 14, on_hand=0)
    assert erp.row(of="stockout") == [True, False]


def test_the_version_changes_only_with_a_flag_and_the_uploads_version_never(erp):
    erp.sales(weekly(5, 3))
    version, uploads = erp.version, erp.call(history.uploads_version)
    order(erp, 14, on_hand=2, available=2)
    order(erp, 21, on_hand=0)
    assert erp.version == version
    order(erp, 14, on_hand=0, available=2)
    flagged = erp.version
    order(erp, 14, on_hand=0, available=8)
    assert version != flagged == erp.version
    order(erp, 14, on_hand=1)
    assert (erp.row(of="stockout"), erp.call(history.uploads_version)) == ([False, False], uploads)


def test_the_settled_history_is_blind_to_this_mornings_stock_alone(erp):
    erp.sales(weekly(5, 3))
    settled = erp.history.settled.version
    order(erp, 14, on_hand=0)
    past = erp.history
    assert (past.settled.version, past.settled.panel.stockout.any(), past.panel.stockout.any()) == (
        settled,
        False,
        True,
    )
    order(erp, 7, on_hand=3, available=3)
    assert erp.history.settled.version != settled
    assert erp.history.settled.panel.stockout.tolist() == [[False, True]]


def test_a_padded_code_in_a_call_finds_the_series_that_it_was_stored_as(erp):
    erp.sales(weekly(5, 3, sku="A  "))
    stock = pl.DataFrame({"location": "L", "sku": "A  ", "on_hand": 0, "available": 0})
    call = calls.from_request(calls.OrderRequest(items=stock.drop("available").with_columns(in_transit=[]).to_dicts()))
    erp.call(append, stockouts.reports(day(14), call.items.with_columns(available=0)))
    assert (erp.history.rows(stock).tolist(), erp.row(of="stockout")) == ([0], [False, True])
