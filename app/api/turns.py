"""Short calls take turns at the interpreter.

Side by side, they would hand its lock to and fro at each of their many steps. That doubles the work of each, so that
a queue, once begun, never clears.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    """A turn lapses after `seconds`, so a call that is long, or waits for something, holds up no other for longer."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._lapses, self._freed = seconds, 0.0, threading.Condition()

    @contextmanager
    def take(self) -> Iterator[None]:
        with self._freed:
            while (left := self._lapses - time.monotonic()) > 0:
                self._freed.wait(left)
            self._lapses = lapses = time.monotonic() + self._seconds
        try:
            yield
        finally:
            with self._freed:
                if self._lapses == lapses:
                    self._lapses = 0.0
                    self._freed.notify()
