"""Shelf lives and lots' expiry dates, where Odoo's Expiration Dates are turned on. A removal date ends the sale."""

from collections import Counter, defaultdict

from app.connectors.odoo.api import Api, Record
from app.connectors.odoo.clock import Clock


def is_tracked(api: Api) -> bool:
    return api.has_model("expiry.picking.confirmation")


def shelf_lives(api: Api) -> dict[int, int]:
    """By product, in days."""
    rows = api.read("product.product", [["use_expiration_date", "=", True]], ["expiration_time", "removal_time"])
    return {row["id"]: days for row in rows if (days := row["expiration_time"] - row["removal_time"]) > 0}


def batches(api: Api, warehouse: Record, clock: Clock) -> dict[int, list[Record]]:
    """By product, the `batches` of a call for orders."""
    inside = [["location_id", "child_of", warehouse["view_location_id"]], ["location_id.usage", "=", "internal"]]
    fields = ["product_id", "quantity", "removal_date", "expiration_date"]
    dated: dict[int, Counter[str]] = defaultdict(Counter)
    for quant in api.read("stock.quant", [*inside, ["expiration_date", "!=", False]], fields):
        last = clock.day(quant["removal_date"] or quant["expiration_date"])
        dated[quant["product_id"]][str(last)] += quant["quantity"]
    return {
        product: [{"quantity": quantity, "expiry_date": day} for day, quantity in sorted((+days).items())]
        for product, days in dated.items()
    }
