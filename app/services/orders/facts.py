"""What the reason for a line's quantity is told from: its own columns, its deliveries, its events and its chain."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from app.core.calendar import Calendar
from app.services.history import events
from app.services.networks import IS_TRANSFER
from app.services.orders import storage
from app.services.orders.projection import dates_after
from app.store.series import KEYS

Row = dict[str, Any]


@dataclass(frozen=True)
class Delivery:
    """`expected` is None for one that is not counted on."""

    quantity: float
    name: str
    due: date | None
    expected: date | None

    def __str__(self) -> str:
        due = f"due {self.due}" if self.due else "with no due date"
        if self.expected is None:
            return f"{self.name} {due}, too long overdue to count on"
        return f"{self.name} {due}" + (f", expected {self.expected}" if self.expected != self.due else "")


@dataclass(frozen=True)
class Stores:
    """The lines of one run that one source supplies with one SKU. `stock` is on hand and on order."""

    count: int
    stock: float
    wanted: float
    sent: float


@dataclass(frozen=True)
class Facts:
    """`events` fall before the next delivery. `stores` are the line's own, and `peers` those of its source."""

    line: Row
    day: date
    deliveries: list[Delivery]
    events: list[str]
    stores: Stores | None
    peers: Stores | None

    @property
    def until(self) -> date:
        """When the next order will arrive."""
        following: date = self.line["next_arrival_date"]
        return following

    @property
    def waiting(self) -> float:
        """What customers are owed."""
        return float(max(-self.line["on_hand"], 0) if self.line["unmet_demand"] == "backorder" else 0)

    @property
    def on_hand(self) -> float:
        return float(max(self.line["on_hand"], 0))

    @property
    def expired(self) -> float:
        return float(min(self.line["expired_stock"], self.on_hand))

    @property
    def sent_away(self) -> float:
        """Transfers that its stock does not show yet."""
        return float(min(self.line.get("placed_transfers") or 0, self.on_hand - self.expired))


def of(db: sa.Connection, lines: pl.DataFrame, day: date) -> Iterator[Facts]:
    if lines.is_empty():
        return
    calendars = {run: storage.basis(db, run).calendar for run in lines["run"].unique()}
    chains, named, ends = _chains(db, lines), defaultdict(list), lines["next_arrival_date"].to_list()
    for row, name, first, last in events.touching(db, lines[KEYS], day, max(ends)).iter_rows():
        if first < ends[row]:
            named[row].append(f"{name} ({first})" if first == last else f"{name} ({first} to {last})")
    for row, line in enumerate(lines.iter_rows(named=True)):
        stores, peers = (chains.get((line["run"], line[place], line["sku"])) for place in ("location", "source"))
        yield Facts(line, day, _deliveries(line, day, calendars[line["run"]]), named[row], stores, peers)


def _chains(db: sa.Connection, lines: pl.DataFrame) -> dict[tuple[int, str, str], Stores]:
    """By run, source and SKU. Whole runs are read, so only for the lines whose reason needs them."""
    if (needing := lines.filter(pl.col("is_source") | pl.col("constraint").eq_missing("rationed"))).is_empty():
        return {}
    whole = storage.lines(db, [storage.get(db, id) for id in needing["run"].unique().sort()])
    stock = pl.col("on_hand").clip(0) + pl.col("on_order")
    wanted = pl.max_horizontal(
        pl.col("unconstrained_quantity") * pl.col("constraint").eq_missing("rationed"), "quantity"
    )
    found = whole.filter(IS_TRANSFER, pl.col("sku").is_in(needing["sku"].implode())).group_by("run", "source", "sku")
    sums = found.agg(count=pl.len(), stock=stock.sum(), wanted=wanted.sum(), sent=pl.sum("quantity"))
    return {row[:3]: Stores(*row[3:]) for row in sums.iter_rows()}


def _deliveries(line: Row, day: date, calendar: Calendar) -> list[Delivery]:
    pipeline = line["in_transit"] or []
    dates = dates_after(day, np.arange(len(pipeline), dtype=float), calendar).tolist()
    found = [Delivery(quantity, "in transit", due, due) for quantity, due in zip(pipeline, dates, strict=True)]
    for each, days in zip(line["open_orders"] or [], line["open_order_days"] or [], strict=True):
        expected = day + timedelta(math.ceil(days)) if math.isfinite(days) else None
        name = f"on order {each['reference']}" if each["reference"] else "on order"
        found.append(Delivery(each["quantity"], name, each["due_date"], expected))
    for each in line.get("placed_orders") or []:
        name = f"placed as {each['reference']} and not yet in the ERP,"
        found.append(Delivery(each["quantity"], name, each["due_date"], each["due_date"]))
    return sorted((each for each in found if each.quantity), key=lambda each: each.expected or date.max)
