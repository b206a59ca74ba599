"""Replies made straight from frames, since a model for each of 100,000 lines would take longer than ordering them."""

import io
import re
from typing import Annotated, Any
from urllib.parse import quote

import orjson
import polars as pl
from fastapi import Depends, Request, Response
from pydantic import BaseModel

from app.files.writer import MEDIA_TYPES, FileFormat

ALSO_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}
A_FILE: dict[int | str, dict[str, Any]] = {
    200: {
        "content": {
            kind.partition(";")[0]: {"schema": {"type": "string", "format": "binary"}} for kind in MEDIA_TYPES.values()
        }
    }
}


async def _wants_csv(request: Request) -> bool:
    accepted = request.headers.get("accept", "").lower()
    return "text/csv" in accepted.partition("application/json")[0]


WantsCsv = Annotated[bool, Depends(_wants_csv)]


def json_reply(heading: BaseModel, **frames: pl.DataFrame) -> Response:
    """The heading's fields, and each frame as a list of objects. Written in parts, so that it is held only once."""
    body = io.BytesIO()
    body.write(orjson.dumps(heading.model_dump(mode="json"))[:-1])
    for name, frame in frames.items():
        body.write(b',"%s":[' % name.encode())
        for number, part in enumerate(frame.iter_slices(20_000)):
            body.write(b"," * bool(number) + part.write_json()[1:-1].encode())
        body.write(b"]")
    body.write(b"}")
    return Response(body.getvalue(), media_type="application/json")


def file_reply(content: bytes, name: str, format: FileFormat) -> Response:
    """`name` may hold users' text, of which only letters and digits are kept."""
    name = re.sub(r"[^\w-]+", "-", name).strip("-")[:120] + f".{format}"
    disposition = f'attachment; filename="{name.encode("ascii", "ignore").decode()}"'
    if not name.isascii():
        disposition += f"; filename*=UTF-8''{quote(name)}"
    return Response(content, 200, {"Content-Disposition": disposition}, MEDIA_TYPES[format])
