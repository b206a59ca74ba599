"""What surrounds every request: an id, a limit on its body, a log line, metrics, and a 500 that leaks nothing."""

import logging
import re
import secrets
import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.metrics import REQUESTS, SECONDS
from app.api.problems import respond
from app.errors import Problem, TooLarge
from app.logs import request_id
from app.settings import get_settings

log = logging.getLogger(__name__)

PLAIN_ID = re.compile(r"[A-Za-z0-9_.-]{1,64}")


class Envelope:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began, headers, status = time.perf_counter(), Headers(scope=scope), 0
        offered = headers.get("x-request-id", "")
        identifier = offered if PLAIN_ID.fullmatch(offered) else secrets.token_hex(8)
        request_id.set(identifier)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                added = [(b"x-request-id", identifier.encode()), (b"x-content-type-options", b"nosniff")]
                message["headers"] = list(dict.fromkeys([*message.get("headers", []), *added]))
            await send(message)

        try:
            await self.app(scope, _limited(receive, int(headers.get("content-length", 0))), send_with_id)
        except Exception:
            log.exception("Unexpected error")
            if status:
                raise
            problem = Problem("An unexpected error stopped the request.", f"Look for {identifier} in the log.")
            await respond(problem.document())(scope, receive, send_with_id)
        finally:
            _record(scope, status, time.perf_counter() - began)


def _limited(receive: Receive, declared: int) -> Receive:
    """Refuse a body that is declared too large before reading any, and an undeclared one as it passes the limit."""
    limit, received = get_settings().max_body_bytes, 0

    async def receive_within_limit() -> Message:
        nonlocal received
        if declared <= limit:
            message = await receive()
            received += len(message.get("body", b""))
            if received <= limit:
                return message
        remedy = "Gzip the file, send it in parts, or raise RESTOCK_MAX_BODY_BYTES."
        raise TooLarge(f"The body is over the limit of {limit:,} bytes.", remedy)

    return receive_within_limit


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
