"""The rows of a stock report that belong to one series, made one: its lots add up, and its open orders are listed."""

import polars as pl

from app.files.errors import refuse_rows
from app.files.inquiry import Inquiry

LOT = r"\b(batch|lot|serial|bin|shelf|rack|pallet|expir\w*|best before|storage|sloc)\b"
_SERIES = ["location", "sku"]
_ORDER = {"reference": pl.String, "due_date": pl.Date, "order_date": pl.Date}


def one_row_each(
    rows: pl.DataFrame, lots: list[pl.Series], pipeline: list[str], pooled_at: str | None, inquiry: Inquiry
) -> pl.DataFrame:
    """`lots` tell a series' batches or bins apart. `on_order` becomes the list `open_orders`."""
    is_dated = bool({"due_date", "reference"} & set(rows.columns))
    rows = rows.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in _ORDER.items() if name not in rows)
    rows = rows.with_columns(
        lot=pl.struct(each.alias(str(at)) for at, each in enumerate(lots)).rank("dense") if lots else 0
    )
    if rows.select(_SERIES).is_duplicated().any():
        rows = _counted_once(_with_lots_told_apart(rows, pipeline, is_dated, inquiry), pipeline, inquiry)
    if pooled_at and (rows["location"] != pooled_at).any():
        inquiry.notes.append("The sales history names no locations, so each SKU's stock was added up over them.")
        rows = rows.with_columns(location=pl.lit(pooled_at))
    sums = ["on_hand", "reserved", *pipeline]
    orders = pl.struct(*_ORDER, quantity="on_order").filter(pl.col("on_order") > 0)
    rest = pl.exclude(*_SERIES, *sums, *_ORDER, "on_order", "lot").drop_nulls().first()
    return rows.group_by(_SERIES, maintain_order=True).agg(rest, pl.col(sums).sum(), open_orders=orders)


def _with_lots_told_apart(rows: pl.DataFrame, pipeline: list[str], is_dated: bool, inquiry: Inquiry) -> pl.DataFrame:
    """Rows of one lot are its open orders, if each has one and repeats the same stock. Otherwise they may be lots."""
    lot, stock = [*_SERIES, "lot"], pl.struct("on_hand", "reserved", *pipeline)
    again, differs = ~pl.struct(lot).is_first_distinct(), stock != stock.first().over(lot)
    is_order = (pl.col("on_order") > 0) | pl.col("due_date").is_not_null() | pl.col("reference").is_not_null()
    are_orders = is_order.all().over(lot) & pl.lit(is_dated)
    doubtful, meaning = rows.filter(again & (differs | ~are_orders)), inquiry.options.repeat.get("on_hand")
    if meaning is None and len(doubtful):
        choices = {"repeat=on_hand:add": "the rows add up, as batches or bins do"}
        if rows.filter(differs).is_empty():
            choices["repeat=on_hand:once"] = "each row repeats the same stock"
        doubt = f"SKU {doubtful['sku'][0]!r} has an earlier row for the same location."
        inquiry.ask("sku", doubt, choices, doubtful["row"][0])
        meaning = "add"
    if meaning == "add":
        return rows.with_columns(lot=pl.int_range(pl.len()))
    detail = "SKU {sku!r} has an earlier row with other stock."
    refuse_rows(rows, differs, detail, "Correct it, or send repeat=on_hand:add if the rows add up.", field="sku")
    return rows.with_columns(
        pl.when(again).then(0.0).otherwise(name).alias(name) for name in ("on_hand", "reserved", *pipeline)
    )


def _counted_once(rows: pl.DataFrame, pipeline: list[str], inquiry: Inquiry) -> pl.DataFrame:
    """A figure that stands alike beside several lots may be each lot's own, or the series', repeated."""
    for field, figures, details in (
        ("reserved", ["reserved"], []),
        ("on_order", ["on_order", *pipeline], list(_ORDER)),
    ):
        alike = [*_SERIES, *figures, *details]
        copy = (pl.col("lot") != pl.col("lot").first().over(alike)) & pl.any_horizontal(pl.col(figures) > 0)
        everywhere = pl.col("lot").n_unique().over(alike) == pl.col("lot").n_unique().over(_SERIES)
        meaning = inquiry.options.repeat.get(field)  # type: ignore[call-overload]
        if meaning is None and len(copies := rows.filter(copy & everywhere)):
            doubt = f"SKU {copies['sku'][0]!r} has the same {field} on each of its rows."
            choices = {f"repeat={field}:once": "it counts once", f"repeat={field}:add": "the rows add up"}
            inquiry.ask(field, doubt, choices, copies["row"][0])
        if meaning == "once":
            rows = rows.with_columns(pl.when(copy).then(0.0).otherwise(name).alias(name) for name in figures)
    return rows
