"""Replies made straight from frames, since a model for each of 100,000 lines would take longer than ordering them."""

from typing import Annotated, Any

import orjson
import polars as pl
from fastapi import Depends, Request, Response
from pydantic import BaseModel

from app.files.writer import MEDIA_TYPES, FileFormat

ALSO_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}


async def _wants_csv(request: Request) -> bool:
    accepted = request.headers.get("accept", "").lower()
    return "text/csv" in accepted.partition("application/json")[0]


WantsCsv = Annotated[bool, Depends(_wants_csv)]


def json_reply(heading: BaseModel, **frames: pl.DataFrame) -> Response:
    """The heading's fields, and each frame as a list of objects."""
    lists = {name: orjson.Fragment(frame.write_json()) for name, frame in frames.items()}
    return Response(orjson.dumps(heading.model_dump(mode="json") | lists), media_type="application/json")


def file_reply(content: bytes, name: str, format: FileFormat) -> Response:
    return Response(
        content, 200, {"Content-Disposition": f'attachment; filename="{name}.{format}"'}, MEDIA_TYPES[format]
    )
