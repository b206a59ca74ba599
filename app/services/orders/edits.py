"""Planners' changes to the current orders. One that was decided on an older state of them is refused."""

from datetime import date

import polars as pl
import sqlalchemy as sa

from app.errors import Changed, Conflict
from app.services import overrides
from app.services.orders import current, decisions, reasons, storage
from app.services.orders.reasons import ExplainedLine
from app.services.overrides import Override, OverrideRequest
from app.store.database import lock
from app.store.purchase_orders import number


class AlreadyPlaced(Conflict):
    title = "The line is placed"


class SourceTooLow(Conflict):
    title = "The source does not have that much"


def take_turn(db: sa.Connection) -> None:
    """Wait for other planners' changes. Calls for orders do not wait for this lock."""
    lock(db, "planners' decisions")


def override(db: sa.Connection, request: OverrideRequest, author: str) -> Override:
    take_turn(db)
    line = open_line(db, request.place, request.sku, request.order_date)
    if line and request.seen_quantity is not None and abs(line.quantity - request.seen_quantity) > 1e-6:
        raise _changed(line, f"The quantity of {line.sku} is no longer {request.seen_quantity:,.10g}.")
    if line and request.order_date and request.quantity is not None:
        _require_stock(db, line, request.order_date, request.quantity)
    return overrides.create(db, request, author)


def withdraw(db: sa.Connection, id: int, by: str, *, again: bool = True) -> Override:
    """Withdrawing it `again` changes nothing, unless another quantity has taken its place."""
    take_turn(db)
    old = overrides.get(db, id)
    line = open_line(db, old.location, old.sku, old.order_date)
    if line and line.override and line.override.id != id:
        raise _changed(line, "Another change has taken the place of that one, so nothing was undone.")
    if old.withdrawn_at and not again:
        raise Changed(
            f"{old.withdrawn_by or 'Someone'} has already undone that change.", "There is nothing more to do."
        )
    if line and line.override and old.order_date:
        _require_stock(db, line, old.order_date, line.suggested_quantity)
    return overrides.withdraw(db, id, by)


def open_line(db: sa.Connection, location: str | None, sku: str | None, day: date | None) -> ExplainedLine | None:
    """The current line, if there is one. It must not be placed."""
    if not (location and sku and day and (run := storage.current_for(db, location, sku, day))):
        return None
    (line,) = reasons.explained(db, current.line(db, run, location, sku).lines, day)
    if line.purchase_order:
        detail = f"{line.placed_quantity:,.10g} of {sku} has been placed, in order {number(line.purchase_order)}."
        raise AlreadyPlaced(
            detail, "To change it, first undo the placing of that order (DELETE /purchase-orders/{id})."
        )
    return line


def _require_stock(db: sa.Connection, line: ExplainedLine, day: date, quantity: float) -> None:
    """Refuse to raise a transfer past what its source can send that day, where that is known."""
    if not line.source or quantity <= line.quantity:
        return
    lines = current.of_date(db, day).lines.filter(sku=line.sku).sort("run")
    transfers = lines.filter(source=line.source)
    known = pl.concat([transfers["source_available"], lines.filter(location=line.source)["available"]]).drop_nulls()
    decided = pl.Series(decisions.supplied(transfers), nan_to_null=True)
    sent = float(decided.fill_null(transfers["quantity"]).sum()) + quantity - line.quantity
    if len(known) and sent > (available := max(known[-1], 0)) + 1e-6:
        raise SourceTooLow(
            f"{line.source!r} has {available:,.10g} of {line.sku!r} to send, and its transfers would come to "
            f"{sent:,.10g}.",
            "First lower another location's transfer. If the source has more, send its stock again.",
            field="quantity",
        )


def _changed(line: ExplainedLine, detail: str) -> Changed:
    note = line.override
    change = f"{note.author} set it to {line.quantity:,.10g}: {note.reason}" if note else None
    change = change or f"Run {line.run} orders {line.quantity:,.10g}, and no planner's change is in force."
    return Changed(detail, "Look at the line again before you change it.", changes=[change], quantity=line.quantity)
