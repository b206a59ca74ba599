"""Sending again, correcting, adding, reading back and deleting."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from app.store import blocks
from tests.data.conftest import daily, day, weekly


def counts(receipt):
    return receipt["added"], receipt["changed"], receipt["unchanged"]


def quantities(erp, **params):
    return [row["quantity"] for row in erp.get("/sales", **params)["items"]]


def test_identical_lines_add_up_once_however_often_the_file_is_sent(erp):
    assert counts(erp.sales(daily([1, 1], 2))) == (1, 0, 0)
    version = erp.version
    assert counts(erp.sales(daily([1, 1], 2))) == (0, 0, 1)
    assert (quantities(erp), erp.version) == ([4], version)


def test_decimal_lines_in_another_order_are_the_same_sales(erp):
    lines = [daily([1], quantity)[0] for quantity in (0.1, 0.2, 0.3)]
    erp.sales(lines)
    assert counts(erp.sales(lines[::-1])) == (0, 0, 1)


@pytest.mark.parametrize("sku", ["A", "B"])
def test_an_afternoon_file_needs_mode_add_and_then_loses_nothing(erp, sku):
    erp.sales(daily([1], 2))
    afternoon = daily([1], 3, sku=sku)
    assert "mode=add" in erp.sales(afternoon, 409)["remedy"]
    assert erp.sales(afternoon, 422, mode="add")["field"] == "Idempotency-Key"
    assert erp.sales(afternoon, mode="add", key="pm") == erp.sales(afternoon, mode="add", key="pm")
    assert sum(quantities(erp)) == 5
    assert erp.sales(daily([1], 9), 422, mode="add", key="pm")["field"] == "Idempotency-Key"


@pytest.mark.parametrize("resent", [(4, ..., 9), (4, 1, 4), (4, ..., ..., 2)], ids=["row", "zero", "dropped"])
def test_a_changed_quantity_is_refused_whole_until_it_is_called_a_correction(erp, resent):
    erp.sales(weekly(4, ..., 4))
    erp.sales(weekly(*resent) + weekly(1, sku="B"), 409)
    assert (erp.row(), len(erp.history.panel)) == ([4, 0, 4], 1)
    erp.sales(weekly(*resent), mode="replace")
    assert erp.row() == [0 if quantity is ... else quantity for quantity in resent]


def test_an_upload_leaves_the_stored_sales_of_other_series_alone(erp):
    erp.sales(weekly(1, 1, 1))
    erp.sales(weekly(2, 2, 2, sku="B"))
    erp.sales(weekly(3, 3, sku="B", start=1), mode="replace")
    assert (erp.row("A"), erp.row("B")) == ([1, 1, 1], [2, 3, 3])


def test_a_correction_can_make_periods_unknown_and_a_later_upload_fill_them(erp):
    erp.sales(weekly(1, 1, ..., 1))
    erp.sales(weekly(1, ..., ..., 1), mode="replace", absent="unknown")
    assert erp.row() == [1, None, None, 1]
    erp.sales(weekly(5, 6, start=1))
    assert erp.row() == [1, 5, 6, 1]


def test_days_and_totals_never_add_up(erp):
    erp.sales(daily(range(10)))
    for options in ({}, {"mode": "add", "key": "k"}):
        assert erp.sales(weekly(20, start=1), 409, grain="period", **options)["field"] == "grain"
    erp.sales(weekly(20, start=1), grain="period", mode="replace")
    assert erp.row() == [7, 20]
    erp.sales(daily([8, 9]), 409, mode="replace")
    erp.sales(daily([8, 9]), mode="replace", since=day(7), through=day(13))
    assert erp.row() == [7, 2]


def test_columns_left_out_keep_their_values(erp):
    erp.sales(weekly(1, 2, in_stock=["FALSE", "1.0"], price=[3, 4]))
    erp.sales(weekly(5, 6), mode="replace")
    assert (erp.row(), erp.row(of="stockout"), erp.row(of="price")) == ([5, 6], [True, False], [3, 4])


def test_flags_alone_do_not_extend_history_and_wait_for_their_sales(erp):
    erp.sales("location,sku,2026-03-02,2026-03-09,2026-03-16\nL,A,True,False,False")
    assert len(erp.history.panel) == 0
    erp.sales(weekly(1, 0))
    assert erp.row(of="stockout") == [False, True]
    erp.sales(weekly(1, 0, 2))
    assert erp.row(of="stockout") == [False, True, True]


def test_a_dry_run_gives_the_same_receipt_and_stores_nothing(erp):
    version = erp.version
    tried = erp.sales(weekly(1, 2), dry_run=True, key="k")
    assert (quantities(erp), erp.version) == ([], version)
    assert erp.sales(weekly(1, 2), key="k") == tried | {"dry_run": False}


def test_a_misspelt_parameter_is_refused(erp):
    assert erp.sales(weekly(1, 2), 422, dryrun=True)["field"] == "dryrun"


def test_pages_run_across_series_and_blocks(erp, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK", 2)
    erp.sales([row for at in range(20) for row in weekly(at, at + 0.5, sku=f"{at:02}")])
    page = erp.get("/sales", offset=13, limit=4)
    assert (page["total"], [row["quantity"] for row in page["items"]]) == (40, [6.5, 7, 7.5, 8])
    assert quantities(erp, sku="19", since=day(1)) == [19.5]
    assert [row["quantity"] for row in erp.get("/sales/periods", offset=13, limit=2)["items"]] == [6.5, 7]


def test_the_sql_view_shows_what_the_api_does(erp, db):
    erp.sales(weekly(0.1, -2, None, 0, 1e9, in_stock=[True, False, None, 1, 0], price=[1.99, None, 0, 2, 3]))
    viewed = db.execute(sa.text("SELECT * FROM sales ORDER BY date")).mappings()
    assert [dict(row) | {"date": str(row["date"])} for row in viewed] == erp.get("/sales")["items"]


def test_what_is_deleted_is_unknown_and_can_be_sent_again(erp):
    erp.sales(weekly(1, 2, 3) + weekly(4, 5, 6, sku="B"))
    deleted = erp.http.delete("/sales", params={"sku": "A", "since": day(7), "through": day(7)})
    assert (deleted.json(), erp.row()) == ({"deleted": 1}, [1, None, 3])
    erp.http.delete("/sales", params={"since": day(14)})
    assert (erp.row(), erp.row("B")) == ([1, None], [4, 5])
    erp.sales(weekly(1, 7, 8) + weekly(4, 5, 9, sku="B"))
    assert erp.row() == [1, 7, 8]


def test_deleting_old_sales_a_sku_or_everything(erp):
    erp.sales(weekly(1, 2, 3) + weekly(4, ..., 6, sku="B"))
    erp.http.delete("/sales", params={"through": day(6)})
    assert erp.row() == [2, 3]
    erp.http.delete("/sales", params={"sku": "A"})
    assert erp.history.keys.rows() == [("L", "B")]
    assert erp.http.delete("/sales").status_code == 422
    erp.http.delete("/sales", params={"all": True})
    assert (quantities(erp), len(erp.history.panel)) == ([], 0)
    assert erp.http.patch("/settings", json={"period": "month"}).status_code == 200


def test_overlapping_uploads_lose_nothing(erp):
    erp.sales(daily(range(7)))
    with ThreadPoolExecutor(6) as pool:
        late = [pool.submit(erp.sales, daily([1]), mode="add", key=f"late-{at % 3}") for at in range(6)]
        new = [pool.submit(erp.sales, daily(range(7), at, location=f"M{at}")) for at in range(4)]
    assert all(future.result() for future in late + new)
    assert erp.history.panel.sales[:, 0].tolist() == [10, 0, 7, 14, 21]


def test_of_two_racing_uploads_that_disagree_exactly_one_lands(erp):
    def send(quantity):
        return erp.http.post("/sales", json={"rows": weekly(quantity, quantity)}).status_code

    with ThreadPoolExecutor(2) as pool:
        statuses = list(pool.map(send, [1, 2]))
    assert sorted(statuses) == [200, 409]
    assert erp.row() == [statuses.index(200) + 1] * 2


def test_a_viewer_may_read_but_not_write(viewer):
    assert viewer.get("/sales").status_code == 200
    assert viewer.post("/sales", json={"rows": weekly(1, 1)}).status_code == 403


def test_sales_for_a_week_that_had_only_a_flag_count_as_added(erp):
    erp.sales("location,sku,date,in_stock\nL,A,2026-03-02,true\nL,A,2026-03-09,false")
    assert counts(erp.sales(weekly(3, 4))) == (2, 0, 0)
