"""Receipts are stored, listed and deleted as items are, and a planner sees what they show."""

import io

import pytest

from app.store import backup, versions
from tests.conftest import KEYS
from tests.lead_times.conftest import day, deliveries
from tests.web.conftest import MARKUP, Visitor, words_of

GOOD = deliveries(30, 35, reference="PO-1")


def counts(report):
    return report["added"], report["changed"], report["unchanged"]


def test_a_preview_stores_nothing_and_a_row_sent_again_changes_nothing(buyer):
    assert counts(buyer.receive(GOOD, dry_run=True)) == (2, 0, 0)
    assert buyer.get("/receipts")["total"] == 0
    assert counts(buyer.receive(GOOD + GOOD)) == (2, 0, 0)
    state = buyer.call(versions.receipts_version)
    assert counts(buyer.receive(GOOD)) == (0, 0, 2)
    assert buyer.call(versions.receipts_version) == state
    assert buyer.get("/receipts")["items"] == [row | {"due_date": None, "quoted_days": 28} for row in GOOD[::-1]]


def test_a_part_delivery_is_a_row_of_its_own_and_a_due_date_can_be_added(buyer):
    bare = {name: GOOD[0][name] for name in ("sku", "order_date", "received_date", "quantity")}
    assert counts(buyer.receive([bare, bare | {"quantity": 4}, bare | {"received_date": str(day(-1))}])) == (3, 0, 0)
    assert counts(buyer.receive([bare | {"due_date": str(day(-99))}])) == (0, 1, 0)
    assert counts(buyer.receive([bare])) == (0, 0, 1)
    assert [row["due_date"] for row in buyer.get("/receipts")["items"]] == [None, str(day(-99)), None]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"received_date": "2020-01-01"}, "before it was ordered"),
        ({"order_date": "2190-01-01", "received_date": "2190-01-09"}, "after today"),
        ({"order_date": "1900-01-01"}, "over three years"),
        ({"quantity": -3}, "the quantity is -3"),
    ],
)
def test_an_impossible_row_is_named_and_can_be_skipped(buyer, fault, said):
    rows = [GOOD[0], GOOD[1] | fault]
    problem = buyer.receive(rows, 422)
    assert problem["row"] == 2 and said in problem["detail"] and "skip_impossible" in problem["remedy"]
    assert buyer.get("/receipts")["total"] == 0
    assert counts(buyer.receive(rows[1:], skip_impossible=True)) == (0, 0, 0)
    report = buyer.receive(rows, skip_impossible=True)
    assert counts(report) == (1, 0, 0) and "(row 2)" in report["notes"][0]


def test_deleting_a_mistake_undoes_it(buyer):
    buyer.receive(deliveries(*[28] * 3) + deliveries(*[99] * 9, reference="typo"))
    assert buyer.takes()[0] == 99
    assert buyer.http.delete("/receipts").status_code == buyer.http.delete("/receipts?suplier=S").status_code == 422
    assert buyer.get("/receipts", supplier="S", sku="A", since=str(day(-21)))["total"] == 1
    assert buyer.http.delete("/receipts", params={"reference": "typo"}).json() == {"deleted": 9}
    assert buyer.takes() == [28, 28]


def test_receipts_are_in_a_backup(buyer, engine):
    buyer.receive(GOOD)
    assert backup.save(engine, io.BytesIO())["receipts"] == 2


def test_the_report_sets_quoted_against_measured(buyer):
    assert buyer.get("/lead-times")["items"] == []
    buyer.receive([row for sku in "AB" for row in deliveries(28, 28, 35, 35, 35, 35, 35, 35, 42, 70, sku=sku)])
    buyer.receive(deliveries(5, sku="X", supplier=None))
    late, unnamed = buyer.get("/lead-times")["items"]
    shown = ("supplier", "sku", "orders", "quoted_days", "median_days", "p90_days", "late_share")
    assert [late[name] for name in shown] == ["S", None, 10, 28, 35, 42, 0.8]
    assert [unnamed[name] for name in shown] == [None, None, 1, None, 5, 5, None]
    assert [late["planned_median_days"], late["planned_p90_days"]] == buyer.takes()
    assert [row["sku"] for row in buyer.get("/lead-times", by="item", supplier="S")["items"]] == ["A", "B"]
    assert [row["sku"] for row in buyer.get("/lead-times", sku="B")["items"]] == ["B"]


def test_a_planner_uploads_receipts_and_reads_the_lead_times(buyer, client):
    planner = Visitor(client)
    planner.send("/sign-in", key=KEYS["operator"])
    assert "No goods receipts yet" in planner.read("/lead-times")
    file = "Vendor;Item Code;PO Date;Posting Date;Qty\n<b>S;A;05.01.2026;16.02.2026;5\n<b>S;A;19.01.2026;12.01.2026;5\n"
    assert "Row 3: it was received on 2026-01-12" in words_of(planner.send("/upload?kind=receipts", file))
    stored = planner.send("/upload?kind=receipts", file, skip_impossible="true", store="true")
    assert "1 record added" in words_of(stored)
    assert "<b>S" not in planner.open("/lead-times").text
    assert "A at default, from <b>S" in planner.read("/lead-times", by="item", supplier="<b>S")
    assert "No receipts match" in planner.read("/lead-times", search=MARKUP)


def test_a_public_file_of_real_receipts_loads_without_its_impossible_rows(buyer, shared_data):
    file = (shared_data / "scms" / "receipts.csv.gz").read_bytes()
    assert "4 more rows" in buyer.receive(file, 422)["detail"]
    assert buyer.receive(file, skip_impossible=True)["added"] == buyer.get("/receipts")["total"] > 4500
    assert all(row["planned_median_days"] <= row["planned_p90_days"] for row in buyer.get("/lead-times")["items"])
