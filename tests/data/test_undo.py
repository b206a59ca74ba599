"""Corrections that cannot destroy, no history ahead of today, and the list of uploads with its undo."""

from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from app.core.history.outliers import winsorised
from app.services import background
from app.services.admin import retention
from tests.data.conftest import daily, day, weekly

TODAY = datetime.now(UTC).date()


def shop(days, skus="ABCDE"):
    return [row for sku in skus for row in daily(days, 2, sku)]


def units(erp):
    return sum(row["quantity"] or 0 for row in erp.get("/sales", limit=10_000)["items"])


@pytest.mark.parametrize(
    "file",
    [
        shop(range(21, 28)) + daily([0]),
        shop(range(7, 28)) + daily([5]),
        daily([1], 9) + daily([25], 9, "B"),
        daily([1, 3], 9),
        shop([*range(7), *range(21, 28)]),
    ],
    ids=["a stray line", "a stray line just before", "two rows", "two rows a day apart", "two weeks missing"],
)
def test_a_replacement_that_would_erase_what_it_does_not_name_is_refused(erp, file):
    erp.sales(shop(range(28)))
    problem = erp.sales(file, 409, mode="replace")
    assert (units(erp), problem["changes"][0]["old"]) == (280, 2)
    assert "mode=correct" in problem["remedy"] and f"since={problem['since']}" in problem["remedy"]
    differences = sum(row["quantity"] - 2 for row in file)
    assert erp.sales(file, mode="correct", dry_run=True)["removed"] == max(-differences, 0)
    erp.sales(file, mode="replace", since=problem["since"])
    assert units(erp) == 280 + differences - problem["removed"]


def test_a_weekly_replacement_may_have_lost_a_few_days_lines(erp):
    erp.sales(daily(range(28)))
    assert erp.sales(daily({*range(26)} - {9, 10}), mode="replace", through=day(27))["removed"] == 4


def test_a_correction_changes_only_the_series_and_dates_that_it_names(erp):
    erp.sales(shop(range(28)))
    reply = erp.sales(daily([0, 7, 14], 9) + daily([21], 0, "B"), mode="correct")
    assert (erp.row("A"), erp.row("B"), erp.row("C")) == ([21, 21, 21, 14], [14, 14, 14, 12], [14] * 4)
    change = {"location": "L", "sku": "A", "date": "2026-03-02", "field": "quantity", "old": 2, "new": 9}
    assert (reply["changed"], reply["removed"], reply["changes"][0]) == (4, 2, change)


def test_a_correction_past_the_history_makes_no_zeros(erp):
    erp.sales(weekly(1, 1, 1) + weekly(2, 2, 2, sku="B"))
    erp.sales(weekly(5, ..., ..., 5, start=1), mode="correct")
    assert (erp.row("A"), erp.row("B")) == ([1, 5, 1, None, 5], [2, 2, 2, None, None])


def test_a_sku_that_a_replacement_no_longer_has_loses_its_sale(erp):
    erp.sales(shop(range(14)) + daily([1, 9], 7, "X") + daily([9], 3, "Typo"))
    reply = erp.sales(shop(range(7, 14)), mode="replace")
    assert (reply["changed"], reply["removed"], erp.row("X")) == (2, 10, [7, 0])
    assert ("L", "Typo") not in erp.history.keys.rows()


def test_a_replacement_of_most_series_must_say_whether_the_others_go(erp):
    erp.sales(shop(range(7)))
    assert "partial=true" in erp.sales(shop(range(7), "ABC"), 409, mode="replace")["remedy"]
    erp.sales(shop(range(7), "ABC"), mode="replace", partial=True)
    assert units(erp) == 70


def line(when, quantity=1):
    return {"sku": "A", "date": str(when), "quantity": quantity}


def test_a_sale_after_today_is_refused_by_row_and_no_span_reaches_past_today(erp):
    week = [line(TODAY - timedelta(back)) for back in range(20)]
    assert erp.sales([*week, line(TODAY + timedelta(180))], 422)["row"] == 21
    reply = erp.sales([*week, line(TODAY + timedelta(9), 0)], through=TODAY + timedelta(30))
    assert (reply["through"], reply["read"]["left_out"]) == (str(TODAY), {"for a day to come": 1})


@pytest.mark.parametrize("dated_by_end", [False, True])
def test_totals_of_the_running_month_and_of_those_to_come_are_not_history(erp, dated_by_end):
    erp.http.patch("/settings", json={"period": "month"})
    firsts = [(TODAY.replace(day=15) + timedelta(30.4 * ahead)).replace(day=1) for ahead in range(-3, 4)]
    dates = [first - timedelta(1) for first in firsts[1:]] if dated_by_end else firsts[:-1]
    reply = erp.sales(list(map(line, dates, [300, 302, 304, 40, 0, 0])))
    assert (erp.row(location="default"), reply["read"]["left_out"]) == (
        [300, 302, 304],
        {"for a month that has not ended": 3},
    )
    assert erp.sales(list(map(line, dates, [300, 302, 304, 40, 0, 9])), 422)["row"] == 6


def everything(erp):
    with erp.engine.connect() as db:
        kept = [
            db.execute(sa.text(f"SELECT * FROM {name} ORDER BY 1, 2")).all()
            for name in ("coverage", "sent_plan_blocks")
        ]
    paths = ("/sales", "/sales/periods", "/items", "/promotions", "/receipts", "/answers")
    return [erp.get(path, limit=10_000) for path in paths], kept


def undo(erp, id=None, status=200):
    reply = erp.http.post(f"/uploads/{id or erp.get('/uploads')['items'][0]['id']}/undo")
    assert reply.status_code == status, reply.text
    return reply.json()


RECEIPT = "sku,order_date,received_date,quantity,due_date\nA,2026-03-02,2026-03-09,5,"
CHANGES = {
    "a new week and SKU": lambda erp: erp.sales(shop(range(14, 21), "ABZ") + daily([15], location="New")),
    "earlier sales": lambda erp: erp.sales(shop(range(-7, 0))),
    "a correction": lambda erp: erp.sales(daily([3], 50), mode="correct"),
    "a replacement": lambda erp: erp.sales(shop([13], "ABCD"), mode="replace", since=day(0)),
    "late lines": lambda erp: erp.sales(daily([3]), mode="add", key="late"),
    "answers": lambda erp: erp.sales("Ware,date,quantity\nA,2026-03-17,1", map="sku:Ware"),
    "items": lambda erp: erp.post("/items", "sku,lead_time_days,colour\nA,30,blue\nB,5,"),
    "promotions": lambda erp: erp.post("/promotions", "location,sku,date,price\nL,A,2026-04-08,1\nL,Y,2026-04-20,2"),
    "receipts": lambda erp: erp.post("/receipts", f"{RECEIPT}2026-03-05\nB,2026-03-02,2026-03-10,1,"),
    "deleted sales": lambda erp: erp.http.delete("/sales", params={"sku": "A", "through": day(3)}),
    "all sales deleted": lambda erp: erp.http.delete("/sales", params={"all": True}),
    **{
        f"deleted {kind}": lambda erp, kind=kind: erp.http.delete(f"/{kind}?sku=A")
        for kind in ("items", "promotions", "receipts")
    },
}


@pytest.mark.parametrize("name", CHANGES)
def test_an_undo_puts_everything_back_and_the_change_can_be_made_again(erp, name):
    erp.sales(shop(range(14)))
    erp.post("/receipts", RECEIPT)
    erp.post("/items", "sku,pack_size,colour\nA,6,red")
    erp.post("/promotions", "location,sku,date,price\nL,A,2026-04-07,3")
    before = everything(erp)
    CHANGES[name](erp)
    after = everything(erp)
    assert undo(erp)["undone_by"] == "admin"
    assert everything(erp) == before != after
    CHANGES[name](erp)
    assert everything(erp)[0][:-1] == after[0][:-1]


def test_the_list_says_who_changed_what_and_when_and_has_no_dry_run_or_repeat(erp, operator):
    erp.sales(weekly(1, 2), dry_run=True)
    for _ in range(2):
        erp.sales(weekly(1, 2), key="k", file_name="march.csv")
    operator.delete("/sales", params={"sku": "A"})
    deletion, upload = erp.get("/uploads")["items"]
    assert (upload["name"], upload["sent_by"], upload["report"]["added"]) == ("march.csv", "admin", 2)
    assert datetime.now(UTC) - datetime.fromisoformat(upload["created_at"]) < timedelta(minutes=5)
    assert (deletion["name"], deletion["sent_by"], deletion["report"]) == ("sku A", "operator", {"deleted": 2})


def test_uploads_of_a_table_are_undone_latest_first_and_once(erp):
    erp.sales(weekly(1, 2))
    erp.sales(weekly(3, start=2))
    erp.sales(weekly(3, start=2))
    erp.post("/items", "sku\nA")
    assert [entry["can_undo"] for entry in erp.get("/uploads")["items"]] == [True, False, True, False]
    assert (undo(erp, 1, 409)["undo_first"], "changed nothing" in undo(erp, 3, 409)["detail"]) == (2, True)
    undo(erp, 2)
    assert (erp.row(), "already undone" in undo(erp, 2, 409)["detail"]) == ([1, 2], True)
    undo(erp, 1)
    assert (len(erp.history.panel), erp.get("/items")["total"]) == (0, 1)


def test_an_upload_that_a_child_process_stored_is_listed_remembered_and_undone(erp, monkeypatch):
    monkeypatch.setattr(background, "LARGE_UPLOAD", 1)
    file = "Ware,date,quantity\nA,2026-03-17,1"
    assert erp.sales(file, 422)["questions"][0]["field"] == "sku"
    erp.sales(file, map="sku:Ware")
    assert erp.get("/answers")["total"] == 1
    undo(erp)
    assert units(erp) == 0


def test_an_undo_lapses_with_age_and_with_the_calendar(erp, db):
    erp.sales(daily(range(14)))
    db.execute(sa.text("UPDATE uploads SET created_at = now() - interval '31 days'"))
    retention.apply(db)
    db.commit()
    undo(erp, status=409)
    erp.sales(daily([14]))
    erp.http.patch("/settings", json={"period": "month"})
    undo(erp, status=409)
    assert (db.scalar(sa.text("SELECT count(*) FROM journal")), erp.get("/uploads")["total"]) == (0, 2)


def test_a_preview_of_items_or_promotions_shows_old_beside_new(erp):
    plan = "location,sku,date,price\nL,A,2026-04-06,"
    erp.post("/items", "sku,pack_size,launch_date\nA,6,2026-01-01")
    erp.post("/promotions", f"{plan}3")
    changes = erp.post("/items", "sku,pack_size,launch_date\nA,12,2026-02-01", dry_run=True)["changes"]
    changes += erp.post("/promotions", f"{plan}2", dry_run=True)["changes"]
    assert [(each["field"], each["old"], each["new"]) for each in changes] == [
        *(("pack_size", 6, 12), ("launch_date", "2026-01-01", "2026-02-01"), ("price", 3, 2))
    ]


def test_the_data_check_shows_exactly_the_models_outliers(erp):
    peaks = {"A": 60, "B": 9000, "C": 9000}
    erp.sales([row for sku, peak in peaks.items() for row in weekly(*[5] * 9, peak, sku=sku, promo=[sku == "C"] * 10)])
    past = erp.history
    cut = (winsorised(past.panel) != past.panel.sales).any(axis=1)
    found = [row["sku"] for row in erp.get("/sales/check", kind="spike")["items"]]
    assert sorted(found) == past.keys.filter(cut)["sku"].to_list()
    assert "B" in found and "C" not in found
