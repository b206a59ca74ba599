"""The planner's pages."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from app.api.routing import bearer
from app.web import assets
from app.web.access import PREFIX
from app.web.forms import in_page_words
from app.web.pages import (
    admin,
    backtests,
    checks,
    events,
    items,
    jobs,
    lead_times,
    models,
    orders,
    overrides,
    placed,
    plans,
    sales,
    series,
    settings,
    sign_in,
    stock_health,
    suppliers,
    upload,
    upload_log,
)
from app.web.rendering import render

PARTS = (
    *(sign_in, orders, overrides, placed, plans, stock_health, series, items, lead_times, suppliers, events),
    *(backtests, checks, models, jobs, upload, upload_log, sales, settings, admin),
)
"""The modules whose `router` needs a sign-in."""


def mount(app: FastAPI) -> None:
    """Add the pages to an application whose error handlers are in place."""
    for part in (assets, *PARTS):
        app.include_router(part.router)
    app.include_router(sign_in.open_router)
    for kind, handler in list(app.exception_handlers.items()):
        app.add_exception_handler(kind, partial(_as_page, handler))


async def _as_page(handler: Callable[[Request, Any], Any], request: Request, error: Any) -> Response:
    """A browser is shown the problem that a program would get as JSON, in the page's words."""
    if not f"{request.url.path}/".startswith(f"{PREFIX}/") or await bearer(request):
        return cast("Response", await handler(request, error))
    response = await handler(request, in_page_words(error) if isinstance(error, RequestValidationError) else error)
    return render(request, "problem.html", status=response.status_code, problem=orjson.loads(response.body))
