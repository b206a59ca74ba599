"""The one kind of cache in a process's memory: least recently used, and keyed so that nothing in it goes stale."""

import threading
from collections.abc import Callable, Hashable
from typing import ParamSpec, TypeVar, cast

import cachetools

P = ParamSpec("P")
T = TypeVar("T")


def memoized(keep: int, key: Callable[..., Hashable]) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Keep `keep` results by the `key` of their arguments. One thread computes, and those that need its result wait."""
    decorator = cachetools.cached(cachetools.LRUCache(keep), key, condition=threading.Condition())
    return cast("Callable[[Callable[P, T]], Callable[P, T]]", decorator)
