"""Commands that train, compare and choose models."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli.client import display, options
from app.cli.client.options import LOCAL_URL, PANEL, connected, given

commands = typer.Typer()

_FORECASTERS = "auto, moving_average, croston_sba, lightgbm, neural or ensemble."
_POLICIES = "auto, base_stock, newsvendor or neural."


@commands.command(rich_help_panel=PANEL)
def train(
    context: typer.Context,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    forecaster: Annotated[str, typer.Option(help=_FORECASTERS)] = "auto",
    policy: Annotated[str, typer.Option(help=_POLICIES)] = "auto",
    horizon: Annotated[
        int | None, typer.Option(help="Periods to learn. Default: 28 days, 13 weeks, 12 months.")
    ] = None,
    seed: options.Seed = None,
    promote: Annotated[Literal["if_better", "always", "never"], typer.Option(help="When it serves.")] = "if_better",
    wait: options.Wait = True,
    as_json: options.Json = False,
) -> None:
    """Train a model on the stored history."""
    with connected(url, key) as service:
        job = service.call("POST", "/train", json=given(context)).json()
        if not wait:
            return display.show(display.job, job, as_json)
        model = service.call("GET", f"/models/{service.finish(job)['model']}").json()
    return display.show(display.model, model, as_json)


@commands.command(rich_help_panel=PANEL)
def backtest(
    context: typer.Context,
    key: options.Key,
    url: options.Url = LOCAL_URL,
    forecasters: Annotated[list[str] | None, typer.Option("--forecaster", help=f"{_FORECASTERS} Repeatable.")] = None,
    policies: Annotated[list[str] | None, typer.Option("--policy", help=f"{_POLICIES} Repeatable.")] = None,
    scenarios: Annotated[
        list[str] | None, typer.Option("--scenario", help="smoke, semi_strict, strict or rolling. Repeatable.")
    ] = None,
    windows: Annotated[int | None, typer.Option(help="How many rolling origins.")] = None,
    periods: Annotated[int | None, typer.Option(help="In each window. Default: 28 days, 8 weeks, 3 months.")] = None,
    seed: options.Seed = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Also save the report as HTML.")] = None,
    wait: options.Wait = True,
    as_json: options.Json = False,
) -> None:
    """Compare recipes on the stored history, by accuracy and by cost."""
    if output and not wait:
        raise typer.BadParameter("There is no report to save before the job ends.", param_hint="--no-wait")
    with connected(url, key) as service:
        job = service.call("POST", "/backtests", json=given(context)).json()
        if not wait:
            return display.show(display.job, job, as_json)
        number = service.finish(job)["backtest"]
        report = service.call("GET", f"/backtests/{number}").json()
        if output:
            service.download(f"/app/backtests/{number}/report.html", output)
    return display.show(display.backtest, report, as_json)


@commands.command(rich_help_panel=PANEL)
def models(
    key: options.Key,
    id: Annotated[int | None, typer.Argument(help="Show this model alone.")] = None,
    url: options.Url = LOCAL_URL,
    promote: Annotated[bool, typer.Option("--promote", help="Make that model the champion.")] = False,
    rollback: Annotated[bool, typer.Option("--rollback", help="Bring back the champion before this one.")] = False,
    as_json: options.Json = False,
) -> None:
    """List the models, show one, promote one, or roll back."""
    if (promote and id is None) or (rollback and id is not None):
        raise typer.BadParameter("--promote needs a model's id, and --rollback takes none.")
    with connected(url, key) as service:
        if rollback or promote:
            reply = service.call("POST", "/models/rollback" if rollback else f"/models/{id}/promote")
        else:
            reply = service.call("GET", "/models" if id is None else f"/models/{id}")
    display.show(display.model if rollback or id is not None else display.models, reply.json(), as_json)
