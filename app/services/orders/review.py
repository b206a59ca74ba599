"""Orders as a planner reviews them: filtered, sorted, summed, and grouped by supplier."""

from datetime import UTC, date, datetime
from typing import Literal

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.services import overrides
from app.services.orders import decisions, freshness, reasons
from app.services.orders.current import Orders
from app.services.orders.decisions import PENNY
from app.services.orders.freshness import Change
from app.services.orders.lines import COMMITTED
from app.services.orders.reasons import ExplainedLine
from app.store import purchase_orders
from app.store.frames import frame_page
from app.store.paging import Page, Window

Sort = Literal["money_at_stake", "value", "quantity", "stockout_chance", "on_hand", "sku", "location", "supplier"]

TO_ORDER = pl.col("quantity") > 0
_ONLY = {
    "to_order": TO_ORDER,
    "flagged": pl.col("flags").list.len() > 0,
    "placed": pl.col("purchase_order").is_not_null(),
}


class Filters(BaseModel):
    search: str | None = Field(None, description="Text in the SKU, the location or the supplier, in any letter case.")
    flag: str | None = None
    only: Literal["to_order", "flagged", "placed"] | None = None
    location: str | None = Field(None, description="Only this location's lines.")
    no_supplier: bool = Field(False, description="Only the lines that have no supplier.")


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
    value: float | None = Field(description="Of the lines with a unit cost. Null if none has one.")
    without_cost: int = Field(description="Lines to order that have no unit cost, and so are not in `value`.")
    flagged: int
    placed: int = Field(description="Lines that are placed. They are not in `to_order`, `units` or `value`.")
    placed_value: float | None


class Totals(Sums):
    superseded: int
    budget: float | None = Field(description="Of the runs that have one, whatever the filters.")
    budget_spent: float = Field(description="By those runs' lines, placed or not.")
    over_budget: float = Field(description="By how much they exceed their budgets.")
    flags: dict[str, int] = Field(description="How many lines have each flag.")
    locations: list[str]
    suppliers: list[str]


class SupplierOrder(Sums):
    supplier: str | None
    minimum: float | None = Field(description="The least value of an order, from `supplier_minimums`.")
    short_of_minimum: float = Field(description="What the date's order lacks, across locations. 0 with no order.")
    version: str = Field(description="Give it when placing, to be refused if the order has changed since.")


class CurrentOrders(BaseModel):
    order_date: date
    runs: list[int] = Field(description="Those that have a current line.")
    changed: list[Change] = Field(description="What has changed since they were made. If any has, run again.")
    totals: Totals


def chosen(lines: pl.DataFrame, filters: Filters, supplier: str | None) -> pl.DataFrame:
    wanted = [
        pl.col(name) == value for name, value in (("location", filters.location), ("supplier", supplier)) if value
    ]
    if filters.no_supplier:
        wanted.append(pl.col("supplier").is_null())
    if text := (filters.search or "").strip().lower():
        names = pl.col("sku", "location", "supplier").str.to_lowercase()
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
        **_sums(),
        superseded=pl.col("superseded_by").count(),
        locations=pl.col("location").unique().sort().implode(),
        suppliers=pl.col("supplier").drop_nulls().unique().sort().implode(),
    )
    counts = lines["flags"].explode().drop_nulls().value_counts().sort("count", "flags", descending=[True, False])
    budgets = {id: run.budget for id, run in orders.runs.items() if run.budget is not None}
    spent = dict(orders.lines.group_by("run").agg(COMMITTED.sum()).iter_rows()) if budgets else {}
    return Totals(
        **found.row(0, named=True),
        flags=dict(counts.iter_rows()),
        budget=sum(budgets.values()) if budgets else None,
        budget_spent=round(sum(spent.get(id, 0) for id in budgets), 2),
        over_budget=round(sum(max(spent.get(id, 0) - budget, 0) for id, budget in budgets.items()), 2),
    )


def summary(db: sa.Connection, orders: Orders, filters: LineFilters | None = None) -> CurrentOrders:
    changed = freshness.changes(db, orders)
    return CurrentOrders(order_date=orders.day, runs=list(orders.runs), changed=changed, totals=totals(orders, filters))


def by_supplier(db: sa.Connection, orders: Orders, filters: LineFilters, window: Window) -> Page[SupplierOrder]:
    """The largest value still to order comes first."""
    minimum = pl.col("supplier").replace_strict(
        decisions.supplier_minimums(orders.runs), default=None, return_dtype=pl.Float64
    )
    whole = orders.lines.group_by("supplier").agg(committed=COMMITTED.sum(), is_due=TO_ORDER.any())
    content = pl.struct("location", "sku", "quantity", "unit_cost").hash().filter(TO_ORDER) // 2**24
    found = chosen(orders.lines, filters, filters.supplier).group_by("supplier").agg(**_sums(), digest=content.sum())
    found = found.join(whole, "supplier", nulls_equal=True).with_columns(minimum=minimum)
    lacking = pl.col("minimum") - pl.col("committed")
    found = found.with_columns(
        short_of_minimum=pl.when(pl.col("is_due") & (lacking > PENNY)).then(lacking.round(2)).otherwise(0.0),
        version=pl.format(f"{{}}-{_last_change(db, orders).timestamp():.6f}", "digest"),
    )
    found = found.sort(
        pl.col("to_order") == 0, -pl.col("value"), -pl.col("placed").cast(int), "supplier", nulls_last=True
    )
    return frame_page(found.slice(window.offset, window.limit), window, SupplierOrder, len(found))


def read_version(version: str) -> tuple[str, datetime]:
    """The digest of the lines that were to be ordered, and when the date's orders had last changed."""
    digest, _, seconds = version.partition("-")
    return digest, datetime.fromtimestamp(float(seconds), UTC)


def _last_change(db: sa.Connection, orders: Orders) -> datetime:
    decided = overrides.last_change(db, orders.day), purchase_orders.last_change(db, orders.day)
    return max([*filter(None, decided), *(run.created_at for run in orders.runs.values())])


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
        "placed": _ONLY["placed"].sum(),
        "placed_value": money(pl.col("placed_quantity") * pl.col("unit_cost")),
    }
