"""Commands that call a running service. They check nothing themselves: their options are the API's, by name."""

import typer

from app.cli.client import data, lead_times, models, orders

commands = typer.Typer()
for group in (data, models, orders, lead_times):
    commands.add_typer(group.commands)
