"""The commands for the forward plan and for stock health."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from app.cli.client import display, options
from app.cli.client.display import Table, View
from app.cli.client.options import LOCAL_URL, PANEL, connected, given

commands = typer.Typer()

Run = Annotated[int | None, typer.Option(help="A run's id. By default, the current orders.")]
OrderDate = Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="By default, the latest that has orders.")]
Supplier = Annotated[str | None, typer.Option(help="Only this supplier.")]
Location = Annotated[str | None, typer.Option(help="Only this location.")]
Sku = Annotated[str | None, typer.Option(help="Only this SKU.")]
Limit = Annotated[int, typer.Option(help="Rows of a list to show.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", dir_okay=False, help="Save a .csv or .xlsx file.")]

_MEASURES = ("purchases", "receipts", "stock_value", "lost_margin", "waste", "transfers")
_ACTIONS = ("cancel", "put_off", "expedite")
_NAMES = ["Supplier", "Location", "SKU", "Period", "Class", "Action", "Reference"]


@commands.command(rich_help_panel=PANEL)
def plan(
    context: typer.Context,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    run: Run = None,
    order_date: OrderDate = None,
    days: Annotated[int | None, typer.Option(help="How far ahead. By default, 182.")] = None,
    supplier: Supplier = None,
    location: Location = None,
    sku: Sku = None,
    by: Annotated[Literal["supplier", "location", "item"] | None, typer.Option(help="Totals by these.")] = None,
    limit: Limit = display.LINES,
    output: Output = None,
    as_json: options.Json = False,
) -> None:
    """What will be bought, received, held and lost. With --supplier and -o, save a forecast to send to it."""
    path, query = f"/orders/{run or 'current'}/plan", given(context, "run", "by", "limit")
    if output and by not in (None, "item"):
        raise typer.BadParameter("A file is by period, or by item with each item's supplier.", param_hint="--by")
    with connected(url, key) as service:
        while (reply := service.call("GET", path, "Planning", params=query)).status_code == 202:
            service.finish(reply.json())
        if output:
            layout = {"layout": "items"} if by else {}
            return service.download(f"{path}/download", output, params=query | layout | options.format_of(output))
        if by:
            reply = service.call("GET", f"{path}/breakdown", params=query | {"by": by, "limit": limit})
    return display.show(_shares if by else _plan, reply.json(), as_json)


@commands.command(rich_help_panel=PANEL)
def stock_health(
    context: typer.Context,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    run: Run = None,
    order_date: OrderDate = None,
    supplier: Supplier = None,
    location: Location = None,
    sku: Sku = None,
    show: Annotated[
        Literal["stock", "excess", "dead", "expiring", "all", "open_orders", "cancel", "put_off", "expedite", "trend"]
        | None,
        typer.Option(help="A list, the most money first, or the last year's trend. By default, the totals."),
    ] = None,
    limit: Limit = display.LINES,
    output: Output = None,
    as_json: options.Json = False,
) -> None:
    """Excess, dead and expiring stock, and the open orders to cancel, put off or expedite."""
    path, query = f"/orders/{run or 'current'}/health", given(context, "run", "show", "limit")
    if output and show == "trend":
        raise typer.BadParameter("A file holds a list. For the trend, use --json.", param_hint="--show")
    with connected(url, key) as service:
        if output:
            wanted = query | {"only": show or "stock"} | options.format_of(output)
            return service.download(f"{path}/download", output, params=wanted)
        part, view = ("/trend", _trend) if show == "trend" else ("", _health)
        if show not in (None, "trend"):
            part, view = ("/open-orders", _advice) if show in ("open_orders", *_ACTIONS) else ("/stock", _stock)
            query |= {"limit": limit, "only": show}
        reply = service.call("GET", path + part, "Judging the stock", params=query).json()
    return display.show(view, reply, as_json)


def _plan(reply: Any) -> View:
    totals = reply["totals"]
    shown = [name for name in _MEASURES if name in _MEASURES[:4] or totals[name]]
    rows = (
        {"Period": period} | {_label(name): _figure(reply[name][place]) for name in shown}
        for place, period in enumerate(reply["periods"])
    )
    yield Table(rows, _NAMES)
    yield f"From {reply['order_date']} through {reply['through']}, with the range that 8 outcomes in 10 should fall in:"
    for name in shown:
        yield f"  {_label(name)}{', on average' * (name == 'stock_value')}: {_ranged(totals, name)}"
    yield from _left_out(reply)


def _shares(reply: Any) -> View:
    rows = (
        _named(row)
        | {"Purchases": _ranged(row, "purchases")}
        | {_label(name): _figure(row[name]) for name in ("stock_value", "lost_margin")}
        for row in reply["items"]
    )
    yield Table(rows, _NAMES)
    yield _listed(reply)


def _health(reply: Any) -> View:
    holdings = {"All": reply} | reply["classes"]
    yield f"Stock on {reply['order_date']}, at cost. Open orders are worth {_figure(reply['on_order_value'])}."
    rows = ({"Class": name, "Lines": f"{each['lines']:,}"} | _holding(each) for name, each in holdings.items())
    yield Table(rows, _NAMES)
    for name, amount in reply["problems"].items():
        yield f"{_label(name)} stock: {_figure(amount['money'])}. Lines: {amount['count']:,}."
    for name, amount in reply["open_orders"].items():
        money = f"{_figure(amount['money'])} {'of margin' if name == 'expedite' else 'at cost'}"
        yield f"Open orders to {_label(name).lower()}: {amount['count']:,}, for {money}."
    yield from _left_out(reply)
    yield "List any of them with --show."


def _stock(reply: Any) -> View:
    figures = "on_hand", "cover_days", "excess", "dead", "expiring", "money"
    if rows := [_named(row) | {_label(name): _figure(row[name]) for name in figures} for row in reply["items"]]:
        yield Table(rows, _NAMES)
    yield _listed(reply)


def _advice(reply: Any) -> View:
    rows = [
        {"Action": _label(row["action"]), "Reference": row["reference"] or "-"}
        | _named(row)
        | {"Quantity": display.in_units(row["quantity"]), "Expected": row["expected_date"] or "never"}
        | {"Needed": row["new_date"] or "-", "Money": _figure(row["money"])}
        for row in reply["items"]
    ]
    if rows:
        yield Table(rows, _NAMES)
    yield _listed(reply)


def _trend(reply: Any) -> View:
    names = "periods", "stock_value", "cover_days", "turns", "fill_rate"
    periods = (dict(zip(names, values, strict=True)) for values in zip(*map(reply.get, names), strict=True))
    rows = [
        {"Period": each["periods"]} | _holding(each) | {"Fill rate": _figure(each["fill_rate"], ".1%")}
        for each in periods
        if each["stock_value"] is not None or each["fill_rate"] is not None
    ]
    yield Table(rows, _NAMES)


def _holding(row: Any) -> dict[str, str]:
    return {_label(name): _figure(row[name]) for name in ("stock_value", "cover_days")} | {
        "Turns": _figure(row["turns"], ".1f")
    }


def _named(row: Any) -> dict[str, str]:
    """A supplier's own row has no other name, even if it has none itself."""
    names = {"Location": row["location"], "SKU": row["sku"]}
    supplier = {"Supplier": row["supplier"] or "-"} if row["sku"] or not row["location"] else {}
    return {label: name for label, name in names.items() if name} | supplier


def _listed(reply: Any) -> str:
    return (
        f"The most money first: {len(reply['items']):,} of {reply['total']:,}." if reply["total"] else "There are none."
    )


def _left_out(reply: Any) -> View:
    if reply["without_cost"]:
        yield f"Lines with no unit cost, which all money leaves out: {reply['without_cost']:,} of {reply['lines']:,}."


def _ranged(money: Any, name: str) -> str:
    return f"{_figure(money[name])} ({_figure(money['low'][name])} to {_figure(money['high'][name])})"


def _label(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _figure(value: float | None, style: str = ",.0f") -> str:
    return "-" if value is None else format(value, style)
