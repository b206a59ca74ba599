"""The command that runs the week against Odoo."""

import json
import os
from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import typer

from app.cli.client import display, options
from app.cli.client.options import LOCAL_URL, PANEL, connected

commands, odoo = typer.Typer(), typer.Typer(no_args_is_help=True)
commands.add_typer(odoo, name="odoo", help="Work with Odoo 19 or later.", rich_help_panel=PANEL)

_VERBS = {"created": "create", "updated": "update", "removed": "remove"}
_HEADERS = {"reference": "Order", "action": "Was", "order_date": "Date", "supplier": "Vendor", "location": "Warehouse"}


def _date(help: str) -> Any:
    return typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help=help)


def _variable(*names: str) -> str:
    if value := next(filter(None, map(os.environ.get, names)), None):
        return value
    raise typer.BadParameter("This environment variable is not set.", param_hint=names[0])


@odoo.command()
def sync(
    url: options.Url = LOCAL_URL,
    company: Annotated[list[str] | None, typer.Option(help="Only this company, by name. Repeatable.")] = None,
    order_date: Annotated[datetime | None, _date("By default, today.")] = None,
    since: Annotated[datetime | None, _date("Leave out Odoo's sales before this day.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Pull everything again, as after restoring Odoo.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Load Restock, and only show the drafts.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
) -> None:
    """Load Restock from Odoo, ask what to order, and write draft purchase orders and transfers. Safe to repeat.

    Reads ODOO_URL, ODOO_DATABASE, ODOO_KEY and RESTOCK_KEY from the environment.
    """
    from app.cli.client import connection
    from app.connectors import week
    from app.connectors.erp import SyncRefused, TryLater
    from app.connectors.odoo.clock import Clock
    from app.connectors.odoo.connector import connect

    key, database = _variable("RESTOCK_KEY", "RESTOCK_ADMIN_KEY"), os.environ.get("ODOO_DATABASE")
    with (
        connection.client(_variable("ODOO_URL"), _variable("ODOO_KEY"), "ODOO_URL", "ODOO_KEY") as http,
        connected(url, key) as restock,
    ):
        http.headers.update({b"X-Odoo-Database": database.encode()} if database else {})
        zone = ZoneInfo(restock.call("GET", "/settings").json()["timezone"])
        today = datetime.now(zone).date()
        clock = Clock(order_date.date() if order_date else today, zone)
        if clock.order_date > today:
            raise typer.BadParameter(
                f"The sales before it are not known yet: today is {today}.", param_hint="--order-date"
            )
        try:
            with (
                connection.progress() as bars,
                connect(http, bars, clock, company or [], since.date() if since else None, full) as erp,
            ):
                report = week.sync(erp, restock, clock.order_date, dry_run)
        except (SyncRefused, TryLater) as problem:
            code = connection.TRY_LATER if isinstance(problem, TryLater) else connection.REFUSED
            raise connection.failure(f"{problem.detail}\n{problem.remedy}", code) from None
    for note in report.notes:
        typer.echo(display.plain(note), err=True)
    display.show(_summary, json.loads(json.dumps(asdict(report), default=str)), as_json)


def _summary(report: Any) -> display.View:
    orders, dry_run = report["orders"], report["dry_run"]
    yield "New or changed: {sales:,} daily sales, {items:,} items and {receipts:,} receipts.".format(**report["loaded"])
    if report["trained"]:
        yield f"There was no champion, so model {report['trained']} was trained."
    rows = []
    for order in orders:
        if dry_run and (verb := _VERBS.get(order["action"])):
            name = order["reference"] or "an order"
            yield f"Would {verb} {name} for {order['supplier']} at {order['location']}, dated {order['order_date']}:"
            yield display.Table(map(_line, order["lines"]), ["SKU", "Unit", "Due"])
        else:
            rows.append({header: order[name] for name, header in _HEADERS.items()} | {"Lines": len(order["lines"])})
    yield display.Table(rows, list(_HEADERS.values()))
    if dry_run and report["transfers"]:
        yield "The transfers, as they would be afterwards:"
    yield display.Table(map(_transfer, report["transfers"]), ["Transfer", "Was", "Date", "From", "To"])
    orders = orders + report["transfers"]
    if any(order["action"] == "left" for order in orders):
        yield "An order that was left has been confirmed, sent, edited or cancelled in Odoo, so change it there."
    if report["order_date"] not in {order["order_date"] for order in orders if order["action"] != "removed"}:
        yield f"There is nothing to draft for {report['order_date']}."
    if dry_run:
        yield "Dry run, so Odoo was not changed and no run was stored."
    elif report["run"]:
        yield f"Run {report['run']} has the reason for each line, at /app/orders."


def _transfer(transfer: Any) -> dict[str, Any]:
    row = {"Transfer": transfer["reference"] or "", "Was": transfer["action"], "Date": transfer["order_date"]}
    row |= {"From": transfer["source"], "To": transfer["location"], "Lines": len(transfer["lines"])}
    return row | {"Units": display.in_units(sum(transfer["lines"].values()))}


def _line(line: Any) -> dict[str, str]:
    row = {"SKU": line["sku"], "Quantity": f"{line['quantity']:,.10g}", "Unit": line["unit"]}
    return row | {"Price": f"{line['price']:,.10g} {line['currency']}", "Due": line["due_date"]}
