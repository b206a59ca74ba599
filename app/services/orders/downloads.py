"""Orders as a file: for a spreadsheet, for an ERP to import, or for a supplier or a warehouse to fill."""

from contextlib import suppress
from datetime import date
from typing import Literal

import polars as pl
import sqlalchemy as sa
from pydantic import ConfigDict, Field

from app.errors import Conflict, InvalidInput, NotFound
from app.files import erp_orders, purchase_order
from app.files.writer import FileFormat, write_table
from app.services.ingest import items
from app.services.ingest.upload_reports import DEFAULT_LOCATION
from app.services.orders import current, placing, review, storage, withdrawn
from app.services.orders.calls import LABELS
from app.services.orders.current import Orders
from app.services.orders.lines import FIELDS
from app.services.orders.placing import PurchaseOrder
from app.services.orders.review import Filters, Kind, Sorting
from app.store.series import KEYS

File = tuple[bytes, str]
"""Its content, and its name without the extension."""

_IMPORTS = {
    ("odoo", "purchase"): erp_orders.purchase_orders,
    ("odoo", "transfer"): erp_orders.internal_transfers,
    ("erpnext", "purchase"): erp_orders.material_requests,
    ("erpnext", "transfer"): erp_orders.transfer_requests,
}
_UNITS = ("uom", "stock_uom", "default_unit_of_measure", "unit_of_measure", "unit")
_DESCRIPTIONS = ("description", "item_name", "product_name", "name")


class Layout(erp_orders.Defaults):
    model_config = ConfigDict(extra="forbid")

    layout: Literal["plain", "purchase_order", "transfer_order", "erpnext", "odoo"] = Field(
        "plain",
        description="All but `plain` hold only the lines that are still to order, and not superseded. "
        "An ERP's holds the purchases, unless `kind` or `source` asks for transfers.",
    )
    format: FileFormat = "csv"


class Download(Layout, Filters, Sorting):
    only_supplier: str | None = Field(None, description="Only this supplier's lines.")


def of_run(db: sa.Connection, id: int, wanted: Download) -> File:
    return _of_orders(db, current.of_run(db, storage.get(db, id)), wanted, f"orders-{id}")


def of_date(db: sa.Connection, day: date | None, wanted: Download) -> File:
    orders = current.of_date(db, day)
    return _of_orders(db, orders, wanted, f"orders-{orders.day}")


def of_placed(db: sa.Connection, id: int, wanted: Layout) -> File:
    order = placing.get(db, id)
    if order.cancelled_at:
        raise Conflict(f"{order.cancelled_by} undid the placing of {order.number}.", "Download the current orders.")
    lines, name = (
        placing.lines(db, order),
        "-".join(filter(None, (order.number, order.supplier or order.source, wanted.layout))),
    )
    if wanted.layout == "plain":
        lines = lines.with_columns(purchase_order=pl.lit(order.number), order_date=order.order_date)
        return write_table(lines, wanted.format), name
    with suppress(NotFound):  # Runs are not kept for as long as placed orders are.
        labels = current.of_date(db, order.order_date).lines.select(
            *KEYS, pl.selectors.by_name(LABELS, require_all=False)
        )
        lines = lines.join(labels, KEYS, "left", maintain_order="left")
    return _in_layout(db, lines, order.order_date, wanted, "transfer" if order.source else "purchase", order), name


def _of_orders(db: sa.Connection, orders: Orders, wanted: Download, name: str) -> File:
    is_transfer = wanted.kind == "transfer" or wanted.source or (wanted.layout == "transfer_order" and not wanted.kind)
    kind: Kind = "transfer" if is_transfer else "purchase"
    if wanted.layout != "plain":
        wanted = wanted.model_copy(update={"kind": kind})
    lines = review.chosen(orders.lines, wanted, wanted.only_supplier)
    if wanted.sort:
        lines = lines[review.ranking(lines, wanted.sort, wanted.descending)]
    origin = ("transfers", wanted.source) if is_transfer else ("no-supplier" * wanted.no_supplier, wanted.only_supplier)
    name = "-".join(filter(None, (name, *origin, wanted.location, wanted.flag, wanted.search, wanted.layout)))
    if wanted.layout == "plain":
        return write_table(plain(lines, pl.col("run"), orders.day), wanted.format), name
    stands = pl.col("superseded_by").is_null()
    lines = lines.filter(review.TO_ORDER, stands)
    if wanted.layout == "odoo":  # Its import deletes no line, so one that an earlier file had is set to 0.
        filters = wanted.model_copy(update={"only": None}) if wanted.only == "to_order" else wanted
        gone = withdrawn.among(db, orders.lines.filter(stands), orders.day)
        lines = pl.concat([lines, review.chosen(gone, filters, wanted.only_supplier)], how="vertical_relaxed")
    return _in_layout(db, placing.as_ordered(lines, orders.day), orders.day, wanted, kind), name


def _in_layout(
    db: sa.Connection, lines: pl.DataFrame, day: date, wanted: Layout, kind: Kind, placed: PurchaseOrder | None = None
) -> bytes:
    """`lines` are all of that `kind`, with the `supplier`, the `source` and a PlacedLine's fields but `shown_on`."""
    lines = described(db, lines, wanted.warehouse)
    if arrange := _IMPORTS.get((wanted.layout, kind)):
        return write_table(arrange(lines, day, wanted), wanted.format)
    if wanted.layout != f"{kind}_order":
        raise InvalidInput(
            f"These lines are {kind}s.", f"Download them as a {kind} order (layout={kind}_order).", field="layout"
        )
    origin, option = ("source", "source") if kind == "transfer" else ("supplier", "only_supplier")
    if (count := lines[origin].n_unique()) != 1:
        detail = f"A {kind} order is for one {origin}'s lines, and these are from {count}."
        raise InvalidInput(detail, f"Choose a {origin} that has lines to order ({option}=NAME).", field=option)
    heading: dict[str, str | date | None] = {"Order": placed.number if placed else None, "Date": day}
    if kind == "purchase":
        heading["Supplier"] = lines["supplier"][0] or wanted.supplier
    heading |= {"From": lines["source"][0] or wanted.company, "Ordered by": placed.placed_by if placed else None}
    given, table = {label: value for label, value in heading.items() if value}, to_deliver(lines)
    if wanted.format == "xlsx":
        return purchase_order.workbook(f"{kind.capitalize()} order", given, table)
    return write_table(table.select(*(pl.lit(value).alias(label) for label, value in given.items()), pl.all()), "csv")


def described(db: sa.Connection, lines: pl.DataFrame, warehouse: str | None = None) -> pl.DataFrame:
    """With each line's `uom`, `description` and `warehouse`, null where unknown.

    A line with no location goes to the `warehouse` that is given, or else to the one in its stock file.
    """
    categories = items.categories(db, lines[KEYS])
    uom, description = (
        pl.coalesce(*(categories[name] for name in names if name in categories), pl.lit(None, pl.String))
        for names in (_UNITS, _DESCRIPTIONS)
    )
    stock_unit, in_file = (pl.col(name) if name in lines else pl.lit(None, pl.String) for name in LABELS)
    named = pl.col("location").replace(DEFAULT_LOCATION, None).fill_null(pl.lit(warehouse, pl.String))
    return lines.with_columns(
        uom=stock_unit.fill_null(uom), description=description, warehouse=named.fill_null(in_file)
    )


def to_deliver(lines: pl.DataFrame) -> pl.DataFrame:
    """What a supplier or a source should see of `described` lines. A column with nothing in it is left out."""
    table = lines.select(
        pl.col("sku").alias("Item"),
        pl.col("description").alias("Description"),
        pl.col("warehouse").alias("Deliver to"),
        pl.col("due_date").alias("Deliver by"),
        pl.col("quantity").alias("Quantity"),
        pl.col("uom").alias("Unit"),
        pl.col("unit_price").alias("Unit price"),
        (pl.col("quantity") * pl.col("unit_price")).round(2).alias("Amount"),
    )
    return table.select(column for column in table if column.null_count() < len(table))


def plain(lines: pl.DataFrame, run: pl.Expr, day: date) -> pl.DataFrame:
    """The lines as a table of simple cells, with their overrides in words."""
    notes = pl.concat_list("override", "forecast_overrides").list.drop_nulls()
    in_words = pl.format("{}: {}", pl.element().struct["author"], pl.element().struct["reason"])
    simple = [name for name in FIELDS if name not in ("override", "forecast_overrides")]
    place = simple.index("superseded_by") + 1  # Later fields go last, so that no column moves.
    return lines.select(
        *simple[:place],
        notes.list.eval(in_words).list.join("; ").replace("", None).alias("overrides"),
        run.alias("run"),
        pl.lit(day).alias("order_date"),
        *simple[place:],
    )
