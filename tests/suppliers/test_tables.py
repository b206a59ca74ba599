"""Suppliers, closures and events are stored, listed, deleted and undone as items are."""

import io

import polars as pl
import pytest

from app.services.ingest import events, receipts, weekdays
from app.store import backup, versions
from tests.lead_times.conftest import TODAY, deliveries

# The path, a row, a correction of it, and a filter that finds it.
TABLES = {
    "suppliers": ("/suppliers", {"supplier": "Acme", "order_cost": 40}, {"order_cost": 55}, "supplier"),
    "closures": (
        "/suppliers/closures",
        {"supplier": "Acme", "start": "2026-08-03", "end": "2026-08-21"},
        {"end": "2026-08-28"},
        "supplier",
    ),
    "events": ("/events", {"name": "Fair", "date": "2026-06-05", "end": "2026-06-06"}, {"end": "2026-06-07"}, "name"),
}


def counts(report):
    return report["added"], report["changed"], report["unchanged"]


def listed(erp, path, **params):
    return [
        {name: value for name, value in row.items() if value is not None} for row in erp.get(path, **params)["items"]
    ]


def undo_last(erp):
    assert erp.http.post(f"/uploads/{erp.get('/uploads')['items'][0]['id']}/undo").status_code == 200


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_is_previewed_stored_corrected_deleted_undone_and_backed_up(erp, engine, kind):
    path, row, correction, name = TABLES[kind]
    other = row | {name: "Other"}
    assert counts(erp.post(path, [row], dry_run=True)) == (1, 0, 0)
    assert listed(erp, path) == []
    assert counts(erp.post(path, [row, row, other])) == (2, 0, 0)
    state = erp.call(versions.uploads_version)
    assert counts(erp.post(path, erp.get(path, **{name: row[name]})["items"])) == (0, 0, 1)
    assert erp.call(versions.uploads_version) == state

    report = erp.post(path, [row | correction])
    ((field, new),) = correction.items()
    assert [(each["name"], each["field"], each["old"], each["new"]) for each in report["changes"]] == [
        (row[name], field, row[field], new)
    ]
    assert listed(erp, path) == [row | correction, other]
    assert erp.call(versions.uploads_version) != state
    undo_last(erp)
    assert listed(erp, path) == [row, other]

    assert name in erp.http.delete(path).json()["remedy"]
    assert erp.http.delete(path, params={name: row[name]}).json() == {"deleted": 1}
    assert listed(erp, path) == [other]
    undo_last(erp)
    assert listed(erp, path) == [row, other]
    assert backup.save(engine, io.BytesIO())[kind] == 2


def test_a_blank_keeps_a_suppliers_term_unless_the_row_replaces_it(erp):
    file = b"Vendor;Phone;Lead time in days;Order days;Minimum order value\nAcme;555;14;Mon, Thu;1.250,50\n"
    assert erp.post("/suppliers", file)["read"]["ignored"] == ["Phone"]
    erp.post("/suppliers", [{"supplier": "Acme", "order_cost": 40, "lead_time_days": None}])
    terms = {"lead_time_days": 14, "order_days": ["monday", "thursday"], "minimum_value": 1250.5, "order_cost": 40}
    assert listed(erp, "/suppliers") == [{"supplier": "Acme"} | terms]
    erp.post("/suppliers", [{"supplier": "Acme", "order_days": ["Fri", "tuesday"]}], mode="replace")
    assert listed(erp, "/suppliers") == [{"supplier": "Acme", "order_days": ["tuesday", "friday"]}]


@pytest.mark.parametrize(
    ("written", "days"),
    [
        *(
            (text, "mon thu")
            for text in ("Mon, Thu", "thursday;monday", "Mondays and Thursdays", "MO/TH", "Mon. Thurs.")
        ),
        *((text, "mon tue wed thu fri") for text in ("Mon-Fri", "monday to friday", "weekdays")),
        ("Mon-Wed-Fri", "mon wed fri"),
        ("Sat - Mon", "mon sat sun"),
        ("Tues & Weds", "tue wed"),
        ("every day", "mon tue wed thu fri sat sun"),
    ],
)
def test_weekdays_are_read_as_people_write_them(written, days):
    spelled = weekdays.normalised(pl.DataFrame({"row": [1], "days": [written]}), "days")["days"][0]
    assert [name[:3] for name in spelled.split(", ")] == days.split()


def test_a_row_that_makes_no_sense_is_named_and_nothing_is_stored(erp):
    acme, closed, fair = {"supplier": "Acme"}, {"supplier": "Acme", "start": "2026-08-03"}, {"name": "Fair"}
    for path, rows, field, words in [
        ("/suppliers", [acme | {"order_days": "Mon, Funday"}], "order_days", "'Funday', which is no weekday"),
        ("/suppliers", [acme | {"order_days": "T"}], "order_days", "'T', which is no weekday"),
        ("/suppliers", [acme | {"order_days": 1}], "order_days", "'1', which is no weekday"),
        ("/suppliers", [acme | {"minimum_value": -5}], "minimum_value", "'-5' is too low"),
        ("/suppliers", [acme | {"order_cost": -1}], "order_cost", "'-1' is too low"),
        ("/suppliers", [acme | {"order_cost": 1}, acme | {"order_cost": 2}], "supplier", "earlier row that differs"),
        ("/suppliers/closures", [closed], "end", "'Acme' from 2026-08-03 has no end"),
        ("/suppliers/closures", [closed | {"end": "2026-08-09"}, closed], "end", "Row 2: the closure"),
        ("/suppliers/closures", [closed | {"end": "2026-08-02"}], "end", "before it starts on 2026-08-03"),
        ("/suppliers/closures", [closed | {"end": "2062-08-09"}], "end", "more than 366 days"),
        ("/events", [fair | {"date": "2026-06-05", "end": "2026-06-04"}], "end", "before it starts"),
        ("/events", [fair | {"date": "2026-06-05", "category_value": "Toys"}], "category", "with no category"),
    ]:
        problem = erp.post(path, rows, 422)
        assert (problem["field"], words in problem["detail"]) == (field, True), problem
        assert listed(erp, path) == []


def test_a_supplier_that_no_item_names_is_pointed_out(erp):
    erp.post("/items", [{"sku": "A", "supplier": "Acme"}])
    (note,) = erp.post("/suppliers", [{"supplier": "Acme"}, {"supplier": "ACME Ltd"}])["notes"]
    assert note.endswith(": 'ACME Ltd'.")


def test_an_event_names_its_category_by_the_items_column_or_as_a_pair(erp):
    erp.post("/items", [{"sku": "A", "department": "Garden", "category": "Seeds"}])
    fair = {"name": "Fair", "date": "2026-06-05", "notes": "By the river"}
    scopes = [{}, {"department": "Garden"}, {"category": "Seeds"}, {"category": "department", "category_value": "Toys"}]
    (note,) = erp.post("/events", [fair | scope for scope in scopes])["notes"]
    assert note.endswith(": 'department Toys'.")
    stored = erp.call(events.stored)
    assert stored.select("category", "category_value").rows() == [
        *((None, None), ("category", "Seeds"), ("department", "Garden"), ("department", "Toys"))
    ]
    assert stored["end"].equals(stored["date"])
    assert "several categories" in erp.post("/events", [fair | scopes[1] | scopes[2]], 422)["detail"]
    assert "No item has the category 'aisle'" in erp.post("/events", [fair | {"aisle": "7"}], 422)["detail"]
    assert counts(erp.post("/events", [fair | {"aisle": "7"}], ignore="aisle")) == (0, 0, 1)


def test_names_that_differ_only_in_case_are_one_event(erp):
    erp.post("/events", [{"name": "Black Friday", "date": "2024-11-29"}])
    erp.post("/events", [{"name": "black friday", "date": "2025-11-28", "location": "L"}])
    assert [row["name"] for row in listed(erp, "/events")] == ["Black Friday"] * 2
    assert [row["date"] for row in listed(erp, "/events", since="2025-01-01")] == ["2025-11-28"]


@pytest.mark.parametrize("receipts_first", [True, False])
@pytest.mark.parametrize("changed", [("/suppliers", {"supplier": "S"}), ("/items", {"sku": "A"})])
def test_a_new_quote_leaves_past_receipts_with_the_suppliers_old_one(erp, receipts_first, changed):
    steps = [
        ("/receipts", deliveries(30) + deliveries(30, sku="B")),
        ("/items", [{"sku": "A", "supplier": "S"}, {"sku": "B", "supplier": "S", "lead_time_days": 7}]),
        ("/suppliers", [{"supplier": "S", "lead_time_days": 28}]),
    ]
    for path, rows in steps if receipts_first else steps[::-1]:
        erp.post(path, rows)
    erp.post(changed[0], [changed[1] | {"lead_time_days": 35}])
    measured = erp.call(receipts.measured, TODAY).sort("sku")
    assert measured.select("quote_then", "quote").rows() == [(28, 35), (7, 7)]


def test_the_receipt_of_a_transfer_does_not_count_for_the_skus_supplier(erp):
    erp.post("/suppliers", [{"supplier": "S", "lead_time_days": 28}])
    erp.post("/items", [{"sku": "A", "supplier": "S"}, {"location": "L", "sku": "A", "source": "DC"}])
    erp.post("/receipts", deliveries(2, supplier=None) + deliveries(30, supplier=None, location="DC"))
    measured = erp.call(receipts.measured, TODAY).sort("location")
    assert measured.select("supplier", "quote").rows() == [("S", 28), ("DC", None)]
