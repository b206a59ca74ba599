"""Order lines in the layouts that ERPs import. In both, a document's own columns are filled on its first row only.

`lines` have `location`, `sku`, `quantity` and `due_date`, and a `supplier`, `warehouse`, `uom` and `unit_price` that
are null where unknown. A document's id follows from its date and names, so that no import adds it a second time.
"""

import hashlib
from datetime import date

import polars as pl
from pydantic import BaseModel, Field

from app.errors import InvalidInput

_NAMED = 5


class Defaults(BaseModel):
    """What an ERP asks for and Restock may not know."""

    company: str | None = Field(None, description="The company, if the ERP has several.")
    warehouse: str | None = Field(None, description="The warehouse of lines that have no location.")
    uom: str | None = Field(None, description="The unit of items that have none. By default, `Nos` or Odoo's `Units`.")
    supplier: str | None = Field(None, description="Odoo: the vendor of lines that have no supplier.")


def material_requests(lines: pl.DataFrame, order_date: date, defaults: Defaults) -> pl.DataFrame:
    """For ERPNext: a request for each supplier, split by warehouse where it would have an item twice.

    A request has no field for a supplier, so that is its title.
    """
    lines = lines.with_columns(pl.col("uom").fill_null(pl.lit(defaults.uom or "Nos")))
    is_split = pl.col("sku").is_duplicated().any().over("supplier")
    every = pl.col("warehouse").fill_null("").unique().sort().str.join("\n").over("supplier")
    lines = lines.with_columns(warehouses=pl.when(is_split).then("warehouse").otherwise(every))
    lines = lines.with_columns(
        document=f"RS-{order_date:%Y%m%d}-" + _digests(lines, defaults, "supplier", "warehouses")
    )
    header = {
        "ID": pl.col("document"),
        "Series": pl.lit("MAT-MR-.YYYY.-"),
        "Title": pl.col("supplier"),
        "Purpose": pl.lit("Purchase"),
        "Company": pl.lit(defaults.company, pl.String),
        "Transaction Date": pl.lit(str(order_date)),
    }
    item = {
        "Item Code": pl.col("sku"),
        "Quantity": pl.col("quantity"),
        "Required By": pl.col("due_date"),
        "UOM": pl.col("uom"),
        "Stock UOM": pl.col("uom"),
        "UOM Conversion Factor": pl.lit(1),
        "Target Warehouse": pl.col("warehouse"),
    }
    return _documents(lines, header, {f"{name} (Items)": column for name, column in item.items()})


def purchase_orders(lines: pl.DataFrame, order_date: date, defaults: Defaults) -> pl.DataFrame:
    """For Odoo: an order for each supplier and warehouse. A line of 0 takes back what an earlier import ordered.

    Odoo reads a blank price as 0, and looks up the vendor's only if the whole column is absent. With no unit, it would
    take the quantity to be in the vendor's.
    """
    lines = lines.with_columns(
        pl.col("uom").fill_null(pl.lit(defaults.uom or "Units")),
        pl.col("supplier").fill_null(pl.lit(defaults.supplier, pl.String)),
    )
    _require_suppliers(ordered := lines.filter(pl.col("quantity") > 0))
    lines, prefix = lines.drop_nulls("supplier"), f"restock_{order_date:%Y%m%d}_"
    lines = lines.with_columns(
        document=prefix + _digests(lines, defaults, "supplier", "warehouse"),
        line=prefix + _digests(lines, defaults, "supplier", "warehouse", "location", "sku"),
    )
    header = {
        "id": pl.col("document"),
        "partner_id": pl.col("supplier"),
        "date_order": pl.lit(f"{order_date} 12:00:00"),
    }
    if lines["warehouse"].is_not_null().any():
        header["picking_type_id"] = pl.concat_str("warehouse", pl.lit("Receipts"), separator=": ", ignore_nulls=True)
    item = {"product_id": pl.col("sku"), "product_qty": pl.col("quantity"), "product_uom_id": pl.col("uom")}
    item |= {"price_unit": pl.col("unit_price")} if (ordered["unit_price"].fill_null(0) > 0).all() else {}
    item |= {"date_planned": pl.col("due_date").dt.to_string("%Y-%m-%d 12:00:00"), "id": pl.col("line")}
    return _documents(lines, header, {f"order_line/{name}": column for name, column in item.items()})


def _require_suppliers(lines: pl.DataFrame) -> None:
    if len(skus := lines.filter(pl.col("supplier").is_null())["sku"].unique(maintain_order=True)):
        named = ", ".join(map(repr, skus[:_NAMED])) + (f" and {len(skus) - _NAMED:,} more" * (len(skus) > _NAMED))
        detail = f"Odoo imports no order without a vendor, and there is no supplier for {named}."
        remedy = "Give those items a supplier and order again, or name a vendor for them (`supplier`)."
        raise InvalidInput(detail, remedy, field="supplier")


def _digests(lines: pl.DataFrame, defaults: Defaults, *names: str) -> pl.Series:
    texts = lines.select(
        pl.struct(*names, company=pl.lit(defaults.company, pl.String)).struct.json_encode()
    ).to_series()
    return pl.Series([hashlib.sha256(text.encode()).hexdigest()[:16] for text in texts], dtype=pl.String)


def _documents(lines: pl.DataFrame, header: dict[str, pl.Expr], item: dict[str, pl.Expr]) -> pl.DataFrame:
    first, begins = pl.col("document").is_first_distinct(), pl.col("position").min().over("document")
    lines = lines.with_row_index("position").sort("supplier", begins, nulls_last=True, maintain_order=True)
    return lines.select(**{name: pl.when(first).then(column) for name, column in header.items()} | item)
