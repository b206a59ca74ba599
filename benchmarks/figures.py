"""What is measured, and the Markdown table that it is printed as."""

import time
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
Rows = Iterator[tuple[str, object]]  # the name of each row, and its figure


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


def markdown(figures: dict[int, dict[str, object]], targets: dict[str, str]) -> str:
    """`figures[series][row]`. A peer's row, named `Row: peer`, is put under ours. `targets` are by pattern."""
    rows = list(dict.fromkeys(row for column in figures.values() for row in column))
    jobs = [row.partition(":")[0] for row in rows]
    lines = [["Job", *(f"{series:,} series" for series in figures), "Target at 100,000"]]
    lines.append(["---", *["--:"] * len(figures), "---"])
    for row in sorted(rows, key=lambda row: jobs.index(row.partition(":")[0])):
        target = next((target for pattern, target in targets.items() if fnmatchcase(row, pattern)), "")
        lines.append([row, *(str(column.get(row, "")) for column in figures.values()), target])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
