"""Commands that call a running service. They check nothing themselves: their options are the API's, by name."""

import typer

from app.cli.client import data, models, orders

commands = typer.Typer()
for group in (data, models, orders):
    commands.add_typer(group.commands)
