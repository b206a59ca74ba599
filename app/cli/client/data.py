"""The command that sends data."""

from typing import Annotated, Any, Literal

import typer

from app.cli.client import display, options, uploads
from app.cli.client.options import LOCAL_URL, PANEL, connected, given

commands = typer.Typer()

Kind = Literal["sales", "items", "promotions", "receipts", "suppliers", "closures", "events"]


def _for_sales(help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="For sales", **more)


@commands.command("import", rich_help_panel=PANEL)
@options.reads_a_file
def import_table(
    context: typer.Context,
    table: Annotated[Kind, typer.Argument(help="What the file holds.")],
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
    """Upload a file of sales, items, promotions, goods receipts, suppliers, their closures, or events."""
    with connected(url, key) as service:
        path = "/suppliers/closures" if table == "closures" else f"/{table}"
        upload_report = uploads.send(service, path, file, given(context, "table"), idempotency_key)
    display.show(display.upload_report, upload_report, as_json)
