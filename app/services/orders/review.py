"""Orders as a planner reviews them: filtered, sorted, summed, and grouped by supplier or by source."""

from datetime import UTC, date, datetime
from typing import Literal

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.services import overrides
from app.services.networks import IS_TRANSFER
from app.services.orders import decisions, freshness, reasons
from app.services.orders.current import Orders
from app.services.orders.decisions import PENNY
from app.services.orders.freshness import Change
from app.services.orders.lines import COMMITTED
from app.services.orders.reasons import ExplainedLine
from app.store import purchase_orders
from app.store.frames import frame_page
from app.store.paging import Page, Window

Sort = Literal[
    "money_at_stake", "value", "quantity", "stockout_chance", "on_hand", "sku", "location", "supplier", "source"
]
Kind = Literal["purchase", "transfer"]
Only = Literal["to_order", "flagged", "placed", "not_due"]

TO_ORDER = pl.col("quantity") > 0
ROUTINE_FLAGS = ["not_due", "ages_estimated", "ahead_of_closure", "backordered"]
"""They say how a line was ordered, and make no exception of it."""
URGENT_FLAGS = [
    "expedite",
    "abandoned_order",
    "will_expire",
    "expired_stock",
    "stale_history",
    "transfers_exceed_stock",
]
"""They call for something other than an order, so they make an exception even of a line that is not due."""

_NOT_DUE = pl.col("constraint").is_in(reasons.NOT_DUE).fill_null(False)
_FLAGS, _FLAG = pl.col("flags").list, pl.element()
_ONLY: dict[Only, pl.Expr] = {
    "to_order": TO_ORDER,
    "flagged": pl.when(_NOT_DUE)
    .then(_FLAGS.eval(_FLAG.is_in(URGENT_FLAGS)).list.any())
    .otherwise(_FLAGS.eval(~_FLAG.is_in(ROUTINE_FLAGS)).list.any()),
    "placed": pl.col("purchase_order").is_not_null(),
    "not_due": _NOT_DUE,
}
_DIGEST = (pl.struct("location", "sku", "quantity", "unit_cost").hash().filter(TO_ORDER) // 2**24).sum()
_DONE, _PLACED_FIRST = pl.col("to_order") == 0, -pl.col("placed").cast(int)


class Filters(BaseModel):
    search: str | None = Field(None, description="Text in the SKU, location, supplier or source, in any letter case.")
    flag: str | None = None
    only: Only | None = None
    location: str | None = Field(None, description="Only this location's lines.")
    no_supplier: bool = Field(False, description="Only the purchases that have no supplier.")
    kind: Kind | None = Field(None, description="Only purchases, or only transfers between locations.")
    source: str | None = Field(None, description="Only the transfers from this location.")


class Sorting(BaseModel):
    sort: Sort | None = Field(None, description="By default, `money_at_stake` for lines, and as sent for a download.")
    descending: bool | None = Field(None, description="By default, numbers descend and names ascend.")


class LineFilters(Filters):
    supplier: str | None = None


class LineQuery(LineFilters, Sorting):
    pass


class Sums(BaseModel):
    lines: int
    to_order: int = Field(description="Lines with a quantity above 0.")
    units: float
    value: float | None = Field(description="Of the lines with a unit cost. Null if none has one, or for transfers.")
    without_cost: int = Field(description="Lines to order that have no unit cost, and so are not in `value`.")
    flagged: int = Field(description="Exceptions: lines with a flag that calls for a look.")
    not_due: int = Field(description="Lines that wait for their order day.")
    placed: int = Field(description="Lines that are placed. They are not in `to_order`, `units` or `value`.")
    placed_value: float | None


class Totals(Sums):
    """The sums are of the purchases alone."""

    transfers: Sums
    superseded: int
    budget: float | None = Field(description="Of the runs that have one, whatever the filters.")
    budget_spent: float = Field(description="By those runs' lines, placed or not.")
    over_budget: float = Field(description="By how much they exceed their budgets.")
    flags: dict[str, int] = Field(description="How many lines have each flag.")
    locations: list[str]
    suppliers: list[str]
    sources: list[str]


class Order(Sums):
    """Lines that are placed together."""

    next_order_date: date | None = Field(description="The first day on which any of them is next due.")
    version: str = Field(description="Give it when placing, to be refused if the order has changed since.")


class TransferOrder(Order):
    source: str
    location: str


class SupplierOrder(Order):
    supplier: str | None
    minimum: float | None = Field(description="The least value of an order to it.")
    short_of_minimum: float = Field(description="What the date's order lacks, across locations. 0 with no order.")


class CurrentOrders(BaseModel):
    order_date: date
    runs: list[int] = Field(description="Those that have a current line.")
    changed: list[Change] = Field(description="What has changed since they were made. If any has, run again.")
    totals: Totals


def chosen(lines: pl.DataFrame, filters: Filters, supplier: str | None) -> pl.DataFrame:
    equal = {"location": filters.location, "supplier": supplier, "source": filters.source}
    wanted = [pl.col(name) == value for name, value in equal.items() if value]
    if filters.no_supplier:
        wanted.append(pl.col("supplier").is_null())
    if filters.kind == "transfer":
        wanted.append(IS_TRANSFER)
    if filters.kind == "purchase" or filters.no_supplier or supplier:
        wanted.append(~IS_TRANSFER)
    if text := (filters.search or "").strip().lower():
        names = pl.col("sku", "location", "supplier", "source").str.to_lowercase()
        wanted.append(pl.any_horizontal(names.str.contains(text, literal=True)))
    if filters.flag:
        wanted.append(pl.col("flags").list.contains(pl.lit(filters.flag)))
    if filters.only:
        wanted.append(_ONLY[filters.only])
    return lines.filter(wanted) if wanted else lines


def ranking(lines: pl.DataFrame, sort: Sort, descending: bool | None) -> pl.Series:
    """The rows in order. Ties stay as they were sent."""
    descending = lines.schema[sort].is_numeric() if descending is None else descending
    ranked = lines.select(sort).with_row_index().sort(sort, descending=descending, nulls_last=True, maintain_order=True)
    return ranked["index"]


def find_lines(db: sa.Connection, orders: Orders, query: LineQuery, window: Window) -> Page[ExplainedLine]:
    found = chosen(orders.lines, query, query.supplier)
    rows = ranking(found, query.sort or "money_at_stake", query.descending).slice(window.offset, window.limit)
    shown = reasons.explained(db, found[rows], orders.day)
    return Page(items=shown, total=len(found), limit=window.limit, offset=window.offset)


def totals(orders: Orders, filters: LineFilters | None = None) -> Totals:
    lines = chosen(orders.lines, filters, filters.supplier) if filters else orders.lines
    found = lines.select(
        superseded=pl.col("superseded_by").count(),
        locations=pl.col("location").unique().sort().implode(),
        suppliers=pl.col("supplier").drop_nulls().unique().sort().implode(),
        sources=pl.col("source").drop_nulls().unique().sort().implode(),
    )
    purchases, transfers = (
        lines.lazy().filter(rows).select(**_sums()).collect().row(0, named=True) for rows in (~IS_TRANSFER, IS_TRANSFER)
    )
    counts = lines["flags"].explode().drop_nulls().value_counts().sort("count", "flags", descending=[True, False])
    budgets = {id: run.budget for id, run in orders.runs.items() if run.budget is not None}
    spent = dict(orders.lines.group_by("run").agg(COMMITTED.sum()).iter_rows()) if budgets else {}
    return Totals(
        **found.row(0, named=True),
        **purchases,
        transfers=Sums(**transfers),
        flags=dict(counts.iter_rows()),
        budget=sum(budgets.values()) if budgets else None,
        budget_spent=round(sum(spent.get(id, 0) for id in budgets), 2),
        over_budget=round(sum(max(spent.get(id, 0) - budget, 0) for id, budget in budgets.items()), 2),
    )


def summary(db: sa.Connection, orders: Orders, filters: LineFilters | None = None) -> CurrentOrders:
    changed = freshness.changes(db, orders)
    return CurrentOrders(order_date=orders.day, runs=list(orders.runs), changed=changed, totals=totals(orders, filters))


def by_supplier(db: sa.Connection, orders: Orders, filters: LineFilters, window: Window) -> Page[SupplierOrder]:
    """The purchases. The largest value still to order comes first."""
    purchases = orders.lines.filter(~IS_TRANSFER)
    minimum = pl.col("supplier").replace_strict(decisions.minimums(purchases), default=None, return_dtype=pl.Float64)
    whole = purchases.group_by("supplier").agg(committed=COMMITTED.sum(), is_due=TO_ORDER.any())
    found = chosen(purchases, filters, filters.supplier).group_by("supplier").agg(**_order(db, orders))
    found = found.join(whole, "supplier", nulls_equal=True).with_columns(minimum=minimum)
    lacking = pl.col("minimum") - pl.col("committed")
    short = pl.when(pl.col("is_due") & (lacking > PENNY)).then(lacking.round(2)).otherwise(0.0)
    found = found.with_columns(short_of_minimum=short).sort(
        _DONE, -pl.col("value"), _PLACED_FIRST, "supplier", nulls_last=True
    )
    return frame_page(found.slice(window.offset, window.limit), window, SupplierOrder, len(found))


def by_route(db: sa.Connection, orders: Orders, filters: LineFilters, window: Window) -> Page[TransferOrder]:
    """The transfers, by source and destination. Those still to send come first."""
    transfers = chosen(orders.lines.filter(IS_TRANSFER), filters, filters.supplier)
    found = transfers.group_by("source", "location").agg(**_order(db, orders))
    found = found.sort(_DONE, _PLACED_FIRST, "source", "location")
    return frame_page(found.slice(window.offset, window.limit), window, TransferOrder, len(found))


def as_one_order(db: sa.Connection, orders: Orders, filters: LineFilters) -> Order:
    lines = chosen(orders.lines, filters, filters.supplier)
    return Order(**lines.select(**_order(db, orders)).row(0, named=True))


def read_version(version: str) -> tuple[str, datetime]:
    """The digest of the lines that were to be ordered, and when the date's orders had last changed."""
    digest, _, seconds = version.partition("-")
    return digest, datetime.fromtimestamp(float(seconds), UTC)


def _order(db: sa.Connection, orders: Orders) -> dict[str, pl.Expr]:
    decided = overrides.last_change(db, orders.day), purchase_orders.last_change(db, orders.day)
    changed = max([*filter(None, decided), *(run.created_at for run in orders.runs.values())])
    version = pl.format(f"{{}}-{changed.timestamp():.6f}", _DIGEST)
    return _sums() | {"next_order_date": pl.min("next_order_date"), "version": version}


def _sums() -> dict[str, pl.Expr]:
    def money(values: pl.Expr) -> pl.Expr:
        return pl.when(values.count() > 0).then(values.sum().round(2))

    return {
        "lines": pl.len(),
        "to_order": TO_ORDER.sum(),
        "units": pl.col("quantity").sum().round(6),
        "value": money(pl.col("value")),
        "without_cost": (TO_ORDER & pl.col("unit_cost").is_null()).sum(),
        "flagged": _ONLY["flagged"].sum(),
        "not_due": _NOT_DUE.sum(),
        "placed": _ONLY["placed"].sum(),
        "placed_value": money(pl.col("placed_quantity") * pl.col("unit_cost")),
    }
