"""Order lines in the layouts that ERPs import. In both, a document's own columns are filled on its first row only."""

import hashlib
from datetime import date

import polars as pl
from pydantic import BaseModel, Field


class Defaults(BaseModel):
    """What an ERP asks for and Restock may not know."""

    company: str | None = Field(None, description="ERPNext: the company. Left out, ERPNext takes its default.")
    warehouse: str | None = Field(None, description="ERPNext: the target warehouse of lines that have no location.")
    uom: str = Field("Nos", description="ERPNext: the unit of items that have no `uom` category.")
    supplier: str | None = Field(None, description="Odoo: the vendor of lines that have no supplier.")


def material_requests(lines: pl.DataFrame, order_date: date, defaults: Defaults) -> pl.DataFrame:
    """For ERPNext: a request for each supplier. `lines` also has `warehouse` and `uom`, null where unknown."""
    document = {
        "Series": "MAT-MR-.YYYY.-",
        "Purpose": "Purchase",
        "Company": defaults.company,
        "Transaction Date": str(order_date),
    }
    uom = pl.col("uom").fill_null(pl.lit(defaults.uom))
    item = {
        "Item Code": pl.col("sku"),
        "Quantity": pl.col("quantity"),
        "Required By": pl.col("arrival_date"),
        "UOM": uom,
        "Stock UOM": uom,
        "UOM Conversion Factor": pl.lit(1),
        "Target Warehouse": pl.col("warehouse").fill_null(pl.lit(defaults.warehouse, pl.String)),
    }
    header = {name: pl.lit(value, pl.String) for name, value in document.items()}
    return _by_supplier(lines, header, {f"{name} (Items)": column for name, column in item.items()})


def purchase_orders(lines: pl.DataFrame, order_date: date, defaults: Defaults) -> pl.DataFrame:
    """For Odoo: an order for each supplier. Ids follow from the date and names, so a second import is an update."""

    def ids(*names: str) -> pl.Series:
        texts = lines.select(pl.struct(names).struct.json_encode()).to_series()
        digests = [hashlib.sha256(text.encode()).hexdigest()[:16] for text in texts]
        return f"restock_{order_date:%Y%m%d}_" + pl.Series(digests, dtype=pl.String)

    lines = lines.with_columns(pl.col("supplier").fill_null(pl.lit(defaults.supplier, pl.String)))
    lines = lines.with_columns(order=ids("supplier"), line=ids("supplier", "location", "sku"))
    header = {"id": pl.col("order"), "partner_id": pl.col("supplier"), "date_order": pl.lit(str(order_date))}
    item = {"product_id": "sku", "product_qty": "quantity", "price_unit": "unit_cost", "id": "line"}
    return _by_supplier(lines, header, {f"order_line/{name}": pl.col(column) for name, column in item.items()})


def _by_supplier(lines: pl.DataFrame, header: dict[str, pl.Expr], item: dict[str, pl.Expr]) -> pl.DataFrame:
    first = pl.col("supplier").is_first_distinct()
    columns = {name: pl.when(first).then(column) for name, column in header.items()} | item
    return lines.sort("supplier", nulls_last=True, maintain_order=True).select(**columns)
