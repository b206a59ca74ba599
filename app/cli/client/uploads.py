"""Sending a file and answering the questions about it, the list of uploads, and the remembered answers."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.client import display, options
from app.cli.client.display import Table, View
from app.cli.client.options import LOCAL_URL, PANEL, connected, given

if TYPE_CHECKING:
    from app.cli.client.connection import Connection

commands = typer.Typer()

_TYPED_IN = ("NUMBER", "HEADER")


def send(service: "Connection", path: str, file: Path, params: dict[str, Any], idempotency_key: str | None) -> Any:
    """The reply to a file. On a terminal, its questions are asked, and it is sent again with the answers."""
    import httpx

    params = {name: list(value) if isinstance(value, tuple | list) else [value] for name, value in params.items()}
    params["file_name"] = [file.name.encode(errors="replace").decode()]
    while True:
        try:
            return service.upload(path, file, params, idempotency_key).json()
        except httpx.HTTPStatusError as error:
            is_problem = "problem+json" in error.response.headers.get("Content-Type", "")
            questions = is_problem and error.response.json().get("questions")
            if not (questions and sys.stdin.isatty() and file.is_file() and all(each["choices"] for each in questions)):
                raise
        for question in questions:
            name, _, value = _prompt(question).partition("=")
            params.setdefault(name, []).append(value)


def send_row(context: typer.Context, path: str, row: dict[str, Any], **params: str) -> None:
    """For a command whose arguments are a table's one row, beside `--dry-run`."""
    query = params | {"dry_run": str(row.pop("dry_run", False)).lower()}
    with connected(context.params["url"], context.params["key"]) as service:
        reply = service.call("POST", path, params=query, json={"rows": [row]}).json()
    display.show(display.upload_report, reply, context.params["as_json"])


def delete_rows(context: typer.Context, path: str) -> None:
    """For a command whose arguments choose the rows. It fails if none is found, as for a mistyped name."""
    with connected(context.params["url"], context.params["key"]) as service:
        deleted = service.call("DELETE", path, params=given(context)).json()["deleted"]
    if not deleted:
        typer.echo("Nothing matches, so nothing was deleted.", err=True)
        raise typer.Exit(1)
    typer.echo(f"Rows deleted: {deleted:,}. `restock uploads` lists the deletion, and can undo it.")


def _prompt(question: Any) -> str:
    choices = {str(number): choice for number, choice in enumerate(question["choices"], 1)}
    for line in (question["question"], *(f"  {number}. {each['meaning']}" for number, each in choices.items())):
        typer.echo(display.plain(line), err=True)
    while (number := typer.prompt("Choose", err=True)) not in choices:
        typer.echo(f"Type a number from 1 to {len(choices)}.", err=True)
    answer = str(choices[number]["answer"])
    for blank in (blank for blank in _TYPED_IN if answer.endswith(blank)):
        answer = answer.removesuffix(blank) + typer.prompt(blank.capitalize(), err=True)
    return answer


@commands.command(rich_help_panel=PANEL)
def uploads(
    key: options.Key,
    id: Annotated[int | None, typer.Argument(help="Show this one, with what it changed.")] = None,
    url: options.Url = LOCAL_URL,
    undo: Annotated[bool, typer.Option("--undo", help="Put the data as it was before it.")] = False,
    as_json: options.Json = False,
) -> None:
    """List the uploads and deletions, or show or undo one."""
    if undo and id is None:
        raise typer.BadParameter("Give the id of the upload.", param_hint="--undo")
    with connected(url, key) as service:
        reply = service.call(
            *(("POST", f"/uploads/{id}/undo") if undo else ("GET", "/uploads" + f"/{id}" * (id is not None)))
        )
    display.show(_uploads if id is None else _upload, reply.json(), as_json)


def _uploads(reply: Any) -> View:
    rows = [
        {
            "Id": entry["id"],
            "Kind": entry["kind"],
            "Name": entry["name"] or "",
            "By": entry["sent_by"],
            "When": entry["created_at"][:16].replace("T", " "),
            "What changed": _counts(entry["report"]),
            "Undo": "undone" if entry["undone_at"] else "possible" if entry["can_undo"] else "",
        }
        for entry in reply["items"]
    ]
    yield Table(rows, list(rows[0])[1:]) if rows else "There is no upload yet."


def _counts(report: Any) -> str:
    return ", ".join(f"{report[name]:,} {name}" for name in ("added", "changed", "deleted") if name in report)


def _upload(entry: Any) -> View:
    yield f"Upload {entry['id']}, of {entry['kind']}, by {entry['sent_by']} at {entry['created_at']}."
    if entry["undone_at"]:
        yield f"Undone by {entry['undone_by']}. It had {_counts(entry['report'])}."
    elif entry["action"] == "delete":
        yield f"Of {entry['name']}: {_counts(entry['report'])}."
    else:
        yield from display.upload_report(entry["report"])


@commands.command(rich_help_panel=PANEL)
def answers(
    key: options.Key,
    id: Annotated[int | None, typer.Argument(help="The answers to show, change or forget.")] = None,
    url: options.Url = LOCAL_URL,
    change: Annotated[
        list[str] | None, typer.Option("--set", help="Another answer, as date_order=mdy. Repeatable.")
    ] = None,
    forget: Annotated[bool, typer.Option("--forget", help="Be asked again about such files.")] = False,
    as_json: options.Json = False,
) -> None:
    """List the answers that are remembered for files, or change or forget some."""
    if id is None and (change or forget):
        raise typer.BadParameter("Give the id of the answers.", param_hint="--set or --forget")
    with connected(url, key) as service:
        method, path = "DELETE" if forget else "PATCH" if change else "GET", "/answers" + f"/{id}" * (id is not None)
        reply = service.call(method, path, json={"answers": change} if method == "PATCH" else None).json()
    display.show(_answers, reply, as_json)
    if forget and not as_json:
        typer.echo("These are now forgotten.")


def _answers(reply: Any) -> View:
    for each in reply.get("items", [reply]):
        yield f"{each['id']}. For {each['kind']} headed {', '.join(each['headers'])}:"
        yield from (f"  {answer}" for answer in each["answers"])
    if reply.get("total") == 0:
        yield "No answers are remembered yet."
