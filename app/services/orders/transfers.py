"""Whether the transfers that stand, as planners have left them, fit their sources' stock."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from app.core.calendar import Calendar
from app.core.inventory.state import SOON
from app.errors import Conflict
from app.services.networks import IS_TRANSFER, has_transfers
from app.services.orders import decisions
from app.services.orders.current import Orders
from app.services.orders.stock import stock_of
from app.services.terms import numbers
from app.store.series import KEYS

_ROUNDING = 1e-6


class SourceTooLow(Conflict):
    title = "The source does not have that much"


@dataclass(frozen=True)
class Drawn:
    """`available` is what the source has on hand or due that morning, and has not reserved."""

    source: str
    sku: str
    sent: float
    available: float


def overdrawn(orders: Orders) -> list[Drawn]:
    """The most short first."""
    lines = orders.lines
    if not (has_transfers(lines) and decisions.any_on(lines)):
        return []
    short = pl.col("sent") - pl.col("available")
    found = _drawn(orders, lines).filter(short > _ROUNDING).sort(-short, "source", "sku")
    return [Drawn(*row) for row in found.iter_rows()]


def require_stock(orders: Orders, location: str, sku: str, more: float) -> None:
    """Refuse `more` units for a transfer, if its source lacks them. A source with no line has no known stock."""
    lines = orders.lines.filter(sku=sku)
    source = lines.filter(location=location)["source"].first()
    for row in _drawn(orders, lines).filter(source=source).iter_rows() if more > 0 else ():
        if (drawn := Drawn(*row)).sent + more > drawn.available + _ROUNDING:
            raise SourceTooLow(
                f"{drawn.source!r} has {drawn.available:,.10g} of {sku!r} to send, and its transfers would come to "
                f"{drawn.sent + more:,.10g}.",
                "First lower another location's transfer. If the source has more, send its stock again.",
                field="quantity",
            )


def _drawn(orders: Orders, lines: pl.DataFrame) -> pl.DataFrame:
    """The fields of Drawn."""
    sending = lines.with_columns(sent=pl.Series(decisions.supplied(lines), nan_to_null=True)).filter(IS_TRANSFER)
    sent = sending.group_by("sku", location="source").agg(sent=pl.coalesce("sent", "quantity").sum().round(6))
    sources = lines.join(sent, KEYS)
    stock = stock_of(sources, Calendar("day"), orders.day)  # This morning is the same in every calendar.
    here = stock.on_hand + (stock.due * (stock.due_in < SOON)).sum(axis=1) - numbers(sources, "reserved", 0)
    return sources.select(pl.col("location").alias("source"), "sku", "sent", available=np.round(here.clip(0), 6))
