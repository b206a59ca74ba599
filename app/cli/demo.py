"""`restock demo`: the whole service on generated sales, in a folder that lasts as long as the command."""

import os
import secrets
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.client import display
from app.cli.client.options import connected
from app.cli.serve import PANEL, Host, Port

if TYPE_CHECKING:
    from app.cli.client.connection import Connection

commands = typer.Typer()


@commands.command(rich_help_panel=PANEL)
def demo(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    series: Annotated[int, typer.Option(min=1, max=100_000, help="How many series to generate.")] = 100,
) -> None:
    """Try Restock on generated sales: train, print orders, and keep serving."""
    typer.echo("Restock demo. All of its sales, items and stock are generated.")
    key = secrets.token_urlsafe(24)
    with tempfile.TemporaryDirectory(prefix="restock-demo-") as folder:
        Path(folder).chmod(0o711)  # Root's Postgres runs as another user.
        _isolate(Path(folder), key)
        from app.cli.service import running
        from app.settings import get_settings

        with running(get_settings(), host, port) as service:
            with connected(service.url, key) as connection:
                _first_week(connection, series)
            typer.echo(
                f"\nThe demo is serving. Ctrl-C stops it, and deletes its data.\n"
                f"  Planner's pages  {service.url}/app (sign in with the key)\n"
                f"  API reference    {service.url}/docs\n"
                f"  Other commands   export RESTOCK_URL={service.url} RESTOCK_KEY={key}\n"
                f"  Admin key        {key}"
            )
            service.wait()


def _isolate(folder: Path, key: str) -> None:
    """Keep this process and its worker from a real database or cluster, and a real ERP's key from the demo."""
    for name in [name for name in os.environ if name.upper() in ("RESTOCK_DATABASE_URL", "RESTOCK_DASK_SCHEDULER")]:
        del os.environ[name]
    os.environ.update(RESTOCK_DATA_DIR=str(folder), RESTOCK_ADMIN_KEY=key, RESTOCK_LOG_LEVEL="warning")


def _first_week(service: "Connection", series: int) -> None:
    """The calls of an admin and an ERP, for the week that starts on the coming Monday, or today if that is one."""
    from app.core.generated import generate

    today = datetime.now(UTC).date()
    monday = today + timedelta(days=-today.weekday() % 7)
    chain = generate(series, today=monday)
    typer.echo(f"Loading {chain.panel.periods} weeks of {series:,} series, and training.")
    for path, table in {"/items": chain.items, "/sales": chain.sales(), "/promotions": chain.promotions()}.items():
        if len(table):
            service.call("POST", path, content=table.write_csv())
    model = service.finish(service.call("POST", "/train").json())["model"]
    request = {"order_date": monday.isoformat(), "items": chain.stock().to_dicts()}
    run = service.call("POST", "/orders", "Ordering", json=request).json()
    typer.echo()
    display.show(display.orders, run)
    typer.echo()
    display.show(display.held_out, service.call("GET", f"/models/{model}").json())
    service.call("POST", "/backtests", json={"windows": 2})  # so that the pages soon have a report to show
