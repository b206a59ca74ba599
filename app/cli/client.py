"""The client commands."""

import typer

commands = typer.Typer()
