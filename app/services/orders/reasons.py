"""The reason for a line's quantity: in plain words, and as a sum that a planner can redo."""

import math
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel, Field

from app.core.calendar import Calendar
from app.services.orders import storage
from app.services.orders.lines import Constraint, OrderLine
from app.services.orders.projection import dates_after
from app.services.terms import Objective

Row = dict[str, Any]

_BECAUSE: dict[Constraint, str] = {
    "pack_size": "it comes in whole packs of {pack_size:g}",
    "min_order": "it has a minimum order of {min_order:g}",
    "max_stock": "the maximum stock of {max_stock:g} leaves no room for more",
    "min_stock": "the minimum stock of {min_stock:g} must be kept",
    "max_cover": "the maximum cover of {max_cover_days:g} days allows no more",
    "status": "it is not stocked, so only what is reserved is bought",
    "price_below_cost": "it sells for no more than it costs",
    "supplier_minimum": "the supplier has a minimum order value",
    "budget": "the budget does not stretch to more",
    "discontinued": "it is being discontinued",
    "replaced": "another item replaces it",
    "stale_history": "its location's sales are out of date",
    "override": "a planner set the quantity",
    "placed": "{placed_quantity:,.10g} has been placed for this date",
}
_OBJECTIVES: dict[Objective, str] = {
    "money": "for the least lost margin, carrying and write-offs",
    "costs": "for the least holding and shortage cost",
    "service_level": "to meet its service level of {service_level:.4g}",
}


class Step(BaseModel):
    label: str
    amount: float = Field(description="Added to the running sum, unless this is a total.")
    total: bool = Field(False, description="Then `amount` is the sum so far. The first total ends the first sum.")


class ExplainedLine(OrderLine):
    run: int
    why: str = Field(description="The reason for the quantity, in plain words.")
    working: list[Step] = Field(description="Two sums: to the free stock on arrival, and then to the quantity.")


@dataclass(frozen=True)
class _Delivery:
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


def explained(db: sa.Connection, lines: pl.DataFrame, day: date) -> list[ExplainedLine]:
    calendars = {run: storage.basis(db, run).calendar for run in lines["run"].unique()}
    found = []
    for line in lines.iter_rows(named=True):
        calendar = calendars[line["run"]]
        deliveries, until = _deliveries(line, day, calendar), _next_arrival(line, calendar)
        reason = {"why": _why(line, deliveries, until), "working": _working(line, deliveries, until)}
        found.append(ExplainedLine.model_validate(line | reason))
    return found


def _deliveries(line: Row, day: date, calendar: Calendar) -> list[_Delivery]:
    pipeline = line["in_transit"] or []
    dates = dates_after(day, np.arange(len(pipeline), dtype=float), calendar).tolist()
    found = [_Delivery(quantity, "in transit", due, due) for quantity, due in zip(pipeline, dates, strict=True)]
    for each, days in zip(line["open_orders"] or [], line["open_order_days"] or [], strict=True):
        expected = day + timedelta(math.ceil(days)) if math.isfinite(days) else None
        name = f"on order {each['reference']}" if each["reference"] else "on order"
        found.append(_Delivery(each["quantity"], name, each["due_date"], expected))
    for each in line.get("placed_orders") or []:
        name = f"placed as {each['reference']} and not yet in the ERP,"
        found.append(_Delivery(each["quantity"], name, each["due_date"], each["due_date"]))
    return sorted((each for each in found if each.quantity), key=lambda each: each.expected or date.max)


def _next_arrival(line: Row, calendar: Calendar) -> date:
    arrival: date = line["arrival_date"]
    if every := line["order_every_days"]:
        return arrival + timedelta(math.ceil(every))
    following: date = dates_after(arrival, np.ones(1), calendar)[0].item()
    return following


def _why(line: Row, deliveries: list[_Delivery], until: date) -> str:
    order = f"Order {line['quantity']:,.10g}" if line["quantity"] else "Order nothing"
    held = f"{_exact(max(line['on_hand'], 0))} on hand"
    if line["reserved"]:
        held += f", less {_exact(line['reserved'])} reserved"
    if line["inherited_stock"]:
        held += f", {_exact(line['inherited_stock'])} of the item that it replaces"
    why = [
        f"{order}: with {held}, {_exact(line['on_order'])} on order and about {_about(line['demand_until_arrival'])} "
        f"wanted by {line['arrival_date']}, when an order would arrive, about {_about(line['stock_at_arrival'])} will "
        f"be there to meet demand of about {_about(line['demand_after_arrival'])} until the next delivery, on {until}."
    ]
    for each in deliveries[:5]:
        late = each.expected and each.expected >= until
        why.append(f"{_exact(each.quantity)} is {each}{', which is too late to count' if late else ''}.")
    if len(deliveries) > 5:
        why.append(f"There are {len(deliveries) - 5:,} later deliveries.")
    if line["planned_lead_time_days"] != line["lead_time_days"]:
        why.append("Deliveries take {planned_lead_time_days:g} days, against {lead_time_days:g} quoted.".format(**line))
    why.append(f"It is ordered {_OBJECTIVES[line['objective']].format(**line)}.")
    if line["constraint"]:
        why.append(f"That calls for {_about(line['unconstrained_quantity'])}, but {_because(line)}.")
    return " ".join([*why, f"The chance of running out between the two deliveries is {line['stockout_chance']:.0%}."])


def _working(line: Row, deliveries: list[_Delivery], until: date) -> list[Step]:
    """Lost sales and the safety stock are what is left over, so each sum comes out exactly."""
    arrival, reserved, free = line["arrival_date"], line["reserved"] or 0, round(line["stock_at_arrival"], 1)
    early = [each for each in deliveries if each.expected and each.expected <= arrival]
    in_cycle = [each for each in deliveries if each.expected and arrival < each.expected < until]
    on_hand = max(line["on_hand"], 0)
    owed = max(reserved - on_hand - line["inherited_stock"] - sum(each.quantity for each in early), 0)
    stock = [
        ("On hand", on_hand),
        ("Stock of the item that it replaces", line["inherited_stock"]),
        *((_capital(str(each)), each.quantity) for each in early),
        ("Reserved for customers", owed - reserved),
        (f"Demand expected before {arrival}", -round(line["demand_until_arrival"], 1)),
    ]
    stock.append(("Demand that will find no stock, and is lost", free - sum(amount for _, amount in stock)))
    need = [
        (f"Demand expected from {arrival} until the next delivery, {until}", round(line["demand_after_arrival"], 1)),
        ("Reserved, and not covered by stock or open orders", owed),
        ("Free stock on arrival", -free),
        *((_capital(str(each)), -each.quantity) for each in in_cycle),
    ]
    wanted = round(line["unconstrained_quantity"], 1)
    rest = wanted - sum(amount for _, amount in need)
    aim = _OBJECTIVES[line["objective"]].format(**line)
    margin = f"Safety stock, {aim}" if wanted else "Stock to spare, which is safety stock enough"
    need.append((margin if rest >= 0 else f"Demand that is not stocked for, {aim}", rest))
    limit = _capital(_because(line)) if line["constraint"] else "Rounding"
    return [
        *_steps(stock),
        Step(label=f"Free stock on arrival, {arrival}", amount=free, total=True),
        *_steps(need),
        *(
            Step(label=f"Not counted: {_exact(each.quantity)} {each}", amount=0)
            for each in deliveries
            if each.expected is None or each.expected >= until
        ),
        *([Step(label="Needed", amount=wanted, total=True)] if line["constraint"] else []),
        *_steps([(limit, line["quantity"] - wanted)], keep_first=bool(line["constraint"])),
        Step(label="To order", amount=line["quantity"], total=True),
    ]


def _steps(amounts: list[tuple[str, float]], keep_first: bool = True) -> list[Step]:
    steps = [Step(label=label, amount=round(amount, 6) + 0.0) for label, amount in amounts]
    return [step for at, step in enumerate(steps) if step.amount or (keep_first and at == 0)]


def _because(line: Row) -> str:
    return _BECAUSE[line["constraint"]].format_map({name: value or 0 for name, value in line.items()})


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _exact(amount: float) -> str:
    return f"{round(amount, 6):,.12g}"


def _about(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 10 else f"{amount:.2g}"
