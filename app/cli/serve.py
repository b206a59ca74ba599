"""The commands that run the service."""

import os
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from app.settings import Settings

commands = typer.Typer()

PANEL = "Run the service"
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")]
DataDir = Annotated[
    Path | None, typer.Option(help="The embedded database's folder. Not used when RESTOCK_DATABASE_URL is set.")
]


def settings_for(data_dir: Path | None) -> "Settings":
    from app.settings import get_settings

    return get_settings().model_copy(update={"data_dir": data_dir} if data_dir else {})


@commands.command(rich_help_panel=PANEL)
def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    data_dir: DataDir = None,
    worker: Annotated[bool, typer.Option(help="Also run a worker for training and backtests.")] = True,
) -> None:
    """Run the API, the pages and a worker."""
    from app.cli.service import running

    with running(settings_for(data_dir), host, port, worker=worker) as service:
        if service.generated_key:
            typer.echo(f"Admin key, shown only this once: {service.generated_key}")
        typer.echo(f"Restock is at {service.url}, and its API reference at {service.url}/docs")
        service.wait()


@commands.command("worker", rich_help_panel=PANEL)
def work(
    data_dir: DataDir = None,
    check: Annotated[bool, typer.Option("--check", help="Only report whether any worker is alive.")] = False,
    supervised: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Run a worker alone, beside `serve --no-worker`."""
    settings = settings_for(data_dir)
    if check:
        raise typer.Exit(0 if _count_workers(settings) else 1)
    import asyncio

    from app.cli.service import open_database
    from app.worker.loop import Worker

    if supervised:
        threading.Thread(target=_stop_when_input_closes, daemon=True).start()
    with open_database(settings) as (url, engine):
        asyncio.run(Worker(url, engine).run())


def _count_workers(settings: "Settings") -> int:
    from app.store import database, queue

    with database.connect(settings) as (_, engine), engine.connect() as db:
        alive = len(db.scalars(queue.live_workers(settings.worker_timeout_seconds)).all())
    typer.echo(f"Workers alive: {alive}")
    return alive


def _stop_when_input_closes() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
