"""The phrases that a line's reason and its sums share."""

from app.services.orders.facts import Facts
from app.services.orders.lines import Constraint
from app.services.terms import Objective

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
    "not_due": "it is not due until {next_order_date:%A} {next_order_date}",
    "supplier_closed": "the supplier takes no order until {next_order_date:%A} {next_order_date}",
    "order_cost": "an order costs {order_cost:,.2f}, so it waits for the supplier's next",
    "rationed": "{source} cannot spare more",
}
_OBJECTIVES: dict[Objective, str] = {
    "money": "for the least {shortage}, carrying and {loss}",
    "costs": "for the least holding and shortage cost",
    "service_level": "to meet its service level of {service_level:.4g}",
}


def limit(facts: Facts) -> str | None:
    """What kept the quantity from the one that the line called for. A longer order is what it called for."""
    line, constraint = facts.line, facts.line["constraint"]
    if not constraint or (constraint == "order_cost" and line["quantity"]):
        return None
    if constraint == "rationed" and "source_not_stocked" in line["flags"]:
        return f"{line['source']} does not stock it"
    return _BECAUSE[constraint].format_map({name: value or 0 for name, value in line.items()})


def aim(facts: Facts) -> str:
    line = facts.line
    shortage = "cost of waiting" if line["unmet_demand"] == "backorder" else "lost margin"
    loss = "waste" if line["shelf_life_days"] else "write-offs"
    return _OBJECTIVES[line["objective"]].format(shortage=shortage, loss=loss, service_level=line["service_level"])


def exact(amount: float) -> str:
    return f"{round(amount, 6):,.12g}"


def about(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 10 else f"{amount:.2g}" if amount >= 0.005 else "0"
