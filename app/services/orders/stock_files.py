"""A stock file as a call for orders."""

import sqlalchemy as sa

from app.files.spec import Upload
from app.files.stock import read_stock
from app.services import preferences
from app.services.ingest.item_fields import ORDERING
from app.services.ingest.upload_reports import DEFAULT_LOCATION
from app.services.orders.calls import ITEM, OrderCall, OrderOptions, checked
from app.store import series


def read(db: sa.Connection, upload: Upload, options: OrderOptions) -> OrderCall:
    """Sales with no location are the whole company's, so they are met from the stock of all its warehouses."""
    locations = series.selling(db)["location"]
    pooled_at = DEFAULT_LOCATION if len(locations) and (locations == DEFAULT_LOCATION).all() else None
    table = read_stock(upload, ORDERING, preferences.load(db).timezone, pooled_at)
    rows = table.rows.match_to_schema(
        {"row": table.rows.schema["row"], **ITEM},
        missing_columns="insert",
        extra_columns="ignore",
        missing_struct_fields="insert",
    )
    return checked(options, rows, table.reading)
