"""Requests at a steady rate, as many callers who do not wait for each other would send them."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.figures import Seconds

PER_SECOND = 50
_PATIENCE = 5  # seconds, after which a request is not sent: a service that has fallen so far behind only falls further
_CALLERS = 64


def p99(send: Callable[[bytes], object], bodies: Iterable[bytes]) -> Seconds | str:
    """Seconds from when a request was due, not from when it left, so that a queue counts against the service."""

    def timed(body: bytes, due: float) -> float:
        if time.perf_counter() - due < _PATIENCE:
            send(body)
        return time.perf_counter() - due

    calls, start = [], time.perf_counter()
    with ThreadPoolExecutor(_CALLERS) as callers:
        for number, body in enumerate(bodies):
            due = start + number / PER_SECOND
            time.sleep(max(due - time.perf_counter(), 0))
            calls.append(callers.submit(timed, body, due))
    seconds = np.quantile([call.result() for call in calls], 0.99)
    return Seconds(seconds) if seconds < _PATIENCE else f"over {_PATIENCE} s"
