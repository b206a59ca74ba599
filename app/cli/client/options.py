"""Options that several client commands share, and how a command's options become a request's."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from app.cli.client.connection import Connection

PANEL = "Call a running service"
LOCAL_URL = "http://127.0.0.1:8000"
_SERVICE, _READING = "The service", "Reading the file"

Url = Annotated[str, typer.Option(envvar="RESTOCK_URL", help="Where Restock is.", rich_help_panel=_SERVICE)]
Key = Annotated[
    str,
    typer.Option(
        envvar=["RESTOCK_KEY", "RESTOCK_ADMIN_KEY"],
        help="An API key. Prefer the variable: other users can see arguments.",
        rich_help_panel=_SERVICE,
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the service's reply as JSON.")]
Model = Annotated[int | None, typer.Option(help="A model's id. By default, the champion.")]
Seed = Annotated[int | None, typer.Option(help="The same seed and data give the same result.")]
Wait = Annotated[bool, typer.Option(help="Follow the job to its end, or only print its id.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Answer, and store nothing.")]
IdempotencyKey = Annotated[str | None, typer.Option(help="A repeat with this key gets the first reply.")]

File = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="CSV, Excel, Parquet or JSON, gzipped or not.")]
_READING_OPTIONS = {
    "mapping": ("NAME", "A saved mapping."),
    "map": ("FIELD:HEADER", "A field's column, as sku:Artikel. Repeatable."),
    "ignore": ("HEADER", "A column to leave out. Repeatable."),
    "across": ("sku|location", "The table has a column for each of these."),
    "each_row": ("unit", "The table has no quantity, as each row is one unit."),
    "blank": ("FIELD:MEANING", "A blank cell is: above, skip, zero or unknown. Repeatable."),
    "word": ("WORD:MEANING", "A word among numbers is: a number, blank or skip. Repeatable."),
    "status": ("STATUS:MEANING", "What rows of a status are, as Refunded:skip. Repeatable."),
    "unit": ("UNIT:NUMBER", "The units in a unit of measure, as Dozen:12. Repeatable."),
    "negatives": ("MEANING", "Negative quantities are: returns, sales or issues."),
    "repeat": ("FIELD:add|once", "How a figure on several rows of a series counts. Repeatable."),
    "rounded": ("keep|skip", "What to do with codes such as 4.00638E+12."),
    "subtotals": ("MEANING", "Rows that add up those below them: skip, location or keep."),
    "date_order": ("dmy|mdy|ymd", "Settles 03/04/2026."),
    "year": ("YEAR", "The first year of columns headed as Jan, Feb."),
    "decimal": ("point|comma", "The decimal mark. Settles 1,234."),
    "separator": ("NAME", "What parts the cells: comma, semicolon, tab or bar."),
    "encoding": ("NAME", "Of a text file, such as cp1250."),
    "sheet": ("NAME", "The sheet of a workbook."),
}


def reads_a_file(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options for reading a file. They arrive as its `**_reading`, and `given` has them."""
    own = [each for each in inspect.signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
    for name, (metavar, help) in _READING_OPTIONS.items():
        kind: Any = list[str] | None if help.endswith("Repeatable.") else str | None
        option = Annotated[
            kind, typer.Option(f"--{name.replace('_', '-')}", help=help, metavar=metavar, rich_help_panel=_READING)
        ]
        own.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=option))
    command.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
    return command


_NOT_SENT = {"url", "key", "as_json", "file", "output", "wait", "idempotency_key"}


def given(context: typer.Context, *others: str) -> dict[str, Any]:
    """The options that the user gave, by the API's names, less the command's own and `others`."""
    sent = {name: value for name, value in context.params.items() if name not in {*_NOT_SENT, *others}}
    return {name: value for name, value in sent.items() if value is not False and value not in (None, (), [])}


def format_of(output: Path) -> dict[str, str]:
    """The parameter that asks for a download of that file's type."""
    return {"format": "xlsx" if output.suffix.lower() == ".xlsx" else "csv"}


def connected(url: str, key: str) -> AbstractContextManager["Connection"]:
    from app.cli.client.connection import connect  # httpx and rich would double the time that --help takes.

    return connect(url, key)
