"""A stock file as a call for orders."""

from dataclasses import replace

import polars as pl
import sqlalchemy as sa

from app.files.spec import Upload
from app.files.stock import read_stock
from app.services import preferences
from app.services.ingest import answers, items
from app.services.ingest.item_fields import ORDERING
from app.services.ingest.upload_reports import DEFAULT_LOCATION
from app.services.orders.calls import ITEM, OrderCall, OrderOptions, checked, labels_of
from app.store import series


def read(db: sa.Connection, upload: Upload, options: OrderOptions) -> OrderCall:
    """Sales with no location are the whole company's, so they are met from the stock of all its warehouses."""
    selling = series.selling(db)
    locations = selling["location"].unique().to_list()
    pooled_at = DEFAULT_LOCATION if locations == [DEFAULT_LOCATION] else None
    sources = items.transfers(db)["source"].unique().to_list()
    upload = answers.with_memory(db, "stock", upload)
    table = read_stock(upload, ORDERING, preferences.load(db).timezone, locations, pooled_at, sources)
    if not options.dry_run:
        answers.remember(db, "stock", table.reading, upload.sender)
    keys = table.rows.select(pl.col("location").fill_null(DEFAULT_LOCATION), "sku")
    if keys.join(selling, on=series.KEYS, how="semi").is_empty():
        what = "locations" if keys["sku"].is_in(selling["sku"].implode()).any() else "SKUs"
        table.reading.warnings.append(f"None of the file's {what} has sales. Check that both files name them alike.")
    rows = table.rows.match_to_schema(
        {"row": table.rows.schema["row"], **ITEM},
        missing_columns="insert",
        extra_columns="ignore",
        missing_struct_fields="insert",
    )
    return replace(checked(options, rows, table.reading), labels=labels_of(table.rows))
