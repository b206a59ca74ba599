"""Adds to the OpenAPI document what holds for every call: the role that it needs, and how it fails."""

from functools import cache
from typing import Any

from fastapi import FastAPI

from app.api.problems import MEDIA_TYPE, ProblemDetails

PROBLEM = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}}
FAILURES = {
    "4XX": {"description": "The request was refused, and nothing was stored.", "content": PROBLEM},
    "503": {"description": "The database is away. Try again after `Retry-After` seconds.", "content": PROBLEM},
}


def install(app: FastAPI) -> None:
    generate = app.openapi
    app.openapi = cache(lambda: _completed(generate()))  # type: ignore[method-assign]


def _completed(document: dict[str, Any]) -> dict[str, Any]:
    schemas = document["components"]["schemas"]
    schemas["ProblemDetails"] = ProblemDetails.model_json_schema()
    for unused in ("HTTPValidationError", "ValidationError"):
        del schemas[unused]
    for path in document["paths"].values():
        for operation in path.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= FAILURES
            if "security" in operation:
                role = next(iter(operation["security"][0]["Key"]), "viewer")
                operation["description"] = f"{operation.get('description', '')}\n\nLeast role: `{role}`."
    return document
