"""The entry point of the `restock` command."""

import os
import sys

import typer

from app.cli import admin, client, demo, serve
from app.errors import Problem

cli = typer.Typer(
    help="Restock tells a warehouse what to order.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (demo, serve, client, admin):
    cli.add_typer(group.commands)


def main() -> None:
    # Pieces of numeric work run side by side, on one thread each. That also makes their results repeat exactly.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    os.environ.update(ARROW_DEFAULT_MEMORY_POOL="system")  # Arrow's own allocator reserves a gigabyte, and keeps it.
    try:
        cli(prog_name="restock")
    except Problem as problem:
        sys.exit(f"{problem.detail}\n{problem.remedy}")


if __name__ == "__main__":
    main()
