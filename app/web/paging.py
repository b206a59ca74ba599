"""Which rows of a long table a page shows."""

from typing import Annotated, Any

from fastapi import Depends, Query

from app.store.paging import Page, Window

ROWS = 50


class PastTheEnd(Exception):
    """A template was asked for rows after its table's last. `render` leads to the last page."""

    def __init__(self, last: int) -> None:
        self.last = last


def require_rows(page: Page[Any]) -> str:
    if page.offset and page.offset >= page.total:
        raise PastTheEnd(max(page.total - 1, 0) // page.limit + 1)
    return ""


async def _window(page: Annotated[int, Query(ge=1, le=1_000_000)] = 1) -> Window:
    return Window(ROWS, (page - 1) * ROWS)


Rows = Annotated[Window, Depends(_window)]
