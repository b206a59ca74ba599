"""Placed orders: a supplier's current lines, fixed as they were when a buyer marked them."""

from datetime import date, datetime
from typing import Annotated

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, computed_field

from app.errors import Changed, Conflict, NotFound
from app.services import overrides, preferences
from app.services.fields import Day, Name
from app.services.orders import awaited, current, edits, review
from app.services.orders.current import Orders
from app.services.orders.review import LineFilters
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
    supplier: Name | None = Field(None, description="Left out or null, the lines that have none.")
    location: Name | None = Field(None, description="Only this location's lines.")
    reference: Name | None = Field(None, description="The ERP's own number for the order, by which it will show it.")
    version: Annotated[str, Field(pattern=r"^[0-9]{1,20}-[0-9]{1,10}\.[0-9]{6}$")] | None = Field(
        None, description="From `GET /orders/current/suppliers`. If the order has changed since, the call is refused."
    )


class PurchaseOrder(BaseModel):
    id: int
    order_date: date
    supplier: str | None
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
    """All that is still to order from the supplier."""
    edits.take_turn(db)
    orders = current.of_date(db, request.order_date)
    filters = LineFilters(supplier=request.supplier, no_supplier=not request.supplier, location=request.location)
    own = review.chosen(orders.lines, filters, request.supplier)
    if request.version:
        _require_unchanged(db, orders, own, filters, request.version)
    if (lines := own.filter(review.TO_ORDER)).is_empty():
        whose = f"from {request.supplier!r}" if request.supplier else "with no supplier"
        detail = f"No line {whose} is still to be ordered for {orders.day}."
        raise NothingToPlace(detail, "See what is to order, and what is placed (GET /orders/current/suppliers).")
    heading = {"order_date": orders.day, "supplier": request.supplier, "reference": request.reference, "placed_by": by}
    lines = awaited.remembered(as_ordered(lines, orders.day), orders.day, preferences.load(db).calendar.days)
    return get(db, purchase_orders.add(db, heading, lines))


def as_ordered(lines: pl.DataFrame, day: date) -> pl.DataFrame:
    """With the `due_date` and the `unit_price` that a supplier is told. A cost that was only assumed is no price."""
    price = pl.when(~pl.col("cost_assumed")).then("unit_cost")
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


def page(db: sa.Connection, window: Window, cancelled: bool = False, **equal: object) -> Page[PurchaseOrder]:
    """The latest first."""
    query = purchase_orders.headings(**equal, **({} if cancelled else {"cancelled_at": None}))
    return fetch_page(db, query, window, PurchaseOrder)


def lines(db: sa.Connection, order: PurchaseOrder) -> pl.DataFrame:
    """With the fields of a PlacedLine, and the `supplier`."""
    value = (pl.col("quantity") * pl.col("unit_cost")).round(6)
    found = purchase_orders.lines(db, order.id).with_columns(value=value)
    return found.select(*PlacedLine.model_fields, supplier=pl.lit(order.supplier, pl.String))


def _require_unchanged(
    db: sa.Connection, orders: Orders, own: pl.DataFrame, filters: LineFilters, version: str
) -> None:
    digest, since = review.read_version(version)
    now = next(iter(review.by_supplier(db, orders, filters, Window(1)).items), None)
    if now and review.read_version(now.version)[0] == digest:
        return
    changes = _changes(db, orders, own, filters.supplier, since)
    if len(changes) > _CHANGES_TOLD:
        changes[_CHANGES_TOLD:] = [f"There are {len(changes) - _CHANGES_TOLD:,} more changes."]
    if now and now.to_order:
        value = "" if now.value is None else f", worth {now.value:,.2f}"
        changes.append(
            f"The order is now {now.units:,.10g} units on {now.to_order:,} line{'s' * (now.to_order > 1)}{value}."
        )
    else:
        changes.append("Nothing is left to order.")
    raise Changed("The order is no longer as you saw it, so nothing was done.", "Review it again.", changes=changes)


def _changes(db: sa.Connection, orders: Orders, own: pl.DataFrame, supplier: str | None, since: datetime) -> list[str]:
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
    for order in page(db, Window(), cancelled=True, order_date=orders.day, supplier=supplier).items:
        if order.cancelled_at and order.cancelled_at > since:
            told.append(f"{order.cancelled_by} undid the placing of {order.number}.")
        elif order.created_at > since:
            told.append(f"{order.placed_by} placed {order.number}.")
    return told
