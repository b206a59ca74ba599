"""What routes ask for by type: a transaction, the caller, a page of a list, an id."""

from collections.abc import AsyncIterator
from contextlib import nullcontext
from typing import Annotated

import sqlalchemy as sa
from fastapi import Depends, Path, Query, Request, Security
from fastapi.concurrency import contextmanager_in_threadpool

from app.api.routing import bearer
from app.services.admin.keys import Key
from app.store.paging import Window

LARGEST_ID = 2**31 - 1
_UPLOADS = (
    "/sales",
    "/items",
    "/promotions",
    "/receipts",
    "/suppliers",
    "/suppliers/closures",
    "/events",
    "/app/upload",
)


async def _transaction(request: Request) -> AsyncIterator[sa.Connection]:
    # Requests queue here, not in threads: threads that all waited for connections would starve those that hold one.
    state = request.app.state
    # Uploads take turns at the data, so those that wait must leave room for other calls.
    is_upload = request.method == "POST" and request.url.path in _UPLOADS
    queue = state.upload_slots if is_upload else nullcontext()
    async with queue, state.slots, contextmanager_in_threadpool(state.engine.begin()) as db:
        yield db


async def _caller(request: Request, _documented: Annotated[object, Depends(bearer)]) -> Key:
    """The role travels as a security scope, which `routing.admit` has checked and the OpenAPI document states."""
    caller: Key = request.state.caller
    return caller


async def _window(
    limit: Annotated[int, Query(ge=1, le=10_000, description="Rows to return.")] = Window.limit,
    offset: Annotated[int, Query(ge=0, le=LARGEST_ID, description="Rows to skip.")] = 0,
) -> Window:
    return Window(limit, offset)


Db = Annotated[sa.Connection, Depends(_transaction, scope="function")]
"""Commits before the response is sent, so whatever is acknowledged is stored. Any error rolls it back."""

Operator = Annotated[Key, Security(_caller, scopes=["operator"])]
Admin = Annotated[Key, Security(_caller, scopes=["admin"])]
Paging = Annotated[Window, Depends(_window)]
Id = Annotated[int, Path(ge=1, le=LARGEST_ID, examples=[1])]
