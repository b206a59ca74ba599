"""The service's replies as sentences and tables. Each view takes a reply's JSON and yields what to print."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import typer

LINES = 15
"""The most lines of a run or a forecast that are shown."""

_PERIODS = 6
_SCORES = {"wape": "WAPE", "bias": "Bias", "robust": "Robust", "stable": "Stable", "coverage": "Coverage"}


@dataclass(frozen=True)
class Table:
    """`words` are the headers of the columns that hold text, and the others hold figures."""

    rows: Iterable[dict[str, Any]]
    words: Sequence[str]


View = Iterator[str | Table]


def show(view: Callable[[Any], View], reply: Any, as_json: bool = False) -> None:
    for part in [json.dumps(reply)] if as_json else view(reply):
        if isinstance(part, Table):
            _print_table(part)
        else:
            typer.echo(plain(part))


def plain(text: str) -> str:
    """Users' text must not steer the terminal, so control characters are spelled out."""
    return text if text.isprintable() else "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def upload_report(reply: Any) -> View:
    yield from _reading(reply["read"])
    if "sold" in reply:
        series = f"{reply['series']:,} series ({reply['new_series']:,} new)"
        units = f"{in_units(reply['sold'])} units sold, {in_units(reply['returns'])} returned"
        yield f"{series}, by {reply['grain']}, from {reply['since']} through {reply['through']}: {units}."
        yield f"History is complete through {reply['history_through'] or 'no period yet'}."
        if gaps := reply["gaps"]:
            yield "These periods are unknown, not zero:"
            yield Table(gaps[:LINES], list(gaps[0]))
    yield from reply["notes"]
    if changes := reply["changes"]:
        filled = [name for name in changes[0] if any(row[name] is not None for row in changes)]
        rows = ({name: "" if row[name] is None else row[name] for name in filled} for row in changes)
        yield Table(rows, ["name", "location", "sku", "date", "field"])
    if reply.get("removed"):
        yield f"Units removed from the stored sales: {in_units(reply['removed'])}."
    counts = f"{reply['added']:,} records added, {reply['changed']:,} changed and {reply['unchanged']:,} unchanged"
    yield f"Dry run, so nothing was stored. It would have {counts}." if reply["dry_run"] else f"Stored, with {counts}."


def settings(reply: Any) -> View:
    yield from (f"{name}: {'not set' if value is None else value}" for name, value in reply.items())


def job(reply: Any) -> View:
    yield str(reply["id"])


def model(reply: Any) -> View:
    status = "the champion" if reply["champion"] else "not serving"
    yield f"Model {reply['id']} is {status}: the {reply['serves']} forecaster with the {reply['policy']} policy."
    if reply["serves"] != reply["forecaster"]:
        yield f"It stands in for {reply['forecaster']}, for which the history was too short."
    yield f"It learned from {reply['series']:,} series over the {reply['periods']} periods before {reply['cutoff']}."
    yield f"At training: {reply['verdict']['reason']}"
    yield from held_out(reply)


def held_out(reply: Any) -> View:
    """What a model cost on the last periods of history, when trained without them."""
    if backtest := reply["backtest"]:
        yield f"Replayed on the last {backtest['periods']} periods, which training had not seen:"
        plain_rule = backtest["plain_rule"]
        rivals = {"Restock": backtest["model"], "The textbook rule": plain_rule}
        yield Table(({"Ordering by": name} | _costs(costs) for name, costs in rivals.items()), ["Ordering by"])
        yield f"Saving over the textbook rule: {_saving(plain_rule['saving'])}."


def models(reply: Any) -> View:
    rows = [
        {
            "Model": each["id"],
            "Serving": "champion" if each["champion"] else "",
            "Forecaster": each["serves"],
            "Policy": each["policy"],
            "Cut-off": each["cutoff"],
            "Series": f"{each['series']:,}",
            "Saving": _percent(each["backtest"] and each["backtest"]["plain_rule"]["saving"]["share"]),
        }
        for each in reply["items"]
    ]
    yield Table(rows, ["Serving", "Forecaster", "Policy", "Cut-off"]) if rows else "There is no model yet."
    if reply["total"] > len(rows):
        yield f"These are the newest {len(rows)} of {reply['total']:,}."


def backtest(reply: Any) -> View:
    yield f"Backtest {reply['id']}. {reply['summary']}"
    scores = (
        {"Scenario": each["scenario"] + " (partly seen)" * each["includes_seen"], "Forecaster": each["forecaster"]}
        | {header: _percent(each["overall"][name]["pooled"]) for name, header in _SCORES.items()}
        for each in reply["accuracy"]
    )
    yield Table(scores, ["Scenario", "Forecaster"])
    costs = [
        {"Recipe": f"{each['forecaster']} + {each['policy']}"} | _costs(each) | {"Saving": _saving(each["saving"])}
        for each in reply["costs"]["recipes"]
    ]
    yield Table(
        [*costs, {"Recipe": "textbook rule"} | _costs(reply["costs"]["plain_rule"]) | {"Saving": ""}], ["Recipe"]
    )


def forecast(reply: Any) -> View:
    def cells(line: Any, at: int) -> str:
        return f"{line['mean'][at]:,.1f} ({'/'.join(in_units(each[at]) for each in line['quantiles'].values())})"

    lines, periods = reply["lines"], reply["periods"]
    yield f"Model {reply['model']}: mean demand, with its quantiles at {'/'.join(lines[0]['quantiles'])}."
    if len(lines) == 1:
        yield " ".join([f"{lines[0]['sku']} at {lines[0]['location']}.", *lines[0]["flags"]])
        yield Table(({"Period": day, "Demand": cells(lines[0], at)} for at, day in enumerate(periods)), ["Period"])
        return
    shown = list(enumerate(periods[:_PERIODS]))
    rows = (_series(line) | {day: cells(line, at) for at, day in shown} | _flags(line) for line in lines)
    yield Table(rows, ["Location", "SKU", "Flags"])
    yield f"{len(lines):,} of {reply['total']:,} series, {len(shown)} of {len(periods)} periods. --output saves all."


def orders(reply: Any) -> View:
    if reply["reading"]:
        yield from _reading(reply["reading"])
    lines = [line for line in reply["lines"] if not line["source"]]
    ordered = sorted((line for line in lines if line["quantity"]), key=lambda line: -line["money_at_stake"])
    run = f"Run {reply['id']}" if reply["id"] else "Dry run"
    yield f"{run} for {reply['order_date']}: order {_units_on_lines(lines)}."
    if waiting := [line["next_order_date"] for line in lines if line["constraint"] in ("not_due", "supplier_closed")]:
        yield f"Lines that are not due: {len(waiting):,}, the first of them until {min(waiting)}."
    if len(ordered) > LINES:
        yield f"The {LINES} with the most money at stake:"
    rows = (
        _series(line)
        | {"On hand": in_units(line["on_hand"]), "On order": in_units(line["on_order"])}
        | {"Order": in_units(line["quantity"]), "Arrives": line["arrival_date"]}
        | _flags(line)
        for line in ordered[:LINES]
    )
    yield Table(rows, ["Location", "SKU", "Arrives", "Flags"])
    if transfers := [line for line in reply["lines"] if line["source"]]:
        saving = " `restock current download FILE --kind transfer` saves them." * bool(reply["id"])
        yield f"Transfer {_units_on_lines(transfers)}.{saving}"
    if flags := Counter(flag for line in reply["lines"] for flag in line["flags"]):
        yield f"Lines flagged: {', '.join(f'{flag} {count:,}' for flag, count in flags.most_common())}."


def _units_on_lines(lines: list[Any]) -> str:
    quantities = [line["quantity"] for line in lines if line["quantity"]]
    return f"{in_units(sum(quantities))} units on {len(quantities):,} of {len(lines):,} lines"


def _reading(read: Any) -> View:
    columns = ", ".join(name if name == header else f"{name} from {header}" for name, header in read["columns"].items())
    yield f"Read {read['rows']:,} rows of {read['format']}: {columns}."
    if read["ignored"]:
        yield f"Left out: {', '.join(read['ignored'])}."
    if read["remembered"]:
        yield f"As answered for an earlier file: {', '.join(read['remembered'])}."
    yield from (*read["notes"], *read["warnings"])


def _series(line: Any) -> dict[str, str]:
    return {"Location": line["location"], "SKU": line["sku"]}


def _flags(line: Any) -> dict[str, str]:
    return {"Flags": ", ".join(line["flags"])}


def _costs(costs: Any) -> dict[str, str]:
    money = {"Cost": "cost", "Holding": "holding_cost", "Shortage": "shortage_cost", "Write-offs": "write_off_cost"}
    money |= {"Waste": "waste_cost", "Ordering": "order_cost"}
    cells = {header: f"{costs[name]:,.0f}" for header, name in money.items()} | {"Fill": _percent(costs["fill_rate"])}
    return cells | {"Stock value": "" if costs["stock_value"] is None else f"{costs['stock_value']:,.0f}"}


def _saving(saving: Any) -> str:
    interval = "" if saving["low"] is None else f", 95% interval {saving['low']:,.0f} to {saving['high']:,.0f}"
    return f"{_percent(saving['share'])} ({saving['amount']:,.0f}{interval})"


def in_units(amount: float) -> str:
    return f"{round(amount, 6):,.15g}"


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _print_table(table: Table) -> None:
    """At its full width, since a cell that is cut short or folded can be read as another number."""
    from rich.console import Console
    from rich.table import Column
    from rich.table import Table as Grid
    from rich.text import Text

    if not (rows := list(table.rows)):
        return
    columns = (Column(header, justify="left" if header in table.words else "right") for header in rows[0])
    grid = Grid(*columns, box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text(plain(str(cell))) for cell in row.values()))
    console = Console(width=10_000)
    with console.capture() as drawn:
        console.print(grid)
    typer.echo("".join(f"\n  {line.rstrip()}" for line in drawn.get().splitlines()) + "\n")
