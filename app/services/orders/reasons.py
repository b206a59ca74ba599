"""The reason for a line's quantity, in plain words."""

from collections.abc import Iterator
from datetime import date

import polars as pl
import sqlalchemy as sa
from pydantic import Field

from app.services.orders import facts as line_facts
from app.services.orders.facts import Facts
from app.services.orders.lines import OrderLine
from app.services.orders.wording import about, aim, exact, limit
from app.services.orders.working import Step, steps

_TOLD = 5  # deliveries, or events
NOT_DUE = ("not_due", "supplier_closed")
"""The constraints of a line that waits for its order day."""


class ExplainedLine(OrderLine):
    run: int
    why: str = Field(description="The reason for the quantity, in plain words.")
    working: list[Step] = Field(description="Two sums: to the free stock on arrival, and then to the quantity.")

    @property
    def is_due(self) -> bool:
        return self.constraint not in NOT_DUE


def explained(db: sa.Connection, lines: pl.DataFrame, day: date) -> list[ExplainedLine]:
    return [
        ExplainedLine.model_validate(facts.line | {"why": " ".join(_why(facts)), "working": steps(facts)})
        for facts in line_facts.of(db, lines, day)
    ]


def _why(facts: Facts) -> Iterator[str]:
    line = facts.line
    yield from _opening(facts)
    if stores := facts.stores:
        yield (
            f"That demand is what its {_locations(stores.count)} will draw, given the {exact(stores.stock)} that they "
            f"have or await, and any sales of its own. Today's transfers take {exact(stores.sent)}."
        )
    yield from _deliveries(facts)
    if facts.events:
        more = f" and {len(facts.events) - _TOLD:,} more" * (len(facts.events) > _TOLD)
        yield f"That time includes {', '.join(facts.events[:_TOLD])}{more}."
    if moving := line.get("moving_events"):
        yield f"Past sales show that {' and '.join(moving)} {'moves' if len(moving) == 1 else 'move'} its demand."
    yield from _timing(facts)
    yield from _expiry(facts)
    yield f"It is ordered {aim(facts)}."
    if limit(facts) and line["constraint"] not in NOT_DUE:
        yield f"That calls for {about(line['unconstrained_quantity'])}, but {limit(facts)}."
    yield from _shared_limits(facts)
    yield f"The chance of running out between the two deliveries is {line['stockout_chance']:.0%}."


def _opening(facts: Facts) -> Iterator[str]:
    line, left = facts.line, facts.line["stock_at_arrival"]
    amount = f"{line['quantity']:,.10g}" if line["quantity"] else "nothing"
    order = f"Transfer {amount} from {line['source']}" if line["source"] else f"Order {amount}"
    held = f"{exact(facts.waiting)} owed to waiting customers" if facts.waiting else f"{exact(facts.on_hand)} on hand"
    for name, units in {"expired": facts.expired, "sent away": facts.sent_away, "reserved": line["reserved"]}.items():
        held += f", {'and' if facts.waiting else 'less'} {exact(units)} {name}" if units else ""
    if line["inherited_stock"]:
        held += f", {exact(line['inherited_stock'])} of the item that it replaces"
    state = (
        f"about {about(left)} will be there to meet"
        if left > -0.05
        else f"about {about(-left)} will be owed, on top of"
    )
    yield (
        f"{order}{f', as {limit(facts)}. With' if line['constraint'] in NOT_DUE else ': with'} {held}, "
        f"{exact(line['on_order'])} on order and about {about(line['demand_until_arrival'])} wanted by "
        f"{line['arrival_date']}, when {'a transfer' if line['source'] else 'an order'} would arrive, {state} demand "
        f"of about {about(line['demand_after_arrival'])} until the next delivery, on {facts.until}."
    )


def _deliveries(facts: Facts) -> Iterator[str]:
    line = facts.line
    for each in facts.deliveries[:_TOLD]:
        late = each.expected and each.expected >= facts.until
        yield f"{exact(each.quantity)} is {each}{', which is too late to count' if late else ''}."
    if len(facts.deliveries) > _TOLD:
        yield f"There are {len(facts.deliveries) - _TOLD:,} later deliveries."
    if line["planned_lead_time_days"] != line["lead_time_days"]:
        yield "Deliveries take {planned_lead_time_days:g} days, against {lead_time_days:g} quoted.".format(**line)


def _timing(facts: Facts) -> Iterator[str]:
    line, flags = facts.line, facts.line["flags"]
    if "ordered_early" in flags:
        yield f"It is not due yet, but waiting until {line['next_order_date']} would cost more than ordering now."
    if "ahead_of_closure" in flags:
        yield (
            "The supplier is closed from {closure_start} to {closure_end}, so this order must last until one that is "
            "placed on {next_order_date} arrives."
        ).format(**line)
    if line["order_cost"] and line["quantity"] and line["constraint"] != "override":
        yield (
            "An order to this supplier costs {order_cost:,.2f}, so all that its items would need until the next "
            "delivery is brought forward into this one."
        ).format(**line)


def _expiry(facts: Facts) -> Iterator[str]:
    line = facts.line
    if life := line["shelf_life_days"]:
        waste = f"about {about(line['expected_waste'])}" if line["expected_waste"] >= 0.05 else "none"
        days = f"{life:g} day{'s' * (life != 1)}"
        yield f"It sells for {days}, and {waste} of the stock and its orders is expected to expire."
    if "ages_estimated" in line["flags"]:
        yield "No batches were sent, so the ages of the stock are estimated from receipts and earlier runs."


def _shared_limits(facts: Facts) -> Iterator[str]:
    line, peers = facts.line, facts.peers
    if line["constraint"] == "rationed" and peers:
        yield (
            f"It sends {exact(peers.sent)} of the {about(peers.wanted)} that its {_locations(peers.count)} could use, "
            "where each unit saves most."
        )
    if "supplier_minimum_unreachable" in line["flags"]:
        minimum = f" of {line['minimum_value']:,.2f}" if line["minimum_value"] else ""
        yield f"The supplier's minimum{minimum} is out of reach: its items cannot hold or use that much."
    if "order_cost_too_high" in line["flags"]:
        yield "An order to this supplier costs more than it would save, even with empty shelves."


def _locations(count: int) -> str:
    return f"{count:,} location{'s' * (count != 1)}"
