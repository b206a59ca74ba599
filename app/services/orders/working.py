"""A line's quantity as two sums that a planner can redo. What is left over has a name, so each comes out exactly."""

from pydantic import BaseModel, Field

from app.services.orders.facts import Facts, Row
from app.services.orders.wording import aim, exact, limit

Terms = list[tuple[str, float]]
_SOME = 0.05  # units, below which a figure shows as 0


class Step(BaseModel):
    label: str
    amount: float = Field(description="Added to the running sum, unless this is a total.")
    total: bool = Field(False, description="Then `amount` is the sum so far. The first total ends the first sum.")


def steps(facts: Facts) -> list[Step]:
    line = facts.line
    free, wanted = round(line["stock_at_arrival"], 1), round(line["unconstrained_quantity"], 1)
    stock, owed = _until_arrival(facts, free)
    limited = limit(facts)
    return [
        *_steps(stock),
        Step(label=f"Free stock on arrival, {line['arrival_date']}", amount=free + 0.0, total=True),
        *_steps(_need(facts, free, owed, wanted)),
        *(
            Step(label=f"Not counted: {exact(each.quantity)} {each}", amount=0)
            for each in facts.deliveries
            if each.expected is None or each.expected >= facts.until
        ),
        *([Step(label="Needed", amount=wanted, total=True)] if limited else []),
        *_steps([(_capital(limited or "rounding"), line["quantity"] - wanted)], keep_first=bool(limited)),
        Step(label="To transfer" if line["source"] else "To order", amount=line["quantity"], total=True),
    ]


def _until_arrival(facts: Facts, free: float) -> tuple[Terms, float]:
    """The terms that add up to `free`, and what is promised to customers that only the new order can meet."""
    line, arrival = facts.line, facts.line["arrival_date"]
    terms = [
        ("On hand", facts.on_hand),
        ("Already expired", -facts.expired),
        ("Placed transfers that the ERP does not show yet", -facts.sent_away),
        ("Stock of the item that it replaces", line["inherited_stock"]),
        *(
            (_capital(str(each)), each.quantity)
            for each in facts.deliveries
            if each.expected and each.expected <= arrival
        ),
    ]
    promised = (line["reserved"] or 0) + facts.waiting
    met, demand = min(promised, _sum(terms)), round(line["demand_until_arrival"], 1)
    terms.append(("For customers who are waiting" if facts.waiting else "Reserved for customers", -met))
    if facts.stores:
        today = min(facts.stores.sent, demand)
        terms += [
            ("Today's transfers", -today),
            (f"Other transfers and sales expected before {arrival}", today - demand),
        ]
    else:
        terms.append((f"Demand expected before {arrival}", -demand))
    rest = free - _sum(terms)
    return [*terms, (_shortfall(line, rest), rest)], promised - met


def _shortfall(line: Row, rest: float) -> str:
    """Why the stock on arrival is not just the stock less the demand."""
    loses, expires = line["expected_lost_sales"] > _SOME, line["expected_waste"] > _SOME
    if rest > 0 and loses:
        return "Demand that will find no stock, and is lost" + (", less what expires first" if expires else "")
    if rest < 0 and expires:
        return "Expected to expire first" + (", less demand that finds no stock" if loses else "")
    return "Rounding, and the gap between simulated and mean demand"


def _need(facts: Facts, free: float, owed: float, wanted: float) -> Terms:
    line, arrival = facts.line, facts.line["arrival_date"]
    what = "Transfers and sales" if facts.stores else "Demand"
    lacking = "Transfers that will be waiting on arrival" if facts.stores else "Demand that will be waiting on arrival"
    terms = [
        (
            f"{what} expected from {arrival} until the next delivery, {facts.until}",
            round(line["demand_after_arrival"], 1),
        ),
        (f"{'Owed to customers' if facts.waiting else 'Reserved'}, and not covered by stock or open orders", owed),
        ("Free stock on arrival" if free >= 0 else lacking, -free),
        *(
            (_capital(str(each)), -each.quantity)
            for each in facts.deliveries
            if each.expected and arrival < each.expected < facts.until
        ),
    ]
    rest = wanted - _sum(terms)
    if rest < 0:
        return [*terms, (f"Demand that is left uncovered, {aim(facts)}", rest)]
    margin = "Safety stock, and stock in place of what expires" if line["shelf_life_days"] else "Safety stock"
    return [*terms, (f"{margin}, {aim(facts)}" if wanted else "Stock to spare, which is safety stock enough", rest)]


def _sum(terms: Terms) -> float:
    return sum(amount for _, amount in terms)


def _steps(terms: Terms, keep_first: bool = True) -> list[Step]:
    found = [Step(label=label, amount=round(amount, 6) + 0.0) for label, amount in terms]
    return [step for at, step in enumerate(found) if step.amount or (keep_first and at == 0)]


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]
