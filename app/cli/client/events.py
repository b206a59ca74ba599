"""Commands for events."""

from typing import Annotated, Any

import typer

from app.cli.client import display, options, uploads
from app.cli.client.display import Table, View
from app.cli.client.options import LOCAL_URL, PANEL, connected, given

commands = typer.Typer()
events = typer.Typer(help="See, add and delete your own events.", no_args_is_help=True)
commands.add_typer(events, name="events", rich_help_panel=PANEL)

Name = Annotated[str, typer.Argument(help="The same each time that it happens.")]
Location = Annotated[str | None, typer.Option(help="Only at this location.")]
Category = Annotated[str | None, typer.Option(help="A category of the items, such as department.")]
CategoryValue = Annotated[str | None, typer.Option(help="Only for the items that have this in the category.")]


@events.command("list")
def list_events(
    context: typer.Context,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    name: Annotated[str | None, typer.Option(help="Only this event.")] = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="Only those that end on this day or later.")] = None,
    limit: Annotated[int | None, typer.Option(help="Rows to show. By default, 100.")] = None,
    as_json: options.Json = False,
) -> None:
    """The stored events, by name and date."""
    with connected(url, key) as service:
        reply = service.call("GET", "/events", params=given(context)).json()
    display.show(_view, reply, as_json)


@events.command()
def add(
    context: typer.Context,
    name: Name,
    date: Annotated[str, typer.Argument(help="Its first day, as 2026-11-27.")],
    key: options.Key,
    url: options.Url = LOCAL_URL,
    end: Annotated[str | None, typer.Option(metavar="DATE", help="Its last day, if it has several.")] = None,
    location: Location = None,
    category: Category = None,
    category_value: CategoryValue = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
) -> None:
    """Add a date of an event, past or coming. `restock import events` takes a file of them."""
    if category and not category_value:
        raise typer.BadParameter("Give --category-value too.", param_hint="--category")
    uploads.send_row(context, "/events", given(context))


@events.command()
def delete(
    context: typer.Context,
    name: Name,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    date: Annotated[str | None, typer.Option("--date", metavar="DATE", help="Only what starts on this day.")] = None,
    location: Location = None,
    category: Category = None,
    category_value: CategoryValue = None,
) -> None:
    """Delete an event, or some of its dates."""
    uploads.delete_rows(context, "/events")


def _view(reply: Any) -> View:
    if not reply["total"]:
        yield "No event matches. Add one with `restock events add`, or `restock import events FILE`."
        return
    rows = [
        {"Name": row["name"], "Date": row["date"], "End": row["end"], "Location": row["location"] or "all"}
        | {"Items": f"{row['category']}: {row['category_value']}" if row["category"] else "all"}
        for row in reply["items"]
    ]
    yield Table(rows, list(rows[0]))
    yield f"{len(rows):,} of {reply['total']:,} rows."
