"""How work is cut up, and the one shape of function that runs the pieces."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")

SERIES_PER_CHUNK = 4096


class Runner(Protocol):
    """`map`, a thread pool's or a cluster's. Results come in order, and do not depend on which it is."""

    def __call__(self, function: Callable[[T], R], pieces: Iterable[T], /) -> Iterator[R]: ...


def in_turn(function: Callable[[T], R], pieces: Iterable[T], /) -> Iterator[R]:
    return map(function, pieces)


def chunks(count: int, size: int = SERIES_PER_CHUNK) -> list[slice]:
    """Slices that cover `count` rows: always at least one."""
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]
