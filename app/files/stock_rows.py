"""The rows of a stock report that belong to one series, made one: its lots add up, and its open orders are listed."""

from collections.abc import Sequence
from datetime import date

import polars as pl

from app.files.errors import refuse_rows
from app.files.inquiry import Inquiry

LOT = r"\b(batch|lot|serial|bin|shelf|rack|pallet|expir\w*|best before|storage|sloc)\b"
_REJECTED = r"(?i)\b(reject|scrap|quarantin|damaged|defective|expired)"
_SERIES = ["location", "sku"]
_ORDER = {"reference": pl.String, "due_date": pl.Date, "order_date": pl.Date}


def sole_location(rows: pl.DataFrame, selling_at: Sequence[str]) -> str | None:
    """The one location with sales, if the file names none, or only places in one warehouse, as Odoo's `WH/Stock`."""
    places = rows["location"].drop_nulls().unique()
    warehouses = places.cast(pl.String).str.extract("^([^/]+)/")
    is_one = not warehouses.has_nulls() and warehouses.n_unique() <= 1
    return selling_at[0] if len(selling_at) == 1 and is_one and "/" not in selling_at[0] else None


def without_rejected(
    rows: pl.DataFrame, selling_at: Sequence[str], pooled_at: str | None, inquiry: Inquiry
) -> pl.DataFrame:
    """A warehouse for rejected goods holds nothing to sell. A SKU that is only there is still to be ordered for."""
    location = pl.col("location").cast(pl.String)
    rejected = (location.str.contains(_REJECTED) & ~location.is_in(selling_at)).fill_null(False)
    if not (found := rows.filter(rejected)).height:
        return rows
    reason = f"of warehouses such as {found['location'][0]!r}"
    if not pooled_at:
        return inquiry.leave_out(rows, rejected, reason)
    inquiry.count(reason, len(found))
    emptied = (pl.when(rejected).then(0.0).otherwise(name).alias(name) for name in ("on_hand", "reserved"))
    return rows.with_columns(*emptied, is_rejected=rejected)


def one_row_each(
    rows: pl.DataFrame,
    lots: list[pl.Series],
    pipeline: list[str],
    pooled_at: str | None,
    sources: Sequence[str],
    inquiry: Inquiry,
) -> pl.DataFrame:
    """`lots` tell a series' batches or bins apart. `on_order` becomes the list `open_orders`."""
    is_dated = bool({"due_date", "reference"} & set(rows.columns))
    rows = rows.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in _ORDER.items() if name not in rows)
    rows = rows.with_columns(
        lot=pl.struct(each.alias(str(at)) for at, each in enumerate(lots)).rank("dense") if lots else 0
    )
    if rows.select(_SERIES).is_duplicated().any():
        rows = _counted_once(_with_lots_told_apart(rows, pipeline, is_dated, inquiry), pipeline, inquiry)
    if pooled_at:
        rows = _pooled(rows, pooled_at, sources, inquiry)
    sums = ["on_hand", "reserved", *pipeline]
    orders = pl.struct(*_ORDER, quantity="on_order").filter(pl.col("on_order") > 0)
    rest = pl.exclude(*_SERIES, *sums, *_ORDER, "on_order", "lot", "expiry_date").drop_nulls().first()
    series = rows.group_by(_SERIES, maintain_order=True).agg(rest, pl.col(sums).sum(), open_orders=orders)
    if "expiry_date" not in rows:
        return series
    return series.join(_batches(rows), _SERIES, "left", nulls_equal=True, maintain_order="left")


def _batches(rows: pl.DataFrame) -> pl.DataFrame:
    """The stock of each expiry date, for the series that have any that expires. A lot below zero nets off its date."""
    dated = rows.drop_nulls("expiry_date").group_by(*_SERIES, "expiry_date").agg(quantity=pl.sum("on_hand"))
    dated = dated.filter(pl.col("quantity") > 0).filter(pl.col("expiry_date").min().over(_SERIES) < date.max)
    return dated.sort("expiry_date").group_by(_SERIES).agg(batches=pl.struct("quantity", "expiry_date"))


def _pooled(rows: pl.DataFrame, at: str, sources: Sequence[str], inquiry: Inquiry) -> pl.DataFrame:
    """An order for the pool still has to be delivered somewhere, so each SKU keeps its fullest `warehouse`.

    A location that supplies others stays apart, whether `sources` or the file names it.
    """
    named = [*sources, *(rows["source"].drop_nulls().unique() if "source" in rows else ())]
    apart = pl.col("location").cast(pl.String).is_in(named).fill_null(False)
    if (rows.filter(~apart)["location"] != at).any():
        inquiry.notes.append(f"All sales are at {at!r}, so each SKU's stock was added up over the file's locations.")
    is_rejected = pl.col("is_rejected") if "is_rejected" in rows else pl.lit(False)
    usable = pl.when(~is_rejected & ~apart & (pl.col("location") != at)).then("location")
    fullest = usable.sort_by("on_hand", descending=True, maintain_order=True).drop_nulls().first()
    place = pl.when(apart).then("location").otherwise(pl.lit(at))
    return rows.with_columns(location=place, warehouse=fullest.over("sku").fill_null(fullest))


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
