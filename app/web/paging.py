"""Which rows of a long table a page shows."""

from typing import Annotated

from fastapi import Depends, Query

from app.store.paging import Window

ROWS = 50


async def _window(page: Annotated[int, Query(ge=1, le=1_000_000)] = 1) -> Window:
    return Window(ROWS, (page - 1) * ROWS)


Rows = Annotated[Window, Depends(_window)]
