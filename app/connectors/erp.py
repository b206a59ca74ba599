"""What the week asks of an ERP. Names are Restock's, and quantities are in stock units unless they say otherwise."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal, Protocol

import polars as pl

from app.errors import Problem

Action = Literal["created", "updated", "removed", "unchanged", "left"]
Series = tuple[str, str]
"""A location and a SKU."""


class SyncRefused(Problem):
    title = "The sync cannot go on"


class TryLater(Problem):
    title = "The ERP is away or busy"


@dataclass(frozen=True)
class History:
    """Tables for `/sales`, by day, and `/receipts`. The sales are complete from `since` until the order date."""

    sales: pl.DataFrame
    since: date | None
    receipts: pl.DataFrame


@dataclass(frozen=True)
class DraftLine:
    """In the vendor's unit and currency."""

    sku: str
    quantity: float
    unit: str
    price: float
    currency: str
    due_date: date


@dataclass(frozen=True)
class Outcome:
    """What became of one purchase order. `left` means that someone has confirmed, edited or cancelled it."""

    action: Action
    reference: str | None
    order_date: date
    supplier: str
    location: str
    lines: list[DraftLine]


@dataclass(frozen=True)
class Shipment:
    """What a series is to get from another location."""

    source: str
    quantity: float
    arrival_date: date


@dataclass(frozen=True)
class TransferOutcome:
    """What became of one transfer. `lines` has the quantity of each SKU."""

    action: Action
    reference: str | None
    order_date: date
    source: str
    location: str
    lines: dict[str, float]


class Erp(Protocol):
    """An ERP as it stands on one order date."""

    notes: list[str]
    """What was left out, and why."""

    def history(self) -> History: ...

    def items(self, series: Iterable[Series]) -> pl.DataFrame:
        """A table for `/items`, with a `category` and any `source`. Series that it does not know are left out."""

    def stock(self, selling: Iterable[Series]) -> list[dict[str, Any]]:
        """The items of `/orders`: those of `selling` that can be bought, and any others with stock or open orders.

        Our own drafts of the order date are not open orders, since the answer replaces them.
        """

    def drafted_dates(self) -> set[date]:
        """The order dates of our drafts that nobody has touched."""

    def draft(self, day: date, quantities: Mapping[Series, float], dry_run: bool) -> list[Outcome]:
        """Make a date's draft purchase orders hold these quantities. New ones are made only for the order date."""

    def transfer(self, day: date, shipments: Mapping[Series, Shipment], dry_run: bool) -> list[TransferOutcome]:
        """The same for its draft transfers."""
