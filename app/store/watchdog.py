"""A timeout on every wait for Postgres. The server's own timeouts are no help once the server itself has stalled."""

import time
from collections.abc import Generator
from contextlib import suppress
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import make_conninfo

T = TypeVar("T")

SECONDS_BETWEEN_PROBES = 2
LONGEST_SILENCE = 600  # seconds, for one statement on a server that is otherwise well


class WatchedConnection(psycopg.Connection[Any]):
    """Tells a slow statement from a stalled server by whether a new connection is answered."""

    def wait(self, gen: Generator[Any, Any, T], *arguments: Any, **options: Any) -> T:
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, steps: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        """Psycopg resumes an operation several times a second, with what its socket is ready for: 0 if nothing."""
        try:
            wanted = next(steps)
            heard = probed = time.monotonic()
            while True:
                if ready := (yield wanted):
                    heard = probed = time.monotonic()
                elif time.monotonic() - probed > SECONDS_BETWEEN_PROBES:
                    if time.monotonic() - heard > LONGEST_SILENCE or not self._server_answers():
                        self.pgconn.finish()
                        raise psycopg.OperationalError(f"no reply in {time.monotonic() - heard:.0f} s")
                    probed = time.monotonic()
                wanted = steps.send(ready)
        except StopIteration as done:
            result: T = done.value
            return result

    def _server_answers(self) -> bool:
        """A refusal, such as of too many clients, is an answer."""
        with suppress(psycopg.OperationalError):
            try:
                psycopg.connect(make_conninfo(self.info.dsn, password=self.info.password or None)).close()
            except psycopg.errors.ConnectionTimeout:
                return False
        return True
