"""Commands that work on the database itself, whether or not the service is running."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from app.cli.serve import DataDir, settings_for
from app.errors import InvalidInput, NotFound

if TYPE_CHECKING:
    import sqlalchemy as sa

PANEL = "Administer the database"
commands = typer.Typer()
key_commands = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)
commands.add_typer(key_commands, name="keys", rich_help_panel=PANEL)


@contextmanager
def _existing_database(data_dir: Path | None) -> Iterator["sa.Engine"]:
    """Neither created nor migrated: a mistyped folder must not pass for an empty service."""
    from app.store.database import connect

    settings = settings_for(data_dir)
    if not settings.database_url and not settings.data_dir.is_dir():
        remedy = "Give the --data-dir or the RESTOCK_DATABASE_URL that `restock serve` uses."
        raise NotFound(f"There is no database in {settings.data_dir}.", remedy)
    with connect(settings) as (_, engine):
        yield engine


@contextmanager
def _transaction(data_dir: Path | None) -> Iterator["sa.Connection"]:
    from app.store.schema import migrate

    with _existing_database(data_dir) as engine, engine.begin() as db:
        migrate(db)
        yield db


@key_commands.command("create")
def create_key(
    name: Annotated[str, typer.Argument(help="Who will hold the key.")],
    role: Annotated[Literal["viewer", "operator", "admin"], typer.Option(help="What it may do.")] = "viewer",
    data_dir: DataDir = None,
) -> None:
    """Make a key and print its secret, which is never shown again."""
    from pydantic import ValidationError

    from app.services.admin import keys

    try:
        request = keys.KeyRequest(name=name, role=role)
    except ValidationError as error:
        raise InvalidInput(f"name: {error.errors()[0]['msg']}.", "Choose another.") from None
    with _transaction(data_dir) as db:
        created = keys.create(db, request)
    typer.echo(created.key)


@key_commands.command("list")
def list_keys(data_dir: DataDir = None) -> None:
    """Show every key's id, name and role."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from app.services.admin import keys
    from app.store.paging import Window

    table = Table("id", "name", "role", "created", "revoked")
    with _transaction(data_dir) as db:
        for key in keys.page(db, Window(limit=1_000_000)).items:
            revoked = f"{key.revoked_at:%Y-%m-%d}" if key.revoked_at else ""
            table.add_row(str(key.id), Text(key.name), key.role, f"{key.created_at:%Y-%m-%d}", revoked)
    Console().print(table)


@key_commands.command("revoke")
def revoke_key(id: Annotated[int, typer.Argument(help="From `restock keys list`.")], data_dir: DataDir = None) -> None:
    """Revoke a key at once."""
    from app.services.admin import keys

    with _transaction(data_dir) as db:
        revoked = keys.revoke(db, id)
    typer.echo(f"Revoked {revoked.name}.")


@commands.command(rich_help_panel=PANEL)
def backup(file: Annotated[Path, typer.Argument(dir_okay=False)], data_dir: DataDir = None) -> None:
    """Save everything to one file: data, models, orders and keys."""
    from app.store.backup import save

    try:
        # Written beside the file and then renamed, so a backup that fails leaves the previous one as it was.
        with _existing_database(data_dir) as engine, tempfile.TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder) / file.name
            draft.touch(mode=0o600)
            with draft.open("wb") as out:
                rows = save(engine, out)
                out.flush()
                os.fsync(out)
            draft.replace(file)
    except OSError as error:
        raise InvalidInput(f"Cannot write {file}: {error.strerror}.", "Mend that, or save it elsewhere.") from error
    typer.echo(f"Saved {sum(rows.values()):,} rows of {len(rows)} tables to {file}.")


@commands.command(rich_help_panel=PANEL)
def restore(file: typer.FileBinaryRead, data_dir: DataDir = None) -> None:
    """Load a backup into a new folder or an empty database."""
    from app.store import backup
    from app.store.database import connect

    with connect(settings_for(data_dir)) as (_, engine), engine.begin() as db:
        rows = backup.restore(db, file)
    typer.echo(f"Restored {sum(rows.values()):,} rows of {len(rows)} tables.")
