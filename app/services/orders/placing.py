"""Placed orders: a supplier's current lines, or a source's transfers, fixed as they were when they were marked."""

from datetime import date, datetime
from typing import Annotated

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, computed_field

from app.errors import Changed, Conflict, InvalidInput, NotFound
from app.services import overrides, preferences
from app.services.fields import Day, Name
from app.services.networks import IS_TRANSFER
from app.services.orders import awaited, current, edits, review
from app.services.orders.current import Orders
from app.services.orders.review import Kind, LineFilters
from app.store import purchase_orders
from app.store.paging import Page, Window, fetch_page
from app.store.purchase_orders import number
from app.store.series import KEYS

_CHANGES_TOLD = 10


class NothingToPlace(Conflict):
    title = "There is nothing to place"


class Placing(BaseModel):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"supplier": None, "reference": "PO-18"}]}
    )

    order_date: Day | None = Field(None, description="By default, the latest that has orders.")
    supplier: Name | None = Field(None, description="Left out or null, the purchases that have none.")
    source: Name | None = Field(None, description="In place of a supplier: the transfers from this location.")
    location: Name | None = Field(None, description="Only this location's lines.")
    reference: Name | None = Field(None, description="The ERP's own number for the order, by which it will show it.")
    version: Annotated[str, Field(pattern=r"^[0-9]{1,20}-[0-9]{1,10}\.[0-9]{6}$")] | None = Field(
        None,
        description="From `GET /orders/current/suppliers` or `/transfers`. Refuses an order that has changed since.",
    )


class PurchaseOrder(BaseModel):
    id: int
    order_date: date
    supplier: str | None
    source: str | None = Field(description="The location that a transfer comes from. Null for a purchase.")
    reference: str | None
    placed_by: str
    created_at: datetime
    cancelled_by: str | None
    cancelled_at: datetime | None
    line_count: int
    units: float
    value: float | None = Field(description="Of the lines with a unit cost. Null if none has one.")
    without_cost: int
    shown: int = Field(description="Lines that a call for orders has shown as open in the ERP, or as received.")

    @computed_field(description="For the supplier and the ERP: its `reference`, or else `RS-` and its id.")  # type: ignore[prop-decorator]
    @property
    def number(self) -> str:
        return self.reference or number(self.id)


class PlacedLine(BaseModel):
    location: str
    sku: str
    quantity: float
    unit_cost: float | None
    unit_price: float | None = Field(description="The unit cost, unless it was assumed from the selling price.")
    value: float | None
    due_date: date = Field(description="By the quoted lead time, which is what the supplier is told.")
    arrival_date: date = Field(description="When it is expected.")
    shown_on: date | None = Field(description="The order date of the first call that showed it.")


def place(db: sa.Connection, request: Placing, by: str) -> PurchaseOrder:
    """All that is still to order from the supplier, or to transfer from the source."""
    if request.supplier and request.source:
        raise InvalidInput("An order comes from a supplier or from a source.", "Name only one.", field="source")
    edits.take_turn(db)
    orders, origin = current.of_date(db, request.order_date), request.supplier or request.source
    filters = LineFilters(**request.model_dump(include={"supplier", "source", "location"}), no_supplier=not origin)
    own = review.chosen(orders.lines, filters, request.supplier)
    if request.version:
        _require_unchanged(db, orders, own, filters, request.version)
    if (lines := own.filter(review.TO_ORDER)).is_empty():
        detail = (
            f"No line {f'from {origin!r}' if origin else 'with no supplier'} is still to be ordered for {orders.day}."
        )
        listing = "transfers" if request.source else "suppliers"
        raise NothingToPlace(detail, f"See what is to order, and what is placed (GET /orders/current/{listing}).")
    heading = request.model_dump(include={"supplier", "source", "reference"}) | {"order_date": orders.day}
    lines = awaited.remembered(as_ordered(lines, orders.day), orders.day, preferences.load(db).calendar.days)
    lines = awaited.with_source_stock(lines, orders.lines)
    return get(db, purchase_orders.add(db, heading | {"placed_by": by}, lines))


def as_ordered(lines: pl.DataFrame, day: date) -> pl.DataFrame:
    """With the `due_date` and the `unit_price` that a supplier is told. An assumed cost is no price."""
    price = pl.when(~pl.col("cost_assumed") & ~IS_TRANSFER).then("unit_cost")
    due = (pl.lit(day) + pl.duration(days=pl.col("lead_time_days").ceil())).cast(pl.Date)
    return lines.with_columns(due_date=due, unit_price=price)


def cancel(db: sa.Connection, id: int, by: str, *, again: bool = True) -> PurchaseOrder:
    """Its lines are to be ordered once more. The record stays. Cancelling it `again` changes nothing."""
    edits.take_turn(db)
    if (order := get(db, id)).cancelled_at and not again:
        raise Changed(
            f"{order.cancelled_by} has already undone the placing of {order.number}.", "There is nothing more to do."
        )
    purchase_orders.cancel(db, id, by)
    return get(db, id)


def get(db: sa.Connection, id: int) -> PurchaseOrder:
    if row := db.execute(purchase_orders.headings(id=id)).mappings().first():
        return PurchaseOrder.model_validate(row)
    raise NotFound(f"There is no placed order {id}.", "Choose one from the list of them (GET /purchase-orders).")


def page(
    db: sa.Connection, window: Window, cancelled: bool = False, kind: Kind | None = None, **equal: object
) -> Page[PurchaseOrder]:
    """The latest first."""
    query = purchase_orders.headings(**equal, **({} if cancelled else {"cancelled_at": None}))
    if kind:
        query = query.where(query.selected_columns.source.is_(None) == (kind == "purchase"))
    return fetch_page(db, query, window, PurchaseOrder)


def lines(db: sa.Connection, order: PurchaseOrder) -> pl.DataFrame:
    """With the fields of a PlacedLine, the `supplier` and the `source`."""
    value = (pl.col("quantity") * pl.col("unit_cost")).round(6)
    found = purchase_orders.lines(db, order.id).with_columns(value=value)
    origin = {"supplier": pl.lit(order.supplier, pl.String), "source": pl.lit(order.source, pl.String)}
    return found.select(*PlacedLine.model_fields, **origin)


def _require_unchanged(
    db: sa.Connection, orders: Orders, own: pl.DataFrame, filters: LineFilters, version: str
) -> None:
    digest, since = review.read_version(version)
    now = review.as_one_order(db, orders, filters)
    if now.lines and review.read_version(now.version)[0] == digest:
        return
    changes = _changes(db, orders, own, filters, since)
    if len(changes) > _CHANGES_TOLD:
        changes[_CHANGES_TOLD:] = [f"There are {len(changes) - _CHANGES_TOLD:,} more changes."]
    if now.to_order:
        value = "" if now.value is None else f", worth {now.value:,.2f}"
        changes.append(
            f"The order is now {now.units:,.10g} units on {now.to_order:,} line{'s' * (now.to_order > 1)}{value}."
        )
    else:
        changes.append("Nothing is left to order.")
    raise Changed("The order is no longer as you saw it, so nothing was done.", "Review it again.", changes=changes)


def _changes(db: sa.Connection, orders: Orders, own: pl.DataFrame, filters: LineFilters, since: datetime) -> list[str]:
    told = [
        f"Run {id}, for {orders.runs[id].requested_by}, replaced {count:,} of its lines."
        for id, count in own["run"].value_counts().sort("run").iter_rows()
        if orders.runs[id].created_at > since
    ]
    series = set(own[KEYS].iter_rows())
    latest = {(each.location, each.sku): each for each in overrides.quantities_changed(db, orders.day, since)}
    for key, each in latest.items():
        if key in series and each.withdrawn_at:
            told.append(
                f"{each.withdrawn_by} undid the change of {each.sku} at {each.location} to {each.quantity:,.10g}."
            )
        elif key in series:
            told.append(f"{each.author} set {each.sku} at {each.location} to {each.quantity:,.10g}: {each.reason}")
    origin = filters.model_dump(include={"supplier", "source"})
    for order in page(db, Window(), cancelled=True, order_date=orders.day, **origin).items:
        if order.cancelled_at and order.cancelled_at > since:
            told.append(f"{order.cancelled_by} undid the placing of {order.number}.")
        elif order.created_at > since:
            told.append(f"{order.placed_by} placed {order.number}.")
    return told
