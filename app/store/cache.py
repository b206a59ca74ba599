"""The caches in a process's memory. They are keyed so that nothing in them goes stale."""

import threading
from collections.abc import Callable, Hashable, Mapping
from typing import Generic, ParamSpec, TypeVar, cast

import cachetools

P = ParamSpec("P")
T = TypeVar("T")


def memoized(keep: int, key: Callable[..., Hashable]) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Keep `keep` results by the `key` of their arguments. One thread computes, and those that need its result wait."""
    decorator = cachetools.cached(cachetools.LRUCache(keep), key, condition=threading.Condition())
    return cast("Callable[[Callable[P, T]], Callable[P, T]]", decorator)


class LatestRound(Generic[T]):
    """Keeps the results of the latest round of work, so that the next round does only the pieces that are new."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, T] = {}

    def results(self, work: Mapping[Hashable, Callable[[], T]]) -> list[T]:
        kept = self._kept
        self._kept = done = {key: kept[key] if key in kept else make() for key, make in work.items()}
        return list(done.values())
