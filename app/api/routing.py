"""Routers whose every route needs a key. Key and role are checked first, before any of the body is read."""

from collections.abc import Callable, Coroutine
from typing import Any, cast

import orjson
import sqlalchemy as sa
from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.datastructures import MutableHeaders

from app.files.limits import refuse_large_json
from app.services.admin import keys

bearer = HTTPBearer(auto_error=False, scheme_name="Key", description="An API key: viewer, operator or admin.")


class StrictJsonRequest(Request):
    async def json(self) -> Any:
        """Faster than the standard parser, and refuses NaN and Infinity, which are not JSON."""
        refuse_large_json(body := await self.body())
        return orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))


class KeyedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def authenticate_then_handle(request: Request) -> Response:
            sent = await bearer(request)
            if sent is None:
                raise keys.UnknownKey("The request has no key.", "Send the header `Authorization: Bearer KEY`.")
            admit(
                request, self.dependant, await run_in_threadpool(_look_up, request.app.state.engine, sent.credentials)
            )
            if self.body_field:  # A declared body is JSON, even when `curl -d` labels it a form.
                MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            return await handle(StrictJsonRequest(request.scope, request.receive))

        return authenticate_then_handle


def admit(request: Request, route: Dependant, caller: keys.Key) -> None:
    """Make this key the request's caller, if it has each role that the route, or anything it depends on, asks for."""
    request.state.caller = caller
    for role in route.own_oauth_scopes or []:
        caller.require(cast("keys.Role", role))
    for dependency in route.dependencies:
        admit(request, dependency, caller)


def _look_up(engine: sa.Engine, secret: str) -> keys.Key:
    with engine.begin() as db:  # A rollback would make psycopg forget its prepared statements.
        return keys.authenticate(db, secret)


def keyed_router(tag: str) -> APIRouter:
    """Any valid key may call its routes. A route asks for more with an `Operator` or `Admin` parameter."""
    return APIRouter(tags=[tag], route_class=KeyedRoute, dependencies=[Depends(bearer)])
