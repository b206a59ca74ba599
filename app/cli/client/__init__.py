"""Commands that call a running service. They check nothing themselves: their options are the API's, by name."""

import typer

from app.cli.client import buying, data, events, lead_times, models, odoo, orders, plans, settings, suppliers, uploads

commands = typer.Typer()
for group in (settings, data, uploads, models, orders, buying, plans, suppliers, events, lead_times, odoo):
    commands.add_typer(group.commands)
