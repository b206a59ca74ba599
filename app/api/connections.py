"""Closing connections that send no request, which uvicorn would keep until the process ran out of files."""

import asyncio
import resource
from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

SECONDS_FOR_HEADERS = 10
FILES_KEPT_FREE = 128  # for Postgres, uploads and imports


class IdleClosingProtocol(HttpToolsProtocol):
    """A connection is idle until a request's headers are whole. When files run short, the longest idle goes first."""

    _idle: ClassVar[dict["IdleClosingProtocol", asyncio.TimerHandle]] = {}

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if self._idle and len(self.connections) > files - FILES_KEPT_FREE:
            next(iter(self._idle))._close()
        self._start_idling()

    def on_headers_complete(self) -> None:
        self._stop_idling()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline and not self.transport.is_closing():
            self._start_idling()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_idling()
        super().connection_lost(exc)

    def _start_idling(self) -> None:
        self._stop_idling()
        self._idle[self] = self.loop.call_later(SECONDS_FOR_HEADERS, self._close)

    def _stop_idling(self) -> None:
        if timer := self._idle.pop(self, None):
            timer.cancel()

    def _close(self) -> None:
        self._stop_idling()
        self.transport.close()
