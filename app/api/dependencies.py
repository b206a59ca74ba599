"""What routes ask for by type: a transaction, the caller, a page of a list, an id."""

from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Annotated

import sqlalchemy as sa
from fastapi import Depends, Path, Query, Request
from fastapi.concurrency import contextmanager_in_threadpool

from app.services.keys import Key, Role
from app.store.paging import Window

LARGEST_ID = 2**31 - 1


async def _transaction(request: Request) -> AsyncIterator[sa.Connection]:
    # Requests queue here, not in threads: threads that all waited for connections would starve those that hold one.
    async with request.app.state.slots, contextmanager_in_threadpool(request.app.state.engine.begin()) as db:
        yield db


def _caller(role: Role) -> Callable[[Request], Awaitable[Key]]:
    async def caller_with_role(request: Request) -> Key:
        caller: Key = request.state.caller
        caller.require(role)
        return caller

    return caller_with_role


async def _window(
    limit: Annotated[int, Query(ge=1, le=10_000, description="Rows to return.")] = Window.limit,
    offset: Annotated[int, Query(ge=0, le=LARGEST_ID, description="Rows to skip.")] = 0,
) -> Window:
    return Window(limit, offset)


Db = Annotated[sa.Connection, Depends(_transaction, scope="function")]
"""Commits before the response is sent, so whatever is acknowledged is stored. Any error rolls it back."""

Viewer = Annotated[Key, Depends(_caller("viewer"))]
Operator = Annotated[Key, Depends(_caller("operator"))]
Admin = Annotated[Key, Depends(_caller("admin"))]
Paging = Annotated[Window, Depends(_window)]
Id = Annotated[int, Path(ge=1, le=LARGEST_ID, examples=[1])]
