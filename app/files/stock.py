"""A stock report as a table of items: what each series has on hand, has promised and awaits."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from app.files import evidence, statuses
from app.files.errors import refuse_rows
from app.files.grid import Cells
from app.files.headers import LABEL, TOTAL, says
from app.files.inquiry import Inquiry
from app.files.numbers import figures
from app.files.options import ReadOptions
from app.files.reader import read_rows, with_rows
from app.files.spec import LOCATION_NAMES, SKU_NAMES, UNIT, Column, KnownExport, Match, Table, TableSpec, Upload, Words
from app.files.stock_rows import LOT, one_row_each, sole_location, without_rejected
from app.files.units import in_base_units

_QTY = "(qty|quantity|units|stock)?"


def _named(words: str) -> Words:
    """With or without a word for quantity, or one of Shopify's remarks."""
    return Words(f"{_QTY}({words}){_QTY}(current|noteditable)?")


_ON_HAND_NAMES = (
    *("actual qty", "end inventory", "closing stock", "current stock", "balance qty", "unrestricted"),
    _named("onhand|instock"),
    Words("stock|inventory", Match.LOOSE),
    Words("(total)?(qty|quantity)|.*(onhand|physical).*", Match.POSSIBLE),
)
_EXPIRY_NAMES = (
    *("expires on", "bbd", "sled", "sled bbd"),
    Words("(batch|lot)?(expiry|expiration|expires|exp(?=date)|bestbefore|bestby|useby|sellby)(date)?"),
)
_PIPELINE = tuple(Column(f"in_transit_{k}", "number", (f"in transit w+{k + 1}",), minimum=0) for k in range(27))
COLUMNS = (
    Column("location", "text", LOCATION_NAMES),
    Column("sku", "text", SKU_NAMES, required=True),
    Column("on_hand", "number", _ON_HAND_NAMES, required=True),
    Column("reserved", "number", (_named("reserved|allocated|committed|outgoing|onsalesorder|onso"),), minimum=0),
    Column("also_reserved", "number", (_named("reserved(qty)?for.+|unavailable"),), minimum=0, adds_up=True),
    Column(
        "on_order",
        "number",
        ("open quantity", _named("on(purchase)?order|onpo|po(?=q)|ordered|incoming|intransit")),
        minimum=0,
    ),
    # What has been requested but not yet ordered is on its way too: left out, it would be requested again.
    Column("also_on_order", "number", (_named("requested"),), adds_up=True),
    Column("already_received", "number", minimum=0),
    Column("due_date", "date", ("expected arrival", "expected date", "delivery date", "required by", "eta")),
    Column("order_date", "date", ("po date", "ordered on", "purchase date")),
    Column("reference", "text", ("purchase order", "po number", "order reference")),
    Column("expiry_date", "date", _EXPIRY_NAMES),
    UNIT,
    Column("stock_unit", "text"),
)
_ODOO_LOTS = ("Lot/Serial Number", "Reserved Quantity")
_ODOO_STOCK = ("Display Name", "Internal Reference", *_ODOO_LOTS)
_BY_LOT = ReadOptions(repeat={"on_hand": "add", "reserved": "add"}, blank={"on_order": "zero"})
_KNOWN = (  # ERPNext's Stock Projected Qty, and VN2's state, whose costs are those that a week incurred and not rates
    KnownExport(("Actual Qty", "Projected Qty"), ReadOptions(ignore=["Projected Qty"])),
    KnownExport(("Actual Qty", "UOM"), ReadOptions(columns={"stock_unit": "UOM"})),
    KnownExport(
        ("Start Inventory", "End Inventory", "Cumulative Holding Cost"),
        ReadOptions(ignore=["Start Inventory", "Holding Cost", "Shortage Cost"]),
    ),
    # Odoo's stock by product, and by location and lot, which has no open orders
    *(KnownExport((name, "Unit"), ReadOptions(columns={"stock_unit": "Unit"})) for name in _ODOO_STOCK),
    *(KnownExport((name, "Warehouse"), ReadOptions(columns={"location": "Warehouse"})) for name in _ODOO_LOTS),
    *(KnownExport(("Product", name), _BY_LOT) for name in _ODOO_LOTS),
    *(KnownExport(("Product", "Quantity", name), ReadOptions(columns={"on_hand": "Quantity"})) for name in _ODOO_LOTS),
)
_NO_STOCK = (
    r"weight|volume|size|length|width|height|reorder|\b(min|max)|safety|level|point|days|lead|sales$|sold|shortage"
)
_SPOKEN_FOR = r"reserv|allocat|commit|damage|block|backorder|transit|not (shipped|delivered)"
_DERIVED = r"availab|free|project|forecast|pending|open|outstanding|remain|total|net|position|balance"
_ENOUGH_TO_TELL = 5
_NOT_COMING = r"\b(cancel|void|draft|closed|reject)\w*"
_NOT_FOR_SALE = r"\b(block|quarantin|damage|defect|expired|reject|scrap|hold|inspect|restricted)\w*"
_TELLING = rf"(\w+ )?({_NOT_COMING}|{_NOT_FOR_SALE})( stock)?"


def read_stock(
    upload: Upload,
    terms: tuple[Column, ...],
    timezone: str,
    selling_at: Sequence[str] = (),
    pooled_at: str | None = None,
    sources: Sequence[str] = (),
) -> Table:
    """A row for each series: `row`, its keys, `on_hand`, `reserved`, `in_transit` or `open_orders`, and any `terms`.

    Rows with an expiry date are also listed as `batches`. `selling_at` are the locations that have sales.
    With `pooled_at`, each SKU's stock at all of the file's locations is added up at that one, and `warehouse` says
    where most of it is. `sources` supply other locations, and are not added in.
    """
    spec = TableSpec("stock", (*COLUMNS, *_PIPELINE, *terms), units="on_hand", known=_KNOWN)
    with Inquiry(upload) as inquiry:
        table = read_rows(inquiry, spec, timezone)
        pipeline = [column.name for column in _PIPELINE if column.name in table.rows]
        if not pipeline and not {"on_order", "also_on_order"} & set(table.rows.columns):
            _ask_for_open_orders(table, inquiry)
        rows = _netted(table, inquiry)
        _ask_about_other_figures(table, rows, inquiry)
        for status, meaning in statuses.meanings(table, _TELLING, _possible_meanings, inquiry):
            void = {"unavailable": ["on_hand", "reserved"], "closed": ["on_order", *pipeline]}.get(meaning, [])
            rows = rows.with_columns(pl.when(status.rows).then(0.0).otherwise(name).alias(name) for name in void)
        pooled_at = pooled_at or sole_location(rows, selling_at)
        rows = without_rejected(rows, selling_at, pooled_at, inquiry)
        lots = [cells.at_rows(rows["row"], cells.codes) for cells in table.others if says(cells.header, LOT)]
        lots += rows.select(pl.selectors.by_name("expiry_date", require_all=False)).get_columns()
        rows = in_base_units(table, rows, ["on_hand", "reserved", "on_order", *pipeline], inquiry)
        if table.reading.layout == "wide":
            rows = _without_copies(rows, ["reserved", "on_order", *pipeline], pooled_at)
        rows = one_row_each(rows, lots, pipeline, pooled_at, sources, inquiry)
        if pipeline:
            periods = _PIPELINE[: 1 + max(k for k, column in enumerate(_PIPELINE) if column.name in rows)]
            due = pl.concat_list(pl.col(each.name).fill_null(0) if each.name in rows else 0.0 for each in periods)
            rows = rows.with_columns(
                in_transit=due, open_orders=pl.when(pl.col("open_orders").list.len() > 0).then("open_orders")
            )
        reserves = not {"reserved", "also_reserved"}.isdisjoint(table.rows.columns)
        return with_rows(table, rows if reserves else rows.drop("reserved"), inquiry)


def _possible_meanings(status: statuses.Status) -> dict[str, str]:
    ways = {"closed": "their orders will not come"} if re.search(_NOT_COMING, status.name) else {}
    ways |= {"unavailable": "their stock cannot be sold"} if re.search(_NOT_FOR_SALE, status.name) else {}
    return ways | {"keep": "such rows count"}


def _ask_for_open_orders(table: Table, inquiry: Inquiry) -> None:
    """Open orders under a header that is not recognised would be ordered a second time."""
    unread = sorted(table.others, key=lambda cells: not evidence.holds(cells, "number"))
    if unread and inquiry.options.blank.get("on_order") != "zero":
        names = [cells.header for cells in unread[:20]]
        choices = {"blank=on_order:zero": "nothing is on order"} | {f"map=on_order:{name}": name for name in names}
        choices["map=on_order:HEADER"] = "any other column"
        doubt = f"No column holds open orders, and these were not recognised: {', '.join(map(repr, names))}."
        inquiry.ask("on_order", doubt, choices)
    inquiry.notes.append("No column holds open orders, so nothing is taken to be on order.")


def _received(table: Table) -> Cells | None:
    """The column of what has come of the orders, where they are given as first placed."""
    if "already_received" in table.rows or not says(
        table.reading.columns.get("on_order", ""), r"ordered|^(order|po) q"
    ):
        return None
    found = [cells for cells in table.others if says(cells.header, r"^(qty |quantity )?(received|delivered)( q\w+)?$")]
    return found[0] if len(found) == 1 and evidence.holds(found[0], "number") else None


def _netted(table: Table, inquiry: Inquiry) -> pl.DataFrame:
    """The rows with all that is `reserved`, and all that is still `on_order`."""
    rows = table.rows
    if received := _received(table):
        rows = rows.with_columns(already_received=received.at_rows(rows["row"], figures(received)))
        table.reading.columns["already_received"] = received.header
        table.reading.ignored.remove(received.header)
        inquiry.notes.append(f"What is under {received.header!r} was taken off the orders.")
    if says(table.reading.columns["on_hand"], r"\b(availab|free)") and "reserved" in rows:
        rows = rows.drop("reserved", "also_reserved", strict=False)
        inquiry.notes.append("The stock is what is available, so reservations were not taken off it again.")
    parts = ("reserved", "also_reserved", "on_order", "also_on_order", "already_received")
    reserved, also_reserved, ordered, also_ordered, come = (
        pl.col(name).fill_null(0) if name in rows else pl.lit(0.0) for name in parts
    )
    on_order = (ordered - come).clip(lower_bound=0) + also_ordered.clip(lower_bound=0)
    rows = rows.with_columns(reserved=reserved + also_reserved, on_order=on_order)
    rows = rows if "location" in rows else rows.with_columns(location=pl.lit(None, pl.String))
    return rows.drop("also_reserved", "also_on_order", "already_received", strict=False)


def _could_count(cells: Cells, table: Table) -> bool:
    """Whether a column that holds no field could be of units that are promised, held back or on their way."""
    name, read = cells.header, table.reading.columns
    if name == read.get("already_received") or (table.reading.layout == "wide" and re.search(TOTAL, name)):
        return False
    if says(name, f"{LABEL}|{LOT}|{_NO_STOCK}|^column 1$") and not says(name, _SPOKEN_FOR):
        return False
    if says(name, "received|delivered") and says(read.get("on_order", ""), "open|pending|outstanding|remain"):
        return False
    return evidence.has_figures(cells) and not evidence.is_money(cells) and not says(name, "date")


def _ask_about_other_figures(table: Table, rows: pl.DataFrame, inquiry: Inquiry) -> None:
    """Any other column of units may be a reservation or an order, unless it follows from those that were read."""
    on_hand, reserved, on_order = (rows[name].to_numpy() for name in ("on_hand", "reserved", "on_order"))
    derived = (on_hand, on_hand - reserved, on_hand - reserved + on_order, on_hand + on_order, on_order, reserved)
    ordered = table.reading.columns.get("on_order", "")
    for cells in (cells for cells in table.others if _could_count(cells, table)):
        name, values = cells.header, cells.at_rows(rows["row"], figures(cells)).to_numpy()
        can_tell = says(name, _DERIVED) or np.count_nonzero(values) >= _ENOUGH_TO_TELL
        if can_tell and any(np.allclose(values, each) for each in derived):
            continue
        choices = {
            f"ignore={name}": "it does not matter",
            f"map=also_reserved:{name}": "units on hand that are not free",
        }
        choices[f"map=on_order:{name}"] = f"units on order, in place of {ordered!r}" if ordered else "units on order"
        if ordered:
            choices[f"map=also_on_order:{name}"] = "more units on order"
            choices[f"map=already_received:{name}"] = "units of those orders that have come"
        inquiry.ask(name, f"The column {name!r} could change what is free or on order.", choices)


def _without_copies(rows: pl.DataFrame, fields: list[str], pooled_at: str | None) -> pl.DataFrame:
    """With a column for each location, a row's other figures are for all of them together."""
    if not pooled_at:
        detail = "SKU {sku!r} has a column for each location, and one figure on order or reserved for them all."
        refuse_rows(
            rows, pl.any_horizontal(pl.col(fields) > 0), detail, "Send a row for each location.", field="on_order"
        )
    return rows.with_columns(
        pl.when(pl.col("row").is_first_distinct()).then(name).otherwise(0.0).alias(name) for name in fields
    )
