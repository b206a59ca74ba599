"""Order lines in the layouts that ERPs import. In both, a document's own columns are filled on its first row only.

`lines` have `location`, `sku`, `quantity` and `due_date`, and a `supplier`, `source`, `warehouse`, `uom` and
`unit_price` that are null where unknown. A document's id follows from its date and names, so that no import adds it a
second time.
"""

import hashlib
from datetime import date

import polars as pl
from pydantic import BaseModel, Field

from app.errors import InvalidInput

_NAMED = 5
_LONGEST_SHORT_NAME = 5


class Defaults(BaseModel):
    """What an ERP asks for and Restock may not know."""

    company: str | None = Field(None, description="The company, if the ERP has several.")
    warehouse: str | None = Field(None, description="The warehouse of lines that have no location.")
    uom: str | None = Field(None, description="The unit of items that have none. By default, `Nos` or Odoo's `Units`.")
    supplier: str | None = Field(None, description="Odoo: the vendor of lines that have no supplier.")
    short_names: str | None = Field(None, description="Odoo's transfers: those of warehouses, as `Main:WH;North:NO`.")


def material_requests(lines: pl.DataFrame, order_date: date, defaults: Defaults) -> pl.DataFrame:
    """For ERPNext: a request for each supplier, split by warehouse where it would have an item twice.

    A request has no field for a supplier, so that is its title.
    """
    is_split = pl.col("sku").is_duplicated().any().over("supplier")
    every = pl.col("warehouse").fill_null("").unique().sort().str.join("\n").over("supplier")
    lines = lines.with_columns(warehouses=pl.when(is_split).then("warehouse").otherwise(every), title="supplier")
    return _requests(lines, order_date, defaults, "Purchase", ("supplier", "warehouses"))


def transfer_requests(lines: pl.DataFrame, order_date: date, defaults: Defaults) -> pl.DataFrame:
    """For ERPNext: a request for each source and destination."""
    lines = lines.with_columns(title=pl.concat_str("source", "warehouse", separator=" to "))
    route = ("source", "warehouse")
    return _requests(lines, order_date, defaults, "Material Transfer", route, {"Source Warehouse": pl.col("source")})


def _requests(
    lines: pl.DataFrame,
    order_date: date,
    defaults: Defaults,
    purpose: str,
    names: tuple[str, ...],
    more: dict[str, pl.Expr] | None = None,
) -> pl.DataFrame:
    """A request for each value of the columns `names`, whose items have `more` columns."""
    lines = lines.with_columns(
        pl.col("uom").fill_null(pl.lit(defaults.uom or "Nos")),
        document=f"RS-{order_date:%Y%m%d}-" + _digests(lines, defaults, *names),
    )
    header = {
        "ID": pl.col("document"),
        "Series": pl.lit("MAT-MR-.YYYY.-"),
        "Title": pl.col("title"),
        "Purpose": pl.lit(purpose),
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
        **(more or {}),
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


def internal_transfers(lines: pl.DataFrame, order_date: date, defaults: Defaults) -> pl.DataFrame:
    """For Odoo: a transfer for each source and destination. A line of 0 takes back what an earlier import moved."""
    prefix = f"restock_{order_date:%Y%m%d}_"
    shelves = _stock_locations(pl.concat([lines["source"], lines["warehouse"]]), defaults)
    lines = lines.with_columns(
        document=prefix + _digests(lines, defaults, "source", "warehouse"),
        line=prefix + _digests(lines, defaults, "source", "warehouse", "sku"),
    )
    header = {
        "id": pl.col("document"),
        "picking_type_id": pl.col("source") + ": Internal Transfers",
        "location_id": pl.col("source").replace(shelves),
        "location_dest_id": pl.col("warehouse").replace(shelves),
        "scheduled_date": pl.min("due_date").over("document").dt.to_string("%Y-%m-%d 12:00:00"),
    }
    unit = pl.col("uom").fill_null(pl.lit(defaults.uom or "Units"))
    item = {
        "product_id": pl.col("sku"),
        "product_uom_qty": pl.col("quantity"),
        "product_uom": unit,
        "id": pl.col("line"),
    }
    return _documents(lines, header, {f"move_ids/{name}": column for name, column in item.items()})


def _stock_locations(warehouses: pl.Series, defaults: Defaults) -> dict[str, str]:
    """Odoo names a warehouse's stock by its short name. A name that is short enough is taken for its own."""
    pairs = (pair.rpartition(":") for pair in (defaults.short_names or "").split(";"))
    given = {name.strip(): short.strip() for name, _, short in pairs if short.strip()}
    names = warehouses.drop_nulls().unique().sort()
    if unknown := [name for name in names if name not in given and len(name) > _LONGEST_SHORT_NAME]:
        detail = f"Odoo finds a warehouse's stock by its short name, and there is none for {_listed(unknown)}."
        raise InvalidInput(detail, "Give `short_names`, as Main:WH;North:NO.", field="short_names")
    return {name: f"{given.get(name, name)}/Stock" for name in names}


def _require_suppliers(lines: pl.DataFrame) -> None:
    if skus := lines.filter(pl.col("supplier").is_null())["sku"].unique(maintain_order=True).to_list():
        detail = f"Odoo imports no order without a vendor, and there is no supplier for {_listed(skus)}."
        remedy = "Give those items a supplier and order again, or name a vendor for them (`supplier`)."
        raise InvalidInput(detail, remedy, field="supplier")


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names[:_NAMED])) + f" and {len(names) - _NAMED:,} more" * (len(names) > _NAMED)


def _digests(lines: pl.DataFrame, defaults: Defaults, *names: str) -> pl.Series:
    texts = lines.select(
        pl.struct(*names, company=pl.lit(defaults.company, pl.String)).struct.json_encode()
    ).to_series()
    return pl.Series([hashlib.sha256(text.encode()).hexdigest()[:16] for text in texts], dtype=pl.String)


def _documents(lines: pl.DataFrame, header: dict[str, pl.Expr], item: dict[str, pl.Expr]) -> pl.DataFrame:
    first, begins = pl.col("document").is_first_distinct(), pl.col("position").min().over("document")
    lines = lines.with_row_index("position").sort("supplier", "source", begins, nulls_last=True, maintain_order=True)
    return lines.select(**{name: pl.when(first).then(column) for name, column in header.items()} | item)
