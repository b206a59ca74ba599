"""ERPs' exports, mappings, forms, limits, and the public data sets as they are published."""

import csv
import gzip
from collections import Counter
from datetime import date, timedelta

import numpy as np
import pytest
import sqlalchemy as sa

from tests.data.conftest import weekly

ERPNEXT = """Item Code,Item Name,Item Group,Invoice,Posting Date,Customer,Stock Qty,Stock UOM,Rate,Amount
BOLT,Bolt,Parts,SINV-1,17-03-2026,Acme,4,Nos,2,8
BOLT,Bolt,Parts,SINV-2,18-03-2026,Acme,6,Nos,2,12
BOLT,,,,,,10,,,20
,,,,,,,,,
NUT,Nut,Parts,SINV-2,18-03-2026,Acme,1,Nos,1,1
NUT,,,,,,1,,,1
,,,,,,,,,
Total,,,,,,11,,,21
"""
ODOO = """Order Date,Order Reference,Product Variant,Customer,Qty Ordered,Qty Delivered,Status,Total
2026-03-17 09:00:00,S1,[BOLT] Bolt,Acme,4.0,0.0,Sales Order,8
2026-03-17 10:00:00,S2,[BOLT] Bolt,Acme,50.0,0.0,Quotation,100
2026-03-18 09:00:00,S3,[BOLT] Bolt,Acme,60.0,0.0,Quotation Sent,120
2026-03-18 11:00:00,S4,[BOLT] Bolt,Acme,70.0,0.0,Cancelled,140
2026-03-18 12:00:00,S5,[BOLT] Bolt,Acme,7.0,7.0,Locked,14
"""


@pytest.mark.parametrize(("export", "series"), [(ERPNEXT, 2), (ODOO, 1)], ids=["erpnext", "odoo"])
def test_an_erps_sales_report_loads_as_it_is(erp, export, series):
    receipt = erp.sales(export)
    assert (receipt["sold"], receipt["series"], receipt["since"]) == (11, series, "2026-03-17")


def test_columns_can_be_mapped_and_the_mapping_saved(erp):
    export = "Artikel;Tag;Menge\nA;03/04/2026;1,234"
    assert erp.sales(export, 422)["headers"] == ["Artikel", "Tag", "Menge"]
    assert erp.sales(export, 422, mapping="wawi")["field"] == "mapping"
    saved = {"columns": {"sku": "Artikel", "date": "Tag"}, "decimal": "comma", "date_order": "mdy"}
    assert erp.http.put("/mappings/wawi", json=saved).status_code == 200
    receipt = erp.sales(export, mapping="wawi", map="quantity:Menge", date_order="dmy")
    assert (receipt["sold"], receipt["since"]) == (1.234, "2026-04-03")
    assert erp.http.delete("/mappings/wawi").status_code == 200
    assert erp.get("/mappings")["total"] == 0


def test_a_quantity_under_an_unknown_header_is_not_passed_over(erp):
    assert erp.sales("sku,date,Menge,price\nA,2026-03-03,4,1.5", 422)["field"] == "quantity"


def test_a_form_upload_holds_one_file_and_no_options(erp):
    files = {"file": ("sales.csv.gz", gzip.compress(ODOO.encode()))}
    assert erp.http.post("/sales", files=files, data={"dry_run": "true"}).status_code == 422
    assert erp.http.post("/sales", files=files).json()["sold"] == 11


def test_series_and_date_span_have_limits(erp, configure):
    configure(max_series=2, max_span_days=30)
    assert "RESTOCK_MAX_SERIES" in erp.sales([row for sku in "ABC" for row in weekly(1, 1, sku=sku)], 413)["remedy"]
    erp.sales(weekly(1, 1))
    assert "RESTOCK_MAX_SPAN_DAYS" in erp.sales(weekly(1, 1, start=5), 413)["remedy"]


def test_vn2_loads_as_published_and_grows_by_a_week(erp, shared_data):
    def published(name):
        return (shared_data / "vn2" / f"{name}.csv").read_bytes()

    def values(name):
        rows = sorted(list(csv.reader(published(name).decode().splitlines()))[1:])
        return np.array(rows)[:, 2:]

    erp.post("/items", published("Week 0 - Master"))
    erp.sales(published("Week 0 - 2024-04-08 - Sales"))
    erp.sales(published("Week 0 - In Stock"))
    assert (erp.history.panel.sales.shape, erp.next_period) == ((599, 157), "2024-04-15")
    erp.sales(published("Week 1 - 2024-04-15 - Sales"))
    panel = erp.history.panel
    assert (panel.sales == values("Week 1 - 2024-04-15 - Sales").astype(float)).all()
    assert (panel.stockout == (values("Week 0 - In Stock")[:, :158] == "False")).all()
    assert len(panel.groups) == 8


def test_car_parts_need_the_monthly_calendar(erp, shared_data):
    data = (shared_data / "carparts" / "sales.csv.gz").read_bytes()
    assert erp.sales(data, 422)["field"] == "period"
    erp.http.patch("/settings", json={"period": "month"})
    erp.sales(data)
    assert erp.history.panel.sales.shape == (2674, 51)


def test_raw_invoice_lines_match_an_independent_sum(erp, db, shared_data):
    path = shared_data / "online_retail" / "raw.csv.gz"
    net = Counter()
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        for line in csv.DictReader(lines):
            net[line["StockCode"], line["InvoiceDate"][:10]] += int(line["Quantity"])
    by_week = Counter()
    for (_, text), units in net.items():
        day = date.fromisoformat(text)
        by_week[day - timedelta(days=day.weekday())] += max(units, 0)

    receipt = erp.sales(path.read_bytes())
    assert (receipt["sold"], receipt["returns"]) == (by_week.total(), by_week.total() - net.total())
    assert db.scalar(sa.text("SELECT sum(quantity - returned) FROM sales")) == net.total()
    assert [gap["period"] for gap in receipt["gaps"]] == ["2010-12-20", "2010-12-27"]  # It closed for Christmas.
    del by_week[date(2010, 12, 20)]
    weeks = [date(2010, 12, 6) + timedelta(weeks=week) for week in range(52)]
    assert np.nansum(erp.history.panel.sales, axis=0).tolist() == [0, *(by_week[week] for week in weeks)]
