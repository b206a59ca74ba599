"""Commands for suppliers and their closures."""

from typing import Annotated, Any

import typer

from app.cli.client import display, options, uploads
from app.cli.client.display import Table, View
from app.cli.client.options import LOCAL_URL, PANEL, connected, given

commands = typer.Typer()
suppliers = typer.Typer(help="See and change suppliers' terms and closures.", no_args_is_help=True)
commands.add_typer(suppliers, name="suppliers", rich_help_panel=PANEL)

Supplier = Annotated[str, typer.Argument(help="Its name, as its items have it.")]
Start = Annotated[str, typer.Argument(help="The closure's first day, as 2026-08-03.")]

_AMOUNTS = {
    "Every": "order_every_days",
    "Quoted": "lead_time_days",
    "Minimum": "minimum_value",
    "Order cost": "order_cost",
}


@suppliers.command("list")
def list_suppliers(
    context: typer.Context,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    supplier: Annotated[str | None, typer.Option(help="Only this supplier.")] = None,
    limit: Annotated[int | None, typer.Option(help="Rows to show. By default, 100.")] = None,
    as_json: options.Json = False,
) -> None:
    """Each supplier's terms, next order day and coming closures."""
    with connected(url, key) as service:
        reply = service.call("GET", "/suppliers/overview", params=given(context)).json()
    display.show(_view, reply, as_json)


@suppliers.command("set")
def set_terms(
    context: typer.Context,
    supplier: Supplier,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    lead_time_days: Annotated[float | None, typer.Option(help="As it quotes.")] = None,
    order_every_days: Annotated[float | None, typer.Option(help="The least days between two orders.")] = None,
    order_days: Annotated[str | None, typer.Option(help="Weekdays, as mon,thu.")] = None,
    minimum_value: Annotated[float | None, typer.Option(help="The least that an order may be worth.")] = None,
    order_cost: Annotated[float | None, typer.Option(help="What each order costs.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Clear the terms that are not given.")] = False,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Add a supplier, or change some of its terms. `restock import suppliers` takes a file of them."""
    uploads.send_row(context, "/suppliers", given(context, "replace"), **({"mode": "replace"} if replace else {}))


@suppliers.command()
def delete(context: typer.Context, supplier: Supplier, key: options.Key, url: options.Url = LOCAL_URL) -> None:
    """Delete a supplier's terms. Its items and closures are kept."""
    uploads.delete_rows(context, "/suppliers")


@suppliers.command()
def close(
    context: typer.Context,
    supplier: Supplier,
    start: Start,
    end: Annotated[str, typer.Argument(help="Its last day.")],
    key: options.Key,
    url: options.Url = LOCAL_URL,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Add days on which a supplier takes no order, or give a closure another end."""
    uploads.send_row(context, "/suppliers/closures", given(context))


@suppliers.command()
def reopen(
    context: typer.Context, supplier: Supplier, start: Start, key: options.Key, url: options.Url = LOCAL_URL
) -> None:
    """Remove a closure."""
    uploads.delete_rows(context, "/suppliers/closures")


def _view(reply: Any) -> View:
    if not reply["total"]:
        yield "No supplier matches. Add one with `restock suppliers set`, or `restock import suppliers FILE`."
        return
    rows = (
        {"Supplier": row["supplier"], "Items": f"{row['items']:,}", "Next order": row["next_order_date"]}
        | {"Order days": ",".join(day[:3] for day in row["order_days"] or ["any"])}
        | {header: "-" if row[name] is None else f"{row[name]:,.12g}" for header, name in _AMOUNTS.items()}
        | {"Planned lead": f"{row['measured']['planned_median_days']:.0f}" if row["measured"] else "-"}
        | {"Closed": ", ".join(f"{each['start']} to {each['end']}" for each in row["closures"])}
        for row in reply["items"]
    )
    yield Table(rows, ["Supplier", "Next order", "Order days", "Closed"])
    yield f"Cycles and lead times are in days: {len(reply['items']):,} of {reply['total']:,} suppliers."
