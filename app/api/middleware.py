"""What surrounds every request: an id, a limit on its body, a log line, metrics, and a 500 that leaks nothing."""

import asyncio
import logging
import re
import time

from asgi_correlation_id import CorrelationIdMiddleware, correlation_id
from fastapi import FastAPI
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.metrics import REQUESTS, SECONDS
from app.api.problems import respond
from app.errors import Problem, TooLarge
from app.settings import get_settings

log = logging.getLogger(__name__)

PLAIN_ID = re.compile(r"[A-Za-z0-9_.-]{1,64}")
SECONDS_OF_SILENCE = 60


class BodyStalled(Problem):
    status, title = 408, "Request timeout"


class ClientLeft(Problem):
    """Only the log and the metrics see it, under nginx's status for it."""

    status, title = 499, "Client closed request"


def install(app: FastAPI) -> None:
    app.add_middleware(Envelope)
    app.add_middleware(CorrelationIdMiddleware, validator=lambda offered: bool(PLAIN_ID.fullmatch(offered)))
    logging.getLogger("asgi_correlation_id").setLevel(logging.ERROR)  # It would warn of each id that it replaces.


class Envelope:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began, headers, status = time.perf_counter(), Headers(scope=scope), 0

        async def send_and_note(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message)["x-content-type-options"] = "nosniff"
            await send(message)

        try:
            await self.app(scope, _limited(receive, int(headers.get("content-length", 0))), send_and_note)
        except Exception:
            log.exception("Unexpected error")
            if status:
                raise
            problem = Problem(
                "An unexpected error stopped the request.", f"Look for {correlation_id.get()} in the log."
            )
            await respond(problem.document())(scope, receive, send_and_note)
        finally:
            _record(scope, status, time.perf_counter() - began)


def _limited(receive: Receive, declared: int) -> Receive:
    """Refuse a body that is declared too large before reading any, and an undeclared one as it passes the limit."""
    limit, received, is_whole = get_settings().max_body_bytes, 0, False

    async def receive_within_limit() -> Message:
        nonlocal received, is_whole
        if is_whole:
            return await receive()
        if declared <= limit:
            message = await _next_part(receive)
            received, is_whole = received + len(message.get("body", b"")), not message.get("more_body")
            if received <= limit:
                return message
        remedy = "Gzip the file, send it in parts, or raise RESTOCK_MAX_BODY_BYTES."
        raise TooLarge(f"The body is over the limit of {limit:,} bytes.", remedy)

    return receive_within_limit


async def _next_part(receive: Receive) -> Message:
    try:
        async with asyncio.timeout(SECONDS_OF_SILENCE):
            message = await receive()
    except TimeoutError:
        raise BodyStalled(f"No more of the body came for {SECONDS_OF_SILENCE} seconds.", "Send it again.") from None
    if message["type"] == "http.disconnect":
        raise ClientLeft("The connection closed before the body was whole.", "Send it again.")
    return message


def _record(scope: Scope, status: int, seconds: float) -> None:
    """Labels hold route templates and the log holds no query, so neither takes in keys or grows without bound."""
    route = scope.get("route")
    known = scope["method"] in (getattr(route, "methods", None) or ())
    label = f"{scope['method']} {scope['route'].path}" if known else "other"
    REQUESTS.labels(label, status).inc()
    SECONDS.labels(label).observe(seconds)
    caller = scope.get("state", {}).get("caller")
    fields = {"method": scope["method"], "path": scope["path"], "status": status, "ms": round(seconds * 1000, 1)}
    level = logging.DEBUG if label == "GET /health" and status == 200 else logging.INFO
    log.log(level, "Request", extra={"fields": fields | {"caller": caller and caller.name}})
