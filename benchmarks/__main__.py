"""Time Restock on generated sales, and print a Markdown table. Figures also go to standard error as they come."""

import argparse
import json
import platform
import sys
from importlib.metadata import version

import psutil

from app.core.generated.businesses import BUSINESSES
from app.core.warm_up import warm_up
from benchmarks.figures import markdown
from benchmarks.service import CORES
from benchmarks.speed import days, features, networks, plans, weeks
from benchmarks.speed.options import Options

SUITES = {  # with the default sizes
    "weeks": (weeks, [599, 10_000, 100_000]),
    "days": (days, [100_000]),
    "plans": (plans, [10_000, 100_000]),
    "networks": (networks, [100_000]),
    "features": (features, [10_000]),
}


def parse_arguments() -> argparse.Namespace:
    listed = (f"  {name:<10}{suite.__doc__} Sizes: {sizes}" for name, (suite, sizes) in SUITES.items())
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark",
        description=__doc__,
        epilog="\n".join(["suites:", *listed]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suite", nargs="?", choices=SUITES, default="weeks")
    parser.add_argument("--sizes", type=int, nargs="+", metavar="SERIES", help="in place of the suite's own")
    parser.add_argument(
        "--rows",
        nargs="*",
        choices=[*weeks.EXTRAS, "peer"],
        default=["load", "commands", "pages", "late", "peer"],
        help=f"extras for weeks, up to {weeks.LARGEST_WITH_EXTRAS:,} series. Days take backtest and peer. "
        "Default: %(default)s",
    )
    parser.add_argument("--peer-series", type=int, help="how many mlforecast gets. Default: all that it can hold")
    parser.add_argument("--business", choices=BUSINESSES, default="retailer", help="for plans and features")
    parser.add_argument("--train", type=json.loads, default={}, metavar="JSON", help="the body of POST /train")
    parser.add_argument("--seed", type=int, default=0, help="of the generated sales")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    suite, sizes = SUITES[arguments.suite]
    options = Options(arguments.rows, arguments.seed, arguments.business, arguments.train, arguments.peer_series)
    figures: dict[int, dict[str, object]] = {}
    warm_up()
    for series in arguments.sizes or sizes:
        for row, figure in suite.measure(series, options):
            print(f"{series:>9,}  {row}: {figure}", file=sys.stderr)
            figures.setdefault(series, {})[row] = figure
    with_peer = any("mlforecast" in row for column in figures.values() for row in column)
    libraries = [f"{name} {version(name)}" for name in ["lightgbm", *["mlforecast"] * with_peer]]
    machine = f"{CORES} cores of {platform.machine()}, {psutil.virtual_memory().total / 2**30:.0f} GiB"
    software = ", ".join([f"Python {platform.python_version()}", *libraries])
    print(f"{markdown(figures, suite.TARGETS)}\n\nMeasured on {machine}, with {software}.")


if __name__ == "__main__":
    main()
