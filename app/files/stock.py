"""A stock report as a table of items: what each series has on hand, has promised and awaits."""

import polars as pl

from app.files.errors import BadTable, refuse_rows
from app.files.reader import read_table
from app.files.spec import LOCATION_NAMES, SKU_NAMES, Column, Table, TableSpec, Upload

_KEYS = ["location", "sku"]
_ON_HAND_NAMES = (
    *("actual qty", "end inventory", "quantity on hand", "qty on hand", "on hand quantity", "on hand qty"),
    *("stock on hand", "closing stock", "current stock", "balance qty", "stock", "inventory"),
)
_ON_ORDER_NAMES = ("ordered qty", "qty on order", "quantity on order", "open quantity", "incoming", "in transit")
_RESERVED = (
    Column("reserved", "number", ("reserved qty", "reserved quantity", "allocated", "outgoing"), minimum=0),
    Column("reserved_for_production", "number", minimum=0),
    Column("reserved_for_sub_contracting", "number", minimum=0),
    Column("reserved_for_pos_transactions", "number", minimum=0),
)
# What has been requested but not yet ordered is on its way too: left out, it would be requested again.
_ON_ORDER = (
    Column("on_order", "number", _ON_ORDER_NAMES, minimum=0),
    Column("requested", "number", ("requested qty",), minimum=0),
)
_PIPELINE = tuple(Column(f"in_transit_{k}", "number", (f"in transit w+{k + 1}",), minimum=0) for k in range(27))
_COLUMNS = (
    Column("location", "text", LOCATION_NAMES),
    Column("sku", "text", SKU_NAMES, required=True),
    Column("on_hand", "number", _ON_HAND_NAMES, required=True),
    Column("due_date", "date", ("expected arrival", "expected date", "delivery date", "required by", "eta")),
    Column("reference", "text", ("purchase order", "po number", "order reference")),
    Column("cumulative_holding_cost", "number"),
    *_RESERVED,
    *_ON_ORDER,
    *_PIPELINE,
)


def read_stock(upload: Upload, terms: tuple[Column, ...], timezone: str, pooled_at: str | None = None) -> Table:
    """A row for each series: `row`, its keys, `on_hand`, `reserved`, `in_transit` or `open_orders`, and any `terms`.

    With `pooled_at`, each SKU's stock at all of the file's locations is added up at that one.
    """
    table = read_table(upload.data, TableSpec("stock", (*_COLUMNS, *terms)), upload.options, timezone)
    rows, reading = table.rows, table.reading
    if "cumulative_holding_cost" in rows:  # VN2's costs are those that a week incurred, and not rates.
        incurred = [name for name in rows.columns if name.endswith(("holding_cost", "shortage_cost"))]
        reading.ignored += [reading.columns.pop(name) for name in incurred]
        rows = rows.drop(incurred)
    pipeline, on_order = _found(rows, _PIPELINE), _found(rows, _ON_ORDER)
    if not pipeline and not on_order:
        _refuse_unread_columns(reading.ignored, upload)
        reading.notes.append("No column holds open orders, so nothing is taken to be on order.")
    if "location" not in rows:
        rows = rows.with_columns(location=pl.lit(None, pl.String))
    reserved = pl.sum_horizontal(0.0, *_found(rows, _RESERVED))
    rows = _one_row_each(rows.with_columns(reserved=reserved), on_order)
    if pooled_at and (rows["location"] != pooled_at).any():
        reading.notes.append("The sales history names no locations, so each SKU's stock was added up over them.")
        sums, lists = pl.col("on_hand", "reserved", *pipeline).sum(), pl.col("open_orders").explode().drop_nulls()
        rest = pl.exclude("sku", "open_orders", "on_hand", "reserved", *pipeline).first()
        rows = rows.group_by("sku", maintain_order=True).agg(sums, lists, rest).with_columns(location=pl.lit(pooled_at))
    if pipeline:
        periods = _PIPELINE[: 1 + max(k for k, column in enumerate(_PIPELINE) if column.name in rows)]
        due = pl.concat_list(pl.col(each.name).fill_null(0) if each.name in rows else 0.0 for each in periods)
        rows = rows.with_columns(
            in_transit=due, open_orders=pl.when(pl.col("open_orders").list.len() > 0).then("open_orders")
        )
    return Table(rows, reading)


def _found(rows: pl.DataFrame, columns: tuple[Column, ...]) -> list[str]:
    return [column.name for column in columns if column.name in rows]


def _refuse_unread_columns(ignored: list[str], upload: Upload) -> None:
    """Open orders under a header that is not recognised would be ordered a second time."""
    if unread := [header for header in ignored if header not in upload.options.ignore]:
        raise BadTable(
            f"No column holds open orders, and these were not recognised: {', '.join(map(repr, unread[:20]))}.",
            "Name it with map=on_order:HEADER. If nothing is on order, add an empty column headed on_order.",
            field="on_order",
        )


def _one_row_each(rows: pl.DataFrame, on_order: list[str]) -> pl.DataFrame:
    """A file with due dates has a row for each open order, and repeats the series' stock on each."""
    order = pl.struct(
        reference=pl.col("reference") if "reference" in rows else pl.lit(None, pl.String),
        quantity=pl.sum_horizontal(0.0, *on_order) + 0 * pl.col("on_hand"),
        due_date=pl.col("due_date") if "due_date" in rows else pl.lit(None, pl.Date),
    )
    stock = pl.struct("on_hand", "reserved", *_found(rows, _PIPELINE))
    differs = (stock != stock.first().over(_KEYS)) if "due_date" in rows else pl.lit(True)
    remedy = "Send one row for each series, or one for each open order, with its due_date and the same on_hand."
    again = ~pl.struct(_KEYS).is_first_distinct() & differs
    refuse_rows(rows, again, "SKU {sku!r} has an earlier row for the same location.", remedy, field="sku")
    is_open = pl.col("open_orders").struct["quantity"] > 0
    series = rows.with_columns(open_orders=order).group_by(_KEYS, maintain_order=True)
    return series.agg(pl.exclude(*_KEYS, "open_orders").first(), pl.col("open_orders").filter(is_open))
