"""What is measured, and the Markdown table that it is printed as."""

import time
from collections.abc import Callable, Iterator
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
Rows = Iterator[tuple[str, object]]  # the name of each row, and its figure

TARGETS = {
    "`restock --help`": "under 0.4 s",
    "`restock serve` until healthy, new folder": "under 5 s",
    "First upload": "under 60 s",
    "Train and forecast": "half of mlforecast's",
    "Memory to train and forecast": "half of mlforecast's",
    "Held-out error": "no more than mlforecast's",
    "One more week": "under 5 s",
    "/orders for all, straight after it": "under 8 s",
    "From first upload to orders": "12 times this for 1,000,000",
    "/orders for all, other stock": "under 8 s",
    "/orders for all, after a week, with late suppliers": "under 12 s",
    "/orders for 599 lines": "under 100 ms",
    "/forecast for one item, p99": "under 50 ms",
    "/orders for one item, p99": "under 50 ms",
    "/forecast for one item, p99, while training": "under 200 ms",
    "/orders for one item, p99, while training": "under 100 ms",
    "/orders for one item, p99, during an upload": "under 200 ms",
    "Page": "under 1 s",
    "Peak memory of any process": "under 4 GB at 1,000,000",
}


class Seconds(float):
    def __str__(self) -> str:
        return f"{1000 * self:.0f} ms" if self < 1 else f"{self:,.1f} s"


class Bytes(int):
    def __str__(self) -> str:
        return f"{self / 1e9:.2f} GB"


def timed(function: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> tuple[Seconds, T]:
    """The wall time of a call, and its result."""
    began = time.perf_counter()
    result = function(*arguments, **keywords)
    return Seconds(time.perf_counter() - began), result


def markdown(figures: dict[int, dict[str, object]]) -> str:
    """`figures[series][row]`. A peer's row, named `Row: peer`, is put under ours."""
    rows = list(dict.fromkeys(row for column in figures.values() for row in column))
    jobs = [row.partition(":")[0] for row in rows]
    lines = [["Job", *(f"{series:,} series" for series in figures), "Target at 100,000"]]
    lines.append(["---", *["--:"] * len(figures), "---"])
    for row in sorted(rows, key=lambda row: jobs.index(row.partition(":")[0])):
        target = TARGETS["Page"] if row.startswith("Page") else TARGETS.get(row, "")
        lines.append([row, *(str(column.get(row, "")) for column in figures.values()), target])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
