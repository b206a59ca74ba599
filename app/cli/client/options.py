"""Options that several client commands share, and how a command's options become a request's."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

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

File = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="CSV, xlsx, Parquet or JSON, gzipped or not.")]
Map = Annotated[
    list[str] | None, typer.Option(help="A field's column, as sku:Artikel. Repeatable.", rich_help_panel=_READING)
]
Ignore = Annotated[list[str] | None, typer.Option(help="A column to leave out. Repeatable.", rich_help_panel=_READING)]
Mapping = Annotated[str | None, typer.Option(help="The name of a saved mapping.", rich_help_panel=_READING)]
DateOrder = Annotated[
    Literal["dmy", "mdy", "ymd"] | None, typer.Option(help="Settles 03/04/2026.", rich_help_panel=_READING)
]
Decimal = Annotated[
    Literal["point", "comma"] | None, typer.Option(help="The decimal mark. Settles 1,234.", rich_help_panel=_READING)
]
Sheet = Annotated[str | None, typer.Option(help="The sheet of a workbook.", rich_help_panel=_READING)]

_NOT_SENT = {"url", "key", "as_json", "file", "output", "wait", "idempotency_key"}


def given(context: typer.Context, *others: str) -> dict[str, Any]:
    """The options that the user gave, by the API's names, less the command's own and `others`."""
    sent = {name: value for name, value in context.params.items() if name not in {*_NOT_SENT, *others}}
    return {name: value for name, value in sent.items() if value is not False and value not in (None, (), [])}


def connected(url: str, key: str) -> AbstractContextManager["Connection"]:
    from app.cli.client.connection import connect  # httpx and rich would double the time that --help takes.

    return connect(url, key)
