"""Commands that call a running service. They check nothing themselves: their options are the API's, by name."""

import typer

from app.cli.client import buying, data, lead_times, models, odoo, orders, settings, uploads

commands = typer.Typer()
for group in (settings, data, uploads, models, orders, buying, lead_times, odoo):
    commands.add_typer(group.commands)
