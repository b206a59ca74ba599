"""A company's confirmed sales and goods receipts."""

from datetime import date
from typing import Any

import polars as pl

from app.connectors.erp import History
from app.connectors.odoo.catalogue import PURCHASES, Catalogue
from app.connectors.odoo.clock import Clock
from app.connectors.odoo.mirror import Mirror, Table

# Cancelled orders are kept for their dates: the span that a sync corrects must not shrink when its first sale goes.
SALES = Table("sale.order", [["state", "in", ["sale", "cancel"]]], {"state": str, "date_order": str})
SALE_LINES = Table(
    "sale.order.line",
    [["state", "in", ["sale", "cancel"]], ["product_id", "!=", False]],
    {"order_id": int, "product_id": int, "warehouse_id": int, "product_uom_qty": float, "product_uom_id": int},
    ("order_id",),
)
PURCHASE_LINES = Table("purchase.order.line", [["state", "=", "purchase"]], {"order_id": int, "date_planned": str})
RECEIPTS = Table(
    "stock.move",
    [
        ["state", "=", "done"],
        ["purchase_line_id", "!=", False],
        ["location_id.usage", "!=", "internal"],
        ["location_dest_id.usage", "=", "internal"],
        ["origin_returned_move_id", "=", False],
    ],
    {"purchase_line_id": int, "product_id": int, "location_dest_id": int, "product_uom": int}
    | {"quantity": float, "date": str},
)


def history(mirror: Mirror, catalogue: Catalogue, clock: Clock, since: date) -> History:
    orders = mirror.read(SALES).select("state", order_id="id", date=clock.days("date_order"))
    lines = mirror.read(SALE_LINES).rename({"product_uom_qty": "quantity", "product_uom_id": "unit"})
    lines = _as_series(lines, catalogue).join(orders, on="order_id")
    lines = lines.filter(pl.col("date").is_between(since, clock.order_date, closed="left"))
    sales = _added_up(lines.filter(state="sale"), "date")
    return History(sales, lines.select(pl.min("date")).item(), _receipts(mirror, catalogue, clock))


def purchase_lines(mirror: Mirror, clock: Clock) -> pl.DataFrame:
    """For each `purchase_line_id` of a confirmed order: `reference`, `partner_id`, `order_date` and `due_date`."""
    orders = mirror.read(PURCHASES)
    orders = orders.select("partner_id", order_id="id", reference="name", order_date=clock.days("date_approve"))
    lines = mirror.read(PURCHASE_LINES).select("order_id", purchase_line_id="id", due_date=clock.days("date_planned"))
    return lines.join(orders, on="order_id")


def _receipts(mirror: Mirror, catalogue: Catalogue, clock: Clock) -> pl.DataFrame:
    moves = mirror.read(RECEIPTS).rename({"product_uom": "unit"})
    places = mirror.api.read_ids("stock.location", moves["location_dest_id"], ["warehouse_id"])
    warehouses = {place["id"]: place["warehouse_id"] for place in places if place["warehouse_id"]}
    moves = moves.with_columns(warehouse_id=_looked_up("location_dest_id", warehouses, int))
    rows = _as_series(moves, catalogue).join(purchase_lines(mirror, clock), on="purchase_line_id")
    rows = rows.drop_nulls("order_date").with_columns(
        supplier=_looked_up("partner_id", catalogue.vendors, str), received_date=clock.days("date")
    )
    rows = rows.filter(pl.col("received_date") <= clock.order_date)
    return _added_up(rows, "reference", "supplier", "order_date", "received_date", due_date=pl.min("due_date"))


def _as_series(rows: pl.DataFrame, catalogue: Catalogue) -> pl.DataFrame:
    """With `location`, `sku` and the `quantity` in stock units. Services and drop shipments have no series, and go."""
    factors = {id: unit["factor"] for id, unit in catalogue.units.items()}
    products = catalogue.products.values()
    stock_factor = _looked_up("product_id", {product.id: factors[product.unit] for product in products}, float)
    return rows.with_columns(
        location=_looked_up("warehouse_id", {id: row["location"] for id, row in catalogue.warehouses.items()}, str),
        sku=_looked_up("product_id", {product.id: product.sku for product in products}, str),
        quantity=pl.col("quantity") * _looked_up("unit", factors, float) / stock_factor,
    ).drop_nulls(["location", "sku", "quantity"])


def _added_up(rows: pl.DataFrame, *by: str, **others: pl.Expr) -> pl.DataFrame:
    keys = ["location", "sku", *by]
    return rows.group_by(keys).agg(pl.sum("quantity").round(6), **others).filter(pl.col("quantity") != 0).sort(keys)


def _looked_up(column: str, values: dict[int, Any], kind: Any) -> pl.Expr:
    old, new = pl.Series(list(values), dtype=pl.Int64), pl.Series(list(values.values()), dtype=kind)
    return pl.col(column).replace_strict(old, new, default=None, return_dtype=new.dtype)
