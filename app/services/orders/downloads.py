"""A run as a file: for a spreadsheet, or for an ERP to import."""

from typing import Literal

import polars as pl
import sqlalchemy as sa
from pydantic import ConfigDict, Field

from app.files import erp_orders
from app.files.writer import FileFormat, write_table
from app.services.ingest import items
from app.services.ingest.upload_reports import DEFAULT_LOCATION
from app.services.orders import runs, storage
from app.services.orders.lines import FIELDS
from app.services.orders.storage import Run


class Download(erp_orders.Defaults):
    model_config = ConfigDict(extra="forbid")

    layout: Literal["plain", "erpnext", "odoo"] = Field(
        "plain", description="An ERP's layout holds only the lines that have a quantity and are not superseded."
    )
    format: FileFormat = "csv"
    location: str | None = Field(None, description="Only this location's lines.")


def download(db: sa.Connection, id: int, wanted: Download) -> bytes:
    run = storage.get(db, id)
    lines = runs.current_lines(db, run)
    if wanted.location:
        lines = lines.filter(location=wanted.location)
    if wanted.layout == "plain":
        return write_table(plain(run, lines), wanted.format)
    lines = lines.filter(pl.col("quantity") > 0, pl.col("superseded_by").is_null())
    if wanted.layout == "odoo":
        return write_table(erp_orders.purchase_orders(lines, run.order_date, wanted), wanted.format)
    categories = items.categories(db, lines)
    units = [categories[name] for name in ("uom", "stock_uom", "default_unit_of_measure") if name in categories]
    lines = lines.with_columns(
        uom=pl.coalesce(*units, pl.lit(None, pl.String)), warehouse=pl.col("location").replace(DEFAULT_LOCATION, None)
    )
    return write_table(erp_orders.material_requests(lines, run.order_date, wanted), wanted.format)


def plain(run: Run, lines: pl.DataFrame) -> pl.DataFrame:
    """The lines as a table of simple cells, with their overrides in words."""
    notes = pl.concat_list("override", "forecast_overrides").list.drop_nulls()
    in_words = pl.format("{}: {}", pl.element().struct["author"], pl.element().struct["reason"])
    simple = [name for name in FIELDS if name not in ("override", "forecast_overrides")]
    place = simple.index("superseded_by") + 1  # Later fields go last, so that no column moves.
    return lines.select(
        *simple[:place],
        notes.list.eval(in_words).list.join("; ").replace("", None).alias("overrides"),
        pl.lit(run.id, pl.Int64).alias("run"),
        pl.lit(run.order_date).alias("order_date"),
        *simple[place:],
    )
