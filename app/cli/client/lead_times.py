"""The command that compares quoted lead times with measured ones."""

from typing import Annotated, Any, Literal

import typer

from app.cli.client import display, options
from app.cli.client.options import LOCAL_URL, PANEL, connected, given

commands = typer.Typer()

_DAYS = {
    "Quoted": "quoted_days",
    "Median": "median_days",
    "90%": "p90_days",
    "Planned median": "planned_median_days",
    "Planned 90%": "planned_p90_days",
}


@commands.command(rich_help_panel=PANEL)
def lead_times(
    context: typer.Context,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    by: Annotated[Literal["supplier", "item"] | None, typer.Option(help="What a row is.")] = None,
    supplier: Annotated[str | None, typer.Option(help="Only this supplier.")] = None,
    location: Annotated[str | None, typer.Option(help="Only this location.")] = None,
    sku: Annotated[str | None, typer.Option(help="Only this SKU.")] = None,
    limit: Annotated[int | None, typer.Option(help="Rows to show. By default, 100.")] = None,
    as_json: options.Json = False,
) -> None:
    """Compare quoted lead times with what goods receipts show."""
    with connected(url, key) as service:
        reply = service.call("GET", "/lead-times", params=given(context)).json()
    display.show(_view, reply, as_json)


def _view(reply: Any) -> display.View:
    if not reply["total"]:
        yield "No goods receipts match. Send them with `restock import receipts FILE`."
        return
    rows = (
        {"Supplier": row["supplier"] or "-"}
        | ({"Location": row["location"], "SKU": row["sku"]} if row["sku"] else {})
        | {header: "-" if row[name] is None else f"{row[name]:g}" for header, name in _DAYS.items()}
        | {"Late": "-" if row["late_share"] is None else f"{row['late_share']:.0%}", "Orders": f"{row['orders']:,}"}
        for row in reply["items"]
    )
    yield display.Table(rows, ["Supplier", "Location", "SKU"])
    yield f"Lead times in days, the most delayed first: {len(reply['items']):,} of {reply['total']:,} rows."
