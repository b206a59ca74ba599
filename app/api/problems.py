"""Every failure leaves as RFC 9457 problem details."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import orjson
import psycopg
import sqlalchemy as sa
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field
from starlette.exceptions import HTTPException

from app.errors import InvalidInput, Problem
from app.store.database import explain

MEDIA_TYPE = "application/problem+json"
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "30"}, 503: {"Retry-After": "5"}}
REMEDIES = {"missing": "Add it.", "extra_forbidden": "Remove it, or correct its spelling."}


class ProblemDetails(BaseModel):
    """What went wrong, where, and what to do about it."""

    model_config = ConfigDict(extra="allow")

    type: str = Field(description="Names the kind of problem, for programs.")
    status: int
    title: str
    detail: str = Field(description="The cause.")
    remedy: str
    field: str | None = Field(None, description="The field, parameter or column at fault.")
    row: int | None = Field(None, description="The row at fault, counted from 1.")


def respond(document: dict[str, Any], headers: Mapping[str, str] | None = None) -> Response:
    status = document["status"]
    return Response(orjson.dumps(document, default=str), status, headers or HEADERS.get(status), MEDIA_TYPE)


def as_problem(error: Exception) -> Problem | None:
    """What to tell the caller about `error`, or None if it is a fault of ours."""
    if isinstance(error, Problem):
        return error
    if isinstance(error, RequestValidationError):
        return _invalid_request(error)
    return explain(error)


def _invalid_request(error: RequestValidationError) -> Problem:
    """Names the first fault. A location reads like `items[3].on_hand`, and its first index is also the row."""
    first, *others = error.errors()
    if first["type"] == "json_invalid":
        # FastAPI gives the position as a location, and pydantic has it in its message.
        place = "".join(f" at character {position + 1}" for position in first["loc"][1:])
        return InvalidInput(f"The body is not JSON: {first['ctx']['error']}{place}.", "Send valid JSON, in UTF-8.")
    path = first["loc"][1:]
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
    row = next((step + 1 for step in path if isinstance(step, int)), None)
    cause = first["msg"].removeprefix("Value error, ").rstrip(".")
    more = f" The request has {len(others)} more fault{'s' * (len(others) > 1)}." if others else ""
    remedy = REMEDIES.get(first["type"], "Correct it, and send the request again.")
    return InvalidInput(f"{field or 'The body'}: {cause}.{more}", remedy, field=field or None, row=row)


async def _handle(_request: Request, error: Exception) -> Response:
    # FastAPI wraps whatever is raised while it reads a body.
    cause = error.__cause__ if isinstance(error.__cause__, Problem) and isinstance(error, HTTPException) else error
    if isinstance(cause, HTTPException):
        title, remedy = HTTPStatus(cause.status_code).phrase, "See /docs for the calls and what they take."
        members = {"status": cause.status_code, "title": title, "detail": cause.detail, "remedy": remedy}
        return respond({"type": "about:blank", **members}, cause.headers)
    if problem := as_problem(cause):
        return respond(problem.document())
    raise error


def install(app: FastAPI) -> None:
    for kind in (Problem, RequestValidationError, HTTPException, sa.exc.SQLAlchemyError, psycopg.Error):
        app.add_exception_handler(kind, _handle)
