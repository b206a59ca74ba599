"""Commands that ask for forecasts and orders."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from app.cli.client import display, options, uploads
from app.cli.client.options import LOCAL_URL, PANEL, connected, given

commands = typer.Typer()

_DOWNLOAD = ("layout", "company", "warehouse", "uom", "supplier")


def _for_output(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Saving the run")


@commands.command(rich_help_panel=PANEL)
def forecast(
    context: typer.Context,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    location: Annotated[str | None, typer.Option(help="Only this location.")] = None,
    sku: Annotated[str | None, typer.Option(help="Only this SKU.")] = None,
    horizon: Annotated[int | None, typer.Option(help="Periods to forecast. By default, the model's horizon.")] = None,
    quantiles: Annotated[
        list[float] | None, typer.Option("--quantile", help="A level between 0 and 1. Repeatable.")
    ] = None,
    model: options.Model = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Save every series as CSV.")] = None,
    as_json: options.Json = False,
) -> None:
    """Forecast demand in the periods after the history."""
    with connected(url, key) as service:
        if output:
            return service.download("/forecast", output, params=given(context), headers={"Accept": "text/csv"})
        window = {} if as_json else {"limit": display.LINES}
        reply = service.call("GET", "/forecast", "Forecasting", params=given(context) | window)
    return display.show(display.forecast, reply.json(), as_json)


@commands.command(rich_help_panel=PANEL)
@options.reads_a_file
def orders(
    context: typer.Context,
    file: options.File,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    order_date: Annotated[str | None, typer.Option(metavar="DATE", help="By default, today.")] = None,
    model: options.Model = None,
    budget: Annotated[float | None, typer.Option(help="The most that the run may cost.")] = None,
    supplier_minimum: Annotated[
        list[str] | None, typer.Option(help="A least order value, as Acme:500. Repeatable.")
    ] = None,
    output: Annotated[Path | None, _for_output("A .csv or .xlsx file to save it in.", "--output", "-o")] = None,
    layout: Annotated[Literal["plain", "erpnext", "odoo"], _for_output("Our columns, or an ERP's import.")] = "plain",
    company: Annotated[str | None, _for_output("The company, if the ERP has several.")] = None,
    warehouse: Annotated[str | None, _for_output("The warehouse of lines with no location.")] = None,
    uom: Annotated[str | None, _for_output("The unit of items that have none.")] = None,
    supplier: Annotated[str | None, _for_output("Odoo: the vendor of lines that have none.")] = None,
    idempotency_key: options.IdempotencyKey = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
    **_reading: Any,
) -> None:
    """Say what to order, from a file of this morning's stock and open orders."""
    with connected(url, key) as service:
        if output and dry_run:
            raise typer.BadParameter("A dry run is not stored, so it has no file. Use --json.", param_hint="--output")
        run = uploads.send(service, "/orders", file, given(context, *_DOWNLOAD), idempotency_key)
        if output:
            wanted = {name: value for name, value in given(context).items() if name in _DOWNLOAD}
            wanted |= options.format_of(output)
            service.download(f"/orders/{run['id']}/download", output, params=wanted)
    display.show(display.orders, run, as_json)
