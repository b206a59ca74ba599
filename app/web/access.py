"""Who is asking for a page, and whether a form really came from one of ours."""

import hmac
from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from fastapi.routing import APIRoute

from app.api.routing import admit, bearer
from app.errors import Problem
from app.services.admin import keys, sign_ins

PREFIX = "/app"
SESSION = "restock_session"


class ForeignForm(Problem):
    status, title = 403, "The form was not accepted"


def set_cookie(request: Request, response: Response, name: str, value: str, seconds: int) -> None:
    """Out of reach of scripts and of other sites' forms, and never sent in the clear if it was set over HTTPS."""
    secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    response.set_cookie(name, value, max_age=seconds, path=PREFIX, secure=secure, httponly=True, samesite="lax")


def form_token(session: str) -> str:
    """What a form must carry. Another site cannot read the cookie, so it cannot work this out."""
    return hmac.new(session.encode(), b"form", "sha256").hexdigest()


async def require_own_form(request: Request) -> None:
    session, sent = request.cookies.get(SESSION), str((await request.form()).get("csrf"))
    if not session or not hmac.compare_digest(sent.encode(), form_token(session).encode()):
        raise ForeignForm("It is out of date, or came from another site.", "Reload the page and try again.")


def _caller(request: Request, secret: str | None) -> keys.Key | None:
    with request.app.state.engine.connect() as db:
        return keys.authenticate(db, secret) if secret else sign_ins.key_of(db, request.cookies.get(SESSION, ""))


class SignedInRoute(APIRoute):
    """Sign-in and role are checked before any of the body is read. A program may read with an API key instead."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def admit_then_handle(request: Request) -> Response:
            reading = request.method == "GET"
            sent = await bearer(request) if reading else None
            caller = await run_in_threadpool(_caller, request, sent.credentials if sent else None)
            if caller is None:
                wanted = f"{request.url.path}?{request.url.query}".rstrip("?") if reading else PREFIX
                return RedirectResponse(f"{PREFIX}/sign-in?{urlencode({'next': wanted})}", 303)
            admit(request, self.dependant, caller)
            if reading:
                return await handle(request)
            async with request.form():  # Closes any uploaded file afterwards.
                await require_own_form(request)
                return await handle(request)

        return admit_then_handle


def page_router() -> APIRouter:
    """Any role may see its pages. A form asks for more with an `Operator` or `Admin` parameter."""
    return APIRouter(prefix=PREFIX, route_class=SignedInRoute, include_in_schema=False)
