"""The week by files, with Odoo's own Export and Import Records."""

from datetime import timedelta

import pytest

from tests.live_odoo.company import RIGHTS, monday, noon
from tests.live_odoo.test_weeks import totals
from tests.orders.conftest import Shop, item, ok

DAY = monday()
VENDORS = {"AXE": "Acme", "BOLT": "Acme", "CUP": "Tardy"}
SALES = ["date", "order_reference", "product_id", "warehouse_id", "product_uom_qty", "product_uom_id", "state"]
LOTS = ["warehouse_id", "location_id", "product_id", "lot_id", "quantity", "reserved_quantity", "product_uom_id"]
IN_WAREHOUSES = [["location_id.usage", "=", "internal"]]


@pytest.fixture
def buyer(company):
    return company.user([*RIGHTS, "base.group_allow_export"])


def load_sales(admin, buyer, *options):
    span = {"grain": "day", "mode": "replace", "through": str(DAY - timedelta(1))}
    return ok(admin.post("/sales", content=buyer.export("sale.report", SALES, *options), params=span))


def test_odoos_own_exports_load(company, buyer, admin, run_jobs):
    company.create("sale.order.line", order_id=company.history[0], name="Deposit", is_downpayment=True)
    company.write("product.product", company.products["CUP"], tracking="lot")
    for name in ("L1", "L2"):
        lot = {"lot_id": company.create("stock.lot", name=name, product_id=company.products["CUP"])}
        company.count("North", {"CUP": 5}, **lot)
    company.count("North", {"AXE": 7})
    company.count("South", {"AXE": 4, "BOLT": 3})

    for options in (["csv"], ["xlsx"], ["xlsx", ["product_id", "date:month"]]):
        load_sales(admin, buyer, *options)
        stored = ok(admin.get("/sales?limit=10000"))["items"]
        assert totals(stored, lambda sale: sale["quantity"]) == company.sold(DAY)
    own = [["company_id", "=", company.id]]
    for name in ("default_code", "display_name"):
        export = buyer.export("product.product", [name, "lst_price", "standard_price", "uom_id"], domain=own)
        ok(admin.post("/items", content=export))
        assert {item["sku"]: item["unit_cost"] for item in ok(admin.get("/items"))["items"]} == {
            "AXE": 4,
            "BOLT": 1,
            "CUP": 4,
        }

    Shop(admin, run_jobs).train()
    for options in (["csv", []], ["xlsx", ["product_id"]]):
        export = buyer.export("stock.quant", LOTS, *options, IN_WAREHOUSES)
        lines = ok(admin.post("/orders", content=export, params={"order_date": str(DAY)}))["lines"]
        assert totals(lines, lambda line: line["on_hand"]) == company.own_figures("qty_available")
        assert all(line["quantity"] > 0 for line in lines)


@pytest.mark.parametrize(("format", "costs"), [("csv", {}), ("xlsx", {"AXE": 4.5, "BOLT": 0.7, "CUP": 2.5})])
def test_our_download_imports_twice_and_leaves_what_restock_orders(company, buyer, admin, run_jobs, format, costs):
    load_sales(admin, buyer)
    shop = Shop(admin, run_jobs)
    shop.describe(*({"sku": sku, "supplier": name, "unit_cost": costs.get(sku)} for sku, name in VENDORS.items()))
    shop.train()
    shop.order(*(item(sku, location=place) for sku in VENDORS for place in company.warehouses), order_date=str(DAY))

    def imported():
        file = admin.get(
            "/orders/current/download", params={"layout": "odoo", "format": format, "company": company.name}
        )
        orders = buyer.import_file("purchase.order", f"orders.{format}", file.content)
        lines = ok(admin.get("/orders/current/lines"))["items"]
        assert company.drafted() == totals(lines, lambda line: line["quantity"])
        return sorted(orders)

    def each(field):
        return {sku: line[field] for order in company.orders() for sku, line in order["lines"].items()}

    first = imported()
    assert set(each("date_planned").values()) == {noon(DAY + timedelta(14))}
    assert each("price_unit") == (costs or {"AXE": 5, "BOLT": 9, "CUP": 3})  # 9 is for a dozen, as the docs warn.
    assert imported() == first == [order["id"] for order in company.orders()]
    assert len(first) == 4
    assert each("price_unit") == (costs or {"AXE": 5, "BOLT": 1, "CUP": 3})

    for sku, quantity in (("AXE", 0), ("BOLT", 36), ("CUP", 0)):
        shop.override(sku, location="North", kind="quantity", order_date=str(DAY), quantity=quantity)
    assert imported() == first
    assert [sku for place, sku in company.drafted() if place == "North"] == ["BOLT"]
