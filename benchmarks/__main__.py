"""Time Restock on generated sales, and print a Markdown table. Figures also go to standard error as they come."""

import argparse
import os
import platform
import subprocess
import sys
from contextlib import redirect_stdout
from importlib.metadata import version
from io import StringIO
from statistics import median

import psutil

from app.core.warm_up import warm_up
from benchmarks.figures import Bytes, Seconds, markdown, timed
from benchmarks.trial import Trial
from tests.processes import RESTOCK, Service, reachable_folder

CORES = len(os.sched_getaffinity(0))
EXTRAS = {
    "load": Trial.under_load,
    "commands": Trial.commands,
    "pages": Trial.pages,
    "late": Trial.late_suppliers,
    "backtest": Trial.backtest,
    "peer": Trial.peer,
}
LARGEST_WITH_EXTRAS = 100_000


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument(
        "--sizes",
        type=int,
        nargs="+",
        default=[599, 10_000, 100_000],
        metavar="SERIES",
        help=f"default: %(default)s. Sizes above {LARGEST_WITH_EXTRAS:,} get only the rows from upload to orders",
    )
    parser.add_argument(
        "--rows",
        nargs="*",
        choices=EXTRAS,
        default=["load", "commands", "pages", "late", "peer"],
        help="what to time beside the rows from upload to orders. Default: %(default)s",
    )
    parser.add_argument("--seed", type=int, default=0, help="of the generated sales")
    return parser.parse_args()


def measure(series, extras, seed):
    """One size's rows. The peer runs once the service has stopped, so that each has the machine to itself."""
    helps = [timed(subprocess.run, [*RESTOCK, "--help"], check=True, capture_output=True)[0] for _ in range(5)]
    yield "`restock --help`", Seconds(median(helps))
    with reachable_folder() as folder:
        service = Service("--data-dir", folder / "data", threads=CORES, preload=True)
        trial = Trial(service, folder, series, seed)
        with service:
            yield "`restock serve` until healthy, new folder", timed(service.ready)[0]
            with trial.watch_memory() as memory:
                steps = [step for name, step in EXTRAS.items() if name in extras and name != "peer"]
                for step in (Trial.upload, Trial.train_and_forecast, Trial.order, *steps):
                    yield from step(trial)
            yield "Peak memory of any process", Bytes(memory.largest)
        if "peer" in extras:
            yield from trial.peer()


def main():
    arguments, figures = parse_arguments(), {}
    warm_up()
    for series in arguments.sizes:
        extras = arguments.rows if series <= LARGEST_WITH_EXTRAS else []
        with redirect_stdout(log := StringIO()):  # where a stopped service leaves the end of its log
            try:
                for row, figure in measure(series, extras, arguments.seed):
                    print(f"{series:>9,}  {row}: {figure}", file=sys.stderr)
                    figures.setdefault(series, {})[row] = figure
            except Exception:
                print(log.getvalue(), file=sys.stderr)
                raise
    libraries = ["lightgbm", *["mlforecast"] * ("peer" in arguments.rows)]
    machine = f"{CORES} cores of {platform.machine()}, {psutil.virtual_memory().total / 2**30:.0f} GiB"
    software = ", ".join([f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in libraries)])
    print(f"{markdown(figures)}\n\nMeasured on {machine}, with {software}.")


if __name__ == "__main__":
    main()
