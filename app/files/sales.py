"""An export of sales as lines that count: units sold, with returns negative and the rest left out."""

import re

import numpy as np
import polars as pl

from app.files import evidence, statuses
from app.files.headers import DOCUMENT, LABEL, MONEY, OTHER_EVENT, letters, match, says
from app.files.inquiry import Inquiry
from app.files.numbers import figures
from app.files.options import ReadOptions
from app.files.reader import read_rows, with_rows
from app.files.spec import (
    CONVERSION,
    LOCATION_NAMES,
    SKU_NAMES,
    UNIT,
    Column,
    KnownExport,
    Match,
    Table,
    TableSpec,
    Words,
)
from app.files.units import in_base_units

_EVENT = "(sales?|posting|invoice|order|transaction|billing|business)"
DATE_NAMES = (
    *("date order", "timestamp", "date time", "ds"),
    Words(f"{_EVENT}(date|day)(time)?|(week|period|month)(start(ing)?|commencing|end(ing)?)(date)?"),
    Words("day|week|month|period|year(month|week)", Match.LOOSE),
    Words(f"(?!.*({OTHER_EVENT}))(.*date.*|.+ed(at|on)(utc)?|paidat)", Match.POSSIBLE),
)
_COUNTED = "(line|item|product|uom|stock|total|net|sales?|sold|order(ed)?|invoiced?|billed|shipped|delivered)*"
_RETURNED = "return|refund|cancel|credit"
_UNITS = "qty|quantit|units|pieces|pcs|cases"
_OTHER_UNITS = f"{_RETURNED}|.*({_RETURNED})(s|ed|led)|.*(onhand|instock|unitsper|qtyper|(pack|case)q)"
QUANTITY_NAMES = (
    Words(f"{_COUNTED}(qty|quantity|units){_COUNTED}|unitsales|(net)?itemssold"),
    Words("sold|demand|sales|y", Match.LOOSE),
    Words(f"(?!{_OTHER_UNITS}).*({_UNITS}|(shipped|delivered|ordered|sold|demand)$).*", Match.POSSIBLE),
)
SERIES_AND_DATE = (
    Column("location", "code", LOCATION_NAMES),
    Column("sku", "code", SKU_NAMES, required=True),
    Column("date", "date", DATE_NAMES, required=True),
)
# An invoice's unit price is not among these: it falls with the quantity bought, which would pass for a price effect.
PRICE = Column("price", "number", ("sell price", "selling price", "shelf price"), minimum=0)
PROMO = Column("promo", "flag", ("promotion", "on promotion", "on promo", "is promo"))
QUANTITY = Column("quantity", "number", QUANTITY_NAMES)
SPEC = TableSpec(
    "sales",
    (
        *SERIES_AND_DATE,
        QUANTITY,
        Column("in_stock", "flag", ("is in stock",)),
        PRICE,
        PROMO,
        Column("returned_quantity", "number"),
        Column("status", "code"),
        UNIT,
        CONVERSION,
    ),
    wide=("quantity", "in_stock", "price", "promo"),
    units="quantity",
    known=(  # Odoo's Sales Analysis, by its labels and by its field names, and ERPNext's Item-wise Sales Register
        KnownExport(
            ("Product Variant", "Qty Ordered"), ReadOptions(columns={"quantity": "Qty Ordered"}, blank={"sku": "skip"})
        ),
        KnownExport(("product_uom_qty",), ReadOptions(columns={"quantity": "product_uom_qty"}, blank={"sku": "skip"})),
        KnownExport(
            ("Stock Qty", "Stock UOM"),
            ReadOptions(columns={"quantity": "Stock Qty", "unit": "Stock UOM"}, blank={"sku": "skip"}),
        ),
    ),
)

_NO_SALE = r"\b(quot|draft|cancel|void|fail|estimate|expired|reject|declin|delet|abandon|trash|storn|annul)"
_IN_DOUBT = r"\b(refund|return|credit|pending|hold|revers|restock|transfer|adjust|sample|purchase|request|not?\b)"
_SALE = (
    r"(un)?(paid|ship|fulfil)\w*|(complet|deliver|invoic|sale|order|process|confirm|submit|authori[sz]|partial|success)\w*|"
    r"sold|locked|done|closed|open|posted|overdue|billed|dispatched|approved|final|settled|actual"
)
_FILLER = "wc|to|and|in|fully|partly|cash|pos|customer|receipt"
_TELLING = (
    r"(wc |order )?(cancel+(ed)?|void(ed)?|refund(ed)?|return(ed)?|credit (note|memo)|quot(e|ation)|draft|estimate|"
    r"sent|failed|storn\w+|annul\w+|forecast|purchase|adjustment|transfer|out(bound)?|(goods )?issue|write off)"
)
_MEASURE = rf".*({MONEY}|{_UNITS}|sales|stock|budget|plan).*"
_RARE_BLANKS = 0.1
_MEANINGS = {"sale": "such rows are sales", "return": "they are returns", "skip": "leave them out"}


def read_sales(inquiry: Inquiry, timezone: str, amends: bool = False) -> Table:
    """A file that `amends` stored sales may well hold nothing but returns."""
    table = read_rows(inquiry, SPEC, timezone)
    rows = table.rows
    if "quantity" in rows:
        _ask_about_other_quantities(table, inquiry)
        rows, returned = _by_status(table, rows, inquiry)
        rows = _with_sales_positive(rows, amends, inquiry)
        if "returned_quantity" in rows:
            rows = rows.with_columns(pl.col("quantity") - pl.col("returned_quantity").abs().fill_null(0))
        if returned is not None:
            is_return = pl.col("row").is_in(returned.implode())
            rows = rows.with_columns(quantity=pl.when(is_return).then(-pl.col("quantity").abs()).otherwise("quantity"))
        rows = in_base_units(table, _with_blanks_read(table, rows, inquiry), ["quantity"], inquiry)
    return with_rows(
        table, rows.drop("status", "returned_quantity", "unit", "conversion_factor", strict=False), inquiry
    )


def _ask_about_other_quantities(table: Table, inquiry: Inquiry) -> None:
    """Beside the column that was taken, another may hold the quantity that counts, or what came back.

    A column that is only called Sales may be money, so any other numbers are its rivals.
    """
    taken, rivals = table.reading.columns.get("quantity", ""), []
    if table.reading.layout == "wide" or not taken:
        return
    may_be_money = letters(taken) == "sales" and "quantity" not in inquiry.options.columns
    sold = table.rows["quantity"].fill_null(0).to_numpy()
    for cells in table.others:
        name, is_named = cells.header, match(cells.header, QUANTITY, SPEC)
        returns = says(name, _RETURNED) and not is_named
        if name == taken or says(name, LABEL) or not (returns or is_named or may_be_money):
            continue
        if not evidence.has_figures(cells) or statuses.is_mark(cells):
            continue
        values = cells.at_rows(table.rows["row"], figures(cells)).to_numpy()
        if evidence.is_money(cells):
            if may_be_money and (values > 1).all() and np.allclose(np.round(sold / values), sold / values):
                doubt = f"{taken!r} is always a multiple of {name!r}, so it may be money. Sales are counted in units."
                inquiry.ask("quantity", doubt, {f"map=quantity:{taken}": "it is units all the same"})
        elif returns:
            choices = {f"map=returned_quantity:{name}": "take it off the quantity", f"ignore={name}": "leave it out"}
            inquiry.ask("returned_quantity", f"{name!r} could hold units that were returned or cancelled.", choices)
        elif not np.array_equal(values, sold) and (is_named or not says(name, DOCUMENT)):
            rivals.append(name)
    if rivals:
        choices = {f"map=quantity:{name}": name for name in (taken, *rivals)}
        inquiry.ask("quantity", f"{' or '.join(map(repr, choices.values()))} could hold quantity.", choices)


def _by_status(table: Table, rows: pl.DataFrame, inquiry: Inquiry) -> tuple[pl.DataFrame, pl.Series | None]:
    """The rows that are sales or returns, and the numbers of those that a status makes returns."""
    quantity, returned = table.rows["quantity"], []

    # A wide table with several rows for a series may give one to each measure, such as its units and its sales.
    keys = table.rows.select(pl.selectors.by_name("location", "sku", "date", require_all=False))
    has_measures = table.reading.layout == "wide" and bool(table.others) and keys.is_duplicated().any()

    def possible(status: statuses.Status) -> dict[str, str]:
        if has_measures and re.fullmatch(_MEASURE, status.name):
            return _MEANINGS
        # Returns that are written as negative already need nothing more.
        is_negative = bool((quantity.filter(status.rows) <= 0).all()) and (quantity < 0).sum() < (quantity > 0).sum()
        meaning = "sale" if is_negative and re.search("refund|return|credit", status.name) else _evident(status)
        return {meaning: ""} if meaning else _MEANINGS

    telling = f"{_TELLING}|{_MEASURE}" if has_measures else _TELLING
    for status, meaning in statuses.meanings(table, telling, possible, inquiry):
        numbers = table.rows["row"].filter(status.rows)
        if meaning == "return":
            returned.append(numbers)
        elif meaning == "skip":
            rows = inquiry.leave_out(rows, pl.col("row").is_in(numbers.implode()), f"marked {status.written!r}")
    return rows, pl.concat(returned) if returned else None


def _evident(status: statuses.Status) -> str | None:
    if status.name == "pending" and says(status.header, "fulfil|ship|deliver"):
        return "sale"
    if status.name == "sent" and "sale" in status.beside:  # Beside Odoo's code `sale`, it is a quotation.
        return "skip"
    if re.search(_IN_DOUBT, status.name):
        return None
    if re.search(_NO_SALE, status.name):
        return "skip"
    words = re.sub(rf"\b({_FILLER})\b", "", status.name.replace("to bill", "billed")).split()
    return "sale" if words and all(re.fullmatch(_SALE, word) for word in words) else None


def _with_sales_positive(rows: pl.DataFrame, amends: bool, inquiry: Inquiry) -> pl.DataFrame:
    """A stock ledger writes what leaves as negative, and its other lines may be deliveries."""
    quantity = pl.col("quantity")
    negative, positive = rows.select((quantity < 0).sum(), positive=(quantity > 0).sum()).row(0)
    meaning, usual = inquiry.options.negatives, inquiry.earlier.negatives
    choices = {"sales": "negative lines are sales, and any others returns"}
    choices |= {"issues": "negative lines are sales, and the others are left out"} if positive or usual else {}
    choices |= {"returns": "negative lines are returns"}
    if meaning is None and usual in ("sales", "issues") and not negative:
        doubt = "No quantity is negative, though sales were in earlier files with these headers."
        inquiry.ask("negatives", doubt, {f"negatives={value}": each for value, each in choices.items()})
    elif usual in ("sales", "issues") or (negative > min(positive, max(2, positive / 2)) and not amends):
        doubt = f"Many quantities are negative: {negative:,} of {negative + positive:,}."
        meaning = inquiry.choose("negatives", doubt, choices)
    if meaning == "issues":
        rows = inquiry.leave_out(rows, quantity > 0, "that are receipts")
    return rows.with_columns(quantity=0 - quantity) if meaning in ("sales", "issues") else rows


def _with_blanks_read(table: Table, rows: pl.DataFrame, inquiry: Inquiry) -> pl.DataFrame:
    """A pivot table leaves a cell blank where nothing sold. A table that writes its zeros means something else."""
    quantity, meaning = pl.col("quantity"), inquiry.options.blank.get("quantity")
    if not rows["quantity"].has_nulls():
        return rows
    series = [name for name in ("location", "sku") if name in rows]
    begun = pl.col("date") >= pl.col("date").filter(quantity.is_not_null()).min().over(series)
    is_wide, zeros = table.reading.layout == "wide", int((rows["quantity"] == 0).sum())
    gaps = rows.filter(quantity.is_null() & begun if is_wide else quantity.is_null())
    # In a ledger with a column for what came in, the column for what went out is often blank.
    is_ledger = bool(table.reading.ignored) and len(gaps) > _RARE_BLANKS * len(rows)
    if meaning is None and is_wide and not zeros and (table.totalled or gaps.is_empty()):
        meaning = "zero"
    elif meaning is None and (is_wide or is_ledger) and len(gaps) > zeros:
        choices = {"blank=quantity:zero": "nothing sold", "blank=quantity:unknown": "the sales are not known"}
        inquiry.ask("quantity", "a quantity is blank, and the table has few zeros or none.", choices, gaps["row"][0])
    if meaning != "zero":
        return inquiry.leave_out(rows, quantity.is_null(), "with no quantity") if meaning == "skip" else rows
    # Before its first sale a series has no row, as it would have none among invoice lines.
    rows = rows.filter(begun) if is_wide else rows
    if blanks := rows["quantity"].null_count():
        inquiry.notes.append(
            f"Blank cells were taken for no sale: {blanks:,}. If they are unknown, send blank=quantity:unknown."
        )
    return rows.with_columns(quantity.fill_null(0))
