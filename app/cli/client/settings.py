"""The command for the business settings."""

from typing import Annotated, Literal

import typer

from app.cli.client import display, options
from app.cli.client.options import LOCAL_URL, PANEL, connected, given

commands = typer.Typer()


@commands.command(rich_help_panel=PANEL)
def settings(
    context: typer.Context,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    period: Annotated[Literal["day", "week", "month"] | None, typer.Option(help="What sales are forecast by.")] = None,
    week_start: Annotated[str | None, typer.Option(help="A weekday, such as monday.")] = None,
    timezone: Annotated[str | None, typer.Option(help="Such as Europe/Berlin.")] = None,
    country: Annotated[str | None, typer.Option(help="For public holidays: DE or DE-BY, or '' for none.")] = None,
    lead_time_days: Annotated[int | None, typer.Option(help="For items that have none of their own.")] = None,
    unmet_demand: Annotated[
        Literal["lost", "backorder"] | None, typer.Option(help="Whether customers who find no stock go away, or wait.")
    ] = None,
    carrying_rate: Annotated[float | None, typer.Option(help="A year's holding, as a share of unit cost.")] = None,
    margin: Annotated[float | None, typer.Option(help="Share of the price, where cost or price is missing.")] = None,
    write_off_days: Annotated[int | None, typer.Option(help="After which an unsold unit loses its cost.")] = None,
    service_level: Annotated[float | None, typer.Option(help="Order for this chance of no stockout.")] = None,
    holding_cost: Annotated[float | None, typer.Option(help="Of a unit left at a period's end.")] = None,
    shortage_cost: Annotated[float | None, typer.Option(help="Of a lost sale, or a period of waiting.")] = None,
    money: Annotated[bool, typer.Option("--money", help="Clear the service level and the two costs.")] = False,
    as_json: options.Json = False,
) -> None:
    """Show or change the calendar, what orders minimise, and the defaults for items."""
    cleared = dict.fromkeys(("service_level", "holding_cost", "shortage_cost") if money else ())
    changes = cleared | given(context, "money") | ({"country": None} if country == "" else {})
    with connected(url, key) as service:
        reply = service.call("PATCH", "/settings", json=changes) if changes else service.call("GET", "/settings")
    display.show(display.settings, reply.json(), as_json)
