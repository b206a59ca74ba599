"""Commands for the buyer's week: the current orders, changes to them, and placing them."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from app.cli.client import display, options
from app.cli.client.display import Table, View, in_units
from app.cli.client.options import LOCAL_URL, PANEL, connected, given

commands = typer.Typer()
current = typer.Typer(help="Review, change and download the orders that stand.", no_args_is_help=True)
placed = typer.Typer(help="Mark a supplier's order as placed, and download it.", no_args_is_help=True)
commands.add_typer(current, name="current", rich_help_panel=PANEL)
commands.add_typer(placed, name="placed", rich_help_panel=PANEL)

OrderDate = Annotated[str | None, typer.Option(metavar="DATE", help="By default, the latest that has orders.")]
Supplier = Annotated[str | None, typer.Option(help="Only this supplier's lines.")]
NoSupplier = Annotated[bool, typer.Option("--no-supplier", help="Only the lines that have no supplier.")]
Location = Annotated[str | None, typer.Option(help="Only this location's lines.")]
Search = Annotated[str | None, typer.Option(help="Text in the SKU, the location or the supplier.")]
Only = Annotated[Literal["to_order", "flagged", "placed"] | None, typer.Option(help="Only such lines.")]
Output = Annotated[Path, typer.Argument(help="A .csv or .xlsx file to save it in.")]
Layout = Annotated[
    Literal["plain", "purchase_order", "erpnext", "odoo"],
    typer.Option(help="Our columns, an order to send, or an ERP's import."),
]
Company = Annotated[str | None, typer.Option(help="Your company, for a purchase order or ERPNext.")]
Warehouse = Annotated[str | None, typer.Option(help="The warehouse of lines with no location.")]
Vendor = Annotated[str | None, typer.Option("--vendor", help="The vendor of lines with no supplier.")]
PlacedId = Annotated[int, typer.Argument(metavar="ID", help="From `restock placed list`.")]

_CHANGES = {"data": "sales, items or promotions", "champion": "the champion", "purchase_orders": "placed orders"}


@current.command()
def show(
    context: typer.Context,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    order_date: OrderDate = None,
    location: Location = None,
    as_json: options.Json = False,
) -> None:
    """The orders by supplier, and whether they are out of date."""
    with connected(url, key) as service:
        reply = service.call("GET", "/orders/current", params=given(context)).json()
        wanted = given(context) | {"order_date": reply["order_date"], "limit": 10_000}
        reply["suppliers"] = service.call("GET", "/orders/current/suppliers", params=wanted).json()["items"]
    display.show(_by_supplier, reply, as_json)


@current.command()
def lines(
    context: typer.Context,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    order_date: OrderDate = None,
    supplier: Supplier = None,
    no_supplier: NoSupplier = False,
    location: Location = None,
    search: Search = None,
    only: Only = None,
    limit: Annotated[int, typer.Option(help="Lines to show.")] = 100,
    as_json: options.Json = False,
) -> None:
    """The lines, the most money at stake first. A single one comes with the sum behind its quantity."""
    with connected(url, key) as service:
        reply = service.call("GET", "/orders/current/lines", params=given(context)).json()
    display.show(_lines, reply, as_json)


@current.command("download")
def download_current(
    context: typer.Context,
    output: Output,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    order_date: OrderDate = None,
    only_supplier: Annotated[str | None, typer.Option("--supplier", help="Only this supplier's lines.")] = None,
    no_supplier: NoSupplier = False,
    location: Location = None,
    search: Search = None,
    only: Only = None,
    layout: Layout = "plain",
    company: Company = None,
    warehouse: Warehouse = None,
    supplier: Vendor = None,
) -> None:
    """Save the lines that the options choose."""
    with connected(url, key) as service:
        service.download("/orders/current/download", output, params=given(context) | options.format_of(output))


@current.command()
def rerun(
    context: typer.Context,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    order_date: OrderDate = None,
    as_json: options.Json = False,
) -> None:
    """Order again on the same stock, with today's data, overrides and champion."""
    with connected(url, key) as service:
        reply = service.call("POST", "/orders/current/rerun", "Ordering", params=given(context)).json()
    display.show(_summary, reply, as_json)


@current.command()
def change(
    context: typer.Context,
    sku: str,
    quantity: float,
    reason: Annotated[str, typer.Option(help="Kept with the key's name.")],
    key: options.Key,
    url: options.Url = LOCAL_URL,
    location: Annotated[str | None, typer.Option(help="The series' location, if it has one.")] = None,
    order_date: OrderDate = None,
    seen_quantity: Annotated[float | None, typer.Option(help="Refuse if the quantity is no longer this.")] = None,
) -> None:
    """Set one line's quantity."""
    with connected(url, key) as service:
        day = order_date or service.call("GET", "/orders/current").json()["order_date"]
        body = given(context) | {"kind": "quantity", "quantity": quantity, "order_date": day}
        body |= {"seen_quantity": seen_quantity}
        made = service.call("POST", "/overrides", json=body).json()
    typer.echo(f"Changed for {day}. `restock current undo {made['id']}` takes it back.")


@current.command("undo")
def undo_change(id: int, key: options.Key, url: options.Url = LOCAL_URL) -> None:
    """Take back a change, by the id that `change` or `lines` gave."""
    with connected(url, key) as service:
        service.call("DELETE", f"/overrides/{id}")
    typer.echo(f"Change {id} is undone.")


@placed.command()
def add(
    context: typer.Context,
    key: options.Key,
    supplier: Annotated[str | None, typer.Argument(help="Left out, the lines that have no supplier.")] = None,
    url: options.Url = LOCAL_URL,
    order_date: OrderDate = None,
    location: Location = None,
    reference: Annotated[str | None, typer.Option(help="The ERP's own number for the order.")] = None,
    version: Annotated[str | None, typer.Option(help="From `current show`: refuse if the order has changed.")] = None,
    as_json: options.Json = False,
) -> None:
    """Mark all that is still to order from a supplier as placed."""
    with connected(url, key) as service:
        reply = service.call("POST", "/purchase-orders", json=given(context)).json()
    display.show(lambda order: _placed({"items": [order]}), reply, as_json)


@placed.command("list")
def list_placed(
    context: typer.Context,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    order_date: Annotated[str | None, typer.Option(metavar="DATE", help="Only this date's.")] = None,
    supplier: Annotated[str | None, typer.Option(help="Only this supplier's.")] = None,
    as_json: options.Json = False,
) -> None:
    """The latest placed orders."""
    with connected(url, key) as service:
        reply = service.call("GET", "/purchase-orders", params=given(context)).json()
    display.show(_placed, reply, as_json)


@placed.command("download")
def download_placed(
    context: typer.Context,
    id: PlacedId,
    output: Output,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    layout: Layout = "purchase_order",
    company: Company = None,
    warehouse: Warehouse = None,
    supplier: Vendor = None,
) -> None:
    """Save exactly the lines that were placed."""
    with connected(url, key) as service:
        wanted = given(context, "id") | options.format_of(output)
        service.download(f"/purchase-orders/{id}/download", output, params=wanted)


@placed.command("undo")
def undo_placing(id: PlacedId, key: options.Key, url: options.Url = LOCAL_URL) -> None:
    """Put an order's lines back among those to order. The supplier and the ERP are not told."""
    with connected(url, key) as service:
        service.call("DELETE", f"/purchase-orders/{id}")
    typer.echo(f"The placing of order {id} is undone.")


def _summary(reply: Any) -> View:
    totals = reply["totals"]
    yield (
        f"For {reply['order_date']}: order {in_units(totals['units'])} units on {totals['to_order']:,} of "
        f"{totals['lines']:,} lines, worth {_money(totals['value'])}. Lines placed: {totals['placed']:,}."
    )
    if totals["without_cost"]:
        yield f"Lines with no unit cost, which the value leaves out: {totals['without_cost']:,}."
    if totals["over_budget"]:
        yield f"That is {_money(totals['over_budget'])} over the budget."
    if changed := ", ".join(_CHANGES.get(name, name) for name in reply["changed"]):
        yield f"Out of date, after a change to {changed}. `restock current rerun` orders again on the same stock."


def _by_supplier(reply: Any) -> View:
    yield from _summary(reply)
    rows = (
        {"Supplier": each["supplier"] or "(none)", "To order": each["to_order"], "Value": _money(each["value"])}
        | {"Minimum": _money(each["minimum"]), "Short by": _money(each["short_of_minimum"] or None)}
        | {"Exceptions": each["flagged"], "Placed": each["placed"], "Version": each["version"]}
        for each in reply["suppliers"]
    )
    yield Table(rows, ["Supplier", "Version"])


def _lines(reply: Any) -> View:
    rows = (
        {"Location": line["location"], "SKU": line["sku"], "Supplier": line["supplier"] or ""}
        | {
            "On hand": in_units(line["on_hand"]),
            "On order": in_units(line["on_order"]),
            "Order": in_units(line["quantity"]),
        }
        | {"Placed": in_units(line["placed_quantity"] or 0), "Value": _money(line["value"])}
        | {"Change": line["override"]["id"] if line["override"] else "", "Flags": ", ".join(line["flags"])}
        for line in reply["items"]
    )
    yield Table(rows, ["Location", "SKU", "Supplier", "Flags"])
    if reply["total"] != 1 or not reply["items"]:
        yield f"{len(reply['items']):,} of {reply['total']:,} lines."
        return
    (line,) = reply["items"]
    yield line["why"]
    steps = (
        {"Step": step["label"], "Units": "= " * step["total"] + in_units(step["amount"])} for step in line["working"]
    )
    yield Table(steps, ["Step"])


def _placed(reply: Any) -> View:
    rows = [
        {"ID": each["id"], "Order": each["number"], "Date": each["order_date"], "Supplier": each["supplier"] or ""}
        | {"Lines": each["line_count"], "Value": _money(each["value"]), "Lines in the ERP": each["shown"]}
        for each in reply["items"]
    ]
    yield Table(rows, ["Order", "Date", "Supplier"]) if rows else "Nothing is placed."


def _money(amount: float | None) -> str:
    return "-" if amount is None else f"{amount:,.2f}"
