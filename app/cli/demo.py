"""`restock demo`: the whole service on generated sales, in a folder that lasts as long as the command."""

import os
import secrets
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from app.cli.client import display
from app.cli.client.options import connected
from app.cli.serve import PANEL, Host, Port

if TYPE_CHECKING:
    from app.cli.client.connection import Connection
    from app.core.generated.businesses import Kind

commands = typer.Typer()

_EARLIER_ORDERS = 5  # periods, so that stock has a past
_BUSINESSES = (
    "A retailer has suppliers with order days, minimums and a closure. "
    "A grocer orders by the day, and its goods expire. A chain has a distribution centre."
)


@commands.command(rich_help_panel=PANEL)
def demo(
    business: Annotated[Literal["retailer", "grocer", "chain"], typer.Argument(help=_BUSINESSES)] = "retailer",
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
                _first_orders(connection, business, series)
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


def _first_orders(service: "Connection", kind: "Kind", series: int) -> None:
    """The calls of an admin and an ERP. A grocer orders today, and the others on the first Monday from today."""
    from app.core.generated.businesses import BUSINESSES

    today = datetime.now(UTC).date()
    business = BUSINESSES[kind](series, today if kind == "grocer" else today + timedelta(days=-today.weekday() % 7))
    panel = business.chain.panel
    typer.echo(f"Loading {panel.periods} {panel.calendar.period}s of {series:,} series, and training.")
    service.call("PATCH", "/settings", json=business.settings)
    for path, table in business.uploads().items():
        service.call("POST", path, content=table.write_csv())
    model = service.finish(service.call("POST", "/train").json())["model"]
    for ago in reversed(range(_EARLIER_ORDERS + 1)):
        run = service.call("POST", "/orders", "Ordering", json=business.order(ago)).json()
    typer.echo()
    display.show(display.orders, run)
    typer.echo()
    display.show(display.held_out, service.call("GET", f"/models/{model}").json())
    service.call("POST", "/backtests", json={"windows": 2})  # so that the pages soon have a report to show
