"""Commands for the buyer's week: the current orders, changes to them, and placing them."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from app.cli.client import display, options
from app.cli.client.display import Table, View, in_units
from app.cli.client.options import LOCAL_URL, PANEL, connected, given

commands = typer.Typer()
current = typer.Typer(help="Review, change and download the orders that stand.", no_args_is_help=True)
placed = typer.Typer(help="Mark a purchase or a transfer as placed, and download it.", no_args_is_help=True)
commands.add_typer(current, name="current", rich_help_panel=PANEL)
commands.add_typer(placed, name="placed", rich_help_panel=PANEL)

OrderDate = Annotated[str | None, typer.Option(metavar="DATE", help="By default, the latest that has orders.")]
Supplier = Annotated[str | None, typer.Option(help="Only this supplier's lines.")]
NoSupplier = Annotated[bool, typer.Option("--no-supplier", help="Only the lines that have no supplier.")]
Location = Annotated[str | None, typer.Option(help="Only this location's lines.")]
Search = Annotated[str | None, typer.Option(help="Text in the SKU, location, supplier or source.")]
Source = Annotated[str | None, typer.Option(help="Only the transfers from this location.")]
Kind = Annotated[Literal["purchase", "transfer"] | None, typer.Option(help="Only purchases, or only transfers.")]
Only = Annotated[Literal["to_order", "flagged", "placed", "not_due"] | None, typer.Option(help="Only such lines.")]
Output = Annotated[Path, typer.Argument(help="A .csv or .xlsx file to save it in.")]
Layout = Annotated[
    Literal["plain", "purchase_order", "transfer_order", "erpnext", "odoo"] | None,
    typer.Option(help="Our columns, an order to send, or an ERP's import."),
]
Company = Annotated[str | None, typer.Option(help="Your company, for a purchase order or ERPNext.")]
Warehouse = Annotated[str | None, typer.Option(help="The warehouse of lines with no location.")]
Vendor = Annotated[str | None, typer.Option("--vendor", help="The vendor of lines with no supplier.")]
ShortNames = Annotated[str | None, typer.Option(help="For Odoo's transfers, as 'Main:WH;North:NO'.")]
PlacedId = Annotated[int, typer.Argument(metavar="ID", help="From `restock placed list`.")]

_CHANGES = {"data": "sales, items or other uploads", "champion": "the champion", "purchase_orders": "placed orders"}
_CHANGES |= {"other_runs": "other calls that bear on these lines"}


@current.command()
def show(
    context: typer.Context,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    order_date: OrderDate = None,
    location: Location = None,
    as_json: options.Json = False,
) -> None:
    """The purchases by supplier, the transfers, and whether they are out of date."""
    with connected(url, key) as service:
        reply = service.call("GET", "/orders/current", params=given(context)).json()
        wanted = given(context) | {"order_date": reply["order_date"], "limit": 10_000}
        for groups in ("suppliers", "transfers"):
            reply[groups] = service.call("GET", f"/orders/current/{groups}", params=wanted).json()["items"]
    display.show(_grouped, reply, as_json)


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
    kind: Kind = None,
    source: Source = None,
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
    kind: Kind = None,
    source: Source = None,
    layout: Layout = "plain",
    company: Company = None,
    warehouse: Warehouse = None,
    supplier: Vendor = None,
    short_names: ShortNames = None,
) -> None:
    """Save the lines that the options choose. An ERP's file holds the purchases, unless you choose transfers."""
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
    source: Annotated[str | None, typer.Option(help="In place of a supplier: the transfers from here.")] = None,
    location: Location = None,
    reference: Annotated[str | None, typer.Option(help="The ERP's own number for the order.")] = None,
    version: Annotated[str | None, typer.Option(help="From `current show`: refuse if the order has changed.")] = None,
    as_json: options.Json = False,
) -> None:
    """Mark all that is still to order from a supplier, or to transfer from a source, as placed."""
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
    kind: Kind = None,
    source: Source = None,
    as_json: options.Json = False,
) -> None:
    """The latest placed purchases, unless you choose transfers."""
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
    layout: Layout = None,
    company: Company = None,
    warehouse: Warehouse = None,
    supplier: Vendor = None,
    short_names: ShortNames = None,
) -> None:
    """Save exactly the lines that were placed, by default as an order to send."""
    with connected(url, key) as service:
        wanted = given(context, "id") | options.format_of(output)
        if not layout:
            is_transfer = service.call("GET", f"/purchase-orders/{id}").json()["source"]
            wanted["layout"] = "transfer_order" if is_transfer else "purchase_order"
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
    if totals["not_due"]:
        yield f"Lines that are not due: {totals['not_due']:,}."
    if (transfers := totals["transfers"])["lines"]:
        yield (
            f"Transfer {in_units(transfers['units'])} units on {transfers['to_order']:,} of {transfers['lines']:,} "
            f"lines. Lines placed: {transfers['placed']:,}."
        )
    if totals["without_cost"]:
        yield f"Lines with no unit cost, which the value leaves out: {totals['without_cost']:,}."
    if totals["over_budget"]:
        yield f"That is {_money(totals['over_budget'])} over the budget."
    if changed := ", ".join(_CHANGES.get(name, name) for name in reply["changed"]):
        yield f"Out of date, after a change to {changed}. `restock current rerun` orders again on the same stock."


def _grouped(reply: Any) -> View:
    yield from _summary(reply)
    rows = (
        {"Supplier": each["supplier"] or "(none)", "To order": each["to_order"], "Value": _money(each["value"])}
        | {"Minimum": _money(each["minimum"]), "Short by": _money(each["short_of_minimum"] or None)}
        | {"Exceptions": each["flagged"], "Placed": each["placed"], "Version": each["version"]}
        | {"Not due until": each["next_order_date"] if each["not_due"] == each["lines"] else ""}
        for each in reply["suppliers"]
    )
    yield Table(rows, ["Supplier", "Version", "Not due until"])
    rows = (
        {
            "From": each["source"],
            "To": each["location"],
            "To transfer": each["to_order"],
            "Units": in_units(each["units"]),
        }
        | {"Exceptions": each["flagged"], "Placed": each["placed"], "Version": each["version"]}
        for each in reply["transfers"]
    )
    yield Table(rows, ["From", "To", "Version"])


def _lines(reply: Any) -> View:
    rows = (
        {"Location": line["location"], "SKU": line["sku"], "From": _origin(line)}
        | {
            "On hand": in_units(line["on_hand"]),
            "On order": in_units(line["on_order"]),
            "Order": in_units(line["quantity"]),
        }
        | {"Placed": in_units(line["placed_quantity"] or 0), "Value": _money(line["value"])}
        | {"Change": line["override"]["id"] if line["override"] else "", "Flags": ", ".join(line["flags"])}
        for line in reply["items"]
    )
    yield Table(rows, ["Location", "SKU", "From", "Flags"])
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
        {"ID": each["id"], "Order": each["number"], "Date": each["order_date"], "From": _origin(each)}
        | {"Lines": each["line_count"], "Value": _money(each["value"]), "Lines in the ERP": each["shown"]}
        for each in reply["items"]
    ]
    yield Table(rows, ["Order", "Date", "From"]) if rows else "Nothing is placed."


def _origin(order: Any) -> str:
    return f"{order['source']} (transfer)" if order["source"] else order["supplier"] or ""


def _money(amount: float | None) -> str:
    return "-" if amount is None else f"{amount:,.2f}"
