"""Commands that send data and settings."""

from typing import Annotated, Any, Literal

import typer

from app.cli.client import display, options, uploads
from app.cli.client.options import LOCAL_URL, PANEL, connected, given

commands = typer.Typer()


def _for_sales(help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="For sales", **more)


@commands.command("import", rich_help_panel=PANEL)
@options.reads_a_file
def import_table(
    context: typer.Context,
    table: Annotated[Literal["sales", "items", "promotions", "receipts"], typer.Argument(help="What the file holds.")],
    file: options.File,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    grain: Annotated[Literal["day", "period"] | None, _for_sales("Invoice lines and days, or period totals.")] = None,
    mode: Annotated[
        Literal["correct", "replace", "add"] | None, _for_sales("Change its rows, replace its span, or add late lines.")
    ] = None,
    since: Annotated[str | None, _for_sales("The first day that the file speaks for.", metavar="DATE")] = None,
    through: Annotated[str | None, _for_sales("The last day that the file speaks for.", metavar="DATE")] = None,
    partial: Annotated[bool, _for_sales("It speaks for its own series, not whole locations.", "--partial")] = False,
    absent: Annotated[Literal["zero", "unknown"] | None, _for_sales("What a date with no row means.")] = None,
    dated_by: Annotated[Literal["start", "end"] | None, _for_sales("Which day dates a weekly total.")] = None,
    values: Annotated[str | None, _for_sales("The field that one column per date holds.", metavar="FIELD")] = None,
    skip_impossible: Annotated[
        bool, typer.Option("--skip-impossible", help="Leave out impossible rows.", rich_help_panel="For receipts")
    ] = False,
    idempotency_key: options.IdempotencyKey = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
    **_reading: Any,
) -> None:
    """Upload a file of sales, items, promotions or goods receipts."""
    with connected(url, key) as service:
        upload_report = uploads.send(service, f"/{table}", file, given(context, "table"), idempotency_key)
    display.show(display.upload_report, upload_report, as_json)


@commands.command(rich_help_panel=PANEL)
def settings(
    context: typer.Context,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    period: Annotated[Literal["week", "month"] | None, typer.Option(help="What sales are forecast by.")] = None,
    week_start: Annotated[str | None, typer.Option(help="A weekday, such as monday.")] = None,
    timezone: Annotated[str | None, typer.Option(help="Such as Europe/Berlin.")] = None,
    lead_time_days: Annotated[int | None, typer.Option(help="For items that have none of their own.")] = None,
    carrying_rate: Annotated[float | None, typer.Option(help="A year's holding, as a share of unit cost.")] = None,
    margin: Annotated[float | None, typer.Option(help="Share of the price, where cost or price is missing.")] = None,
    write_off_days: Annotated[int | None, typer.Option(help="After which an unsold unit loses its cost.")] = None,
    service_level: Annotated[float | None, typer.Option(help="Order for this chance of no stockout.")] = None,
    holding_cost: Annotated[float | None, typer.Option(help="Of a unit left at a period's end.")] = None,
    shortage_cost: Annotated[float | None, typer.Option(help="Of a unit of lost sales.")] = None,
    money: Annotated[bool, typer.Option("--money", help="Clear the service level and the two costs.")] = False,
    as_json: options.Json = False,
) -> None:
    """Show or change the calendar, what orders minimise, and the defaults for items."""
    cleared = dict.fromkeys(("service_level", "holding_cost", "shortage_cost") if money else ())
    changes = cleared | given(context, "money")
    with connected(url, key) as service:
        reply = service.call("PATCH", "/settings", json=changes) if changes else service.call("GET", "/settings")
    display.show(display.settings, reply.json(), as_json)
