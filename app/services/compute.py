"""Where pieces of numeric work run: on this machine's threads, or on a Dask cluster."""

import logging
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from app.core.chunks import Runner
from app.settings import get_settings

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")

_SECONDS_TO_CONNECT = 5
_SECONDS_BETWEEN_CHECKS = 5


def runner() -> Runner:
    """A `map` for functions and pieces that can be pickled. It draws pieces only as threads come free."""
    return _run


def _run(function: Callable[[T], R], pieces: Iterable[T], /) -> Iterator[R]:
    rest = iter(pieces)
    first = list(islice(rest, 2))
    if len(first) < 2:  # Nothing could run beside it, so it is not worth a thread or a journey.
        return map(function, first)
    calls = (partial(function, piece) for piece in chain(iter(first), rest))
    scheduler = get_settings().dask_scheduler
    return _on_cluster(calls, scheduler) if scheduler else _on_threads(calls)


def _in_order(started: Iterable[Callable[[], R]], width: int) -> Iterator[R]:
    """Drawing from `started` starts a piece and gives the call that awaits it. At most `width` are under way."""
    under_way: deque[Callable[[], R]] = deque()
    for result in started:
        under_way.append(result)
        if len(under_way) == width:
            yield under_way.popleft()()
    while under_way:
        yield under_way.popleft()()


def _on_threads(calls: Iterable[Callable[[], R]]) -> Iterator[R]:
    threads = get_settings().threads
    pool = ThreadPoolExecutor(threads, "compute")
    try:
        yield from _in_order((pool.submit(call).result for call in calls), 2 * threads)
    finally:
        pool.shutdown(cancel_futures=True)


def _on_cluster(calls: Iterable[Callable[[], R]], scheduler: str) -> Iterator[R]:
    """Orders must not wait for a cluster that is away, so what it cannot do is done here, with the same results."""
    import dask.config
    from distributed import Client

    dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"})  # Our tasks carry their data.
    try:
        client: Any = Client(scheduler, timeout=_SECONDS_TO_CONNECT, set_as_default=False)  # type: ignore[no-untyped-call]
    except OSError as error:
        log.warning("The Dask scheduler does not answer, so this machine does the work: %s", error)
        yield from _on_threads(calls)
        return
    with client:
        if threads := _cluster_threads(client):
            yield from _in_order((_submit(client, call) for call in calls), 2 * threads)
            return
    log.warning("The Dask cluster has no workers, so this machine does the work")
    yield from _on_threads(calls)


def _cluster_threads(client: Any) -> int:
    """0 if the scheduler is away."""
    with suppress(OSError):
        return sum(client.nthreads().values()) if client.status == "running" else 0
    return 0


def _submit(client: Any, call: Callable[[], R]) -> Callable[[], R]:
    """The piece travels inside its task, which the scheduler gives to another worker if one dies.

    Scattered data would die with the worker. As bytes, the piece is not unpickled by the scheduler on its way.
    """
    if client.status != "running":
        return call
    future = client.submit(_unpickle_and_call, pickle.dumps(call, pickle.HIGHEST_PROTOCOL), pure=False)

    def result() -> Any:
        with suppress(CancelledError):  # A client that loses its scheduler cancels every future.
            while future.done() or _cluster_threads(client):
                try:
                    return future.result(_SECONDS_BETWEEN_CHECKS)
                except TimeoutError:
                    if future.status == "error":  # the piece's own
                        raise
        log.warning("The Dask cluster went away, so this machine does its piece")
        return call()

    return result


def _unpickle_and_call(call: bytes) -> Any:
    return pickle.loads(call)()
