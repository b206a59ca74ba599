"""Requests at a steady rate, as many callers who do not wait for each other would send them."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

PER_SECOND = 50
_CALLERS = 64


def p99(send, bodies):
    """Seconds from when a request was due, not from when it left, so that a queue counts against the service."""

    def timed(body, due):
        send(body)
        return time.perf_counter() - due

    calls, start = [], time.perf_counter()
    with ThreadPoolExecutor(_CALLERS) as callers:
        for number, body in enumerate(bodies):
            due = start + number / PER_SECOND
            time.sleep(max(due - time.perf_counter(), 0))
            calls.append(callers.submit(timed, body, due))
    return float(np.quantile([call.result() for call in calls], 0.99))
