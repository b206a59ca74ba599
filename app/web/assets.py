"""The stylesheet and scripts. Each address holds a checksum, so a browser keeps the file until it changes."""

import gzip
import hashlib
from base64 import b64encode
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from app.errors import NotFound
from app.web.access import PREFIX

_STATIC = Path(__file__).with_name("static")
_PLOTLY = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
_FILES = {
    "restock.css": (_STATIC / "restock.css", "text/css"),
    "restock.js": (_STATIC / "restock.js", "text/javascript"),
    "icon.svg": (_STATIC / "icon.svg", "image/svg+xml"),
    "plotly.js": (_PLOTLY, "text/javascript"),
}

router = APIRouter(prefix=PREFIX, include_in_schema=False)


@cache
def text(name: str) -> str:
    return _FILES[name][0].read_bytes().decode()


@cache
def checksum(name: str) -> str:
    """SHA-256 in base 64, as a content security policy names a script."""
    return b64encode(hashlib.sha256(text(name).encode()).digest()).decode()


def address(name: str) -> str:
    return f"{PREFIX}/static/{name}?v={quote(checksum(name)[:12])}"


@cache
def _packed(name: str) -> bytes:
    return gzip.compress(text(name).encode(), compresslevel=4)


@router.get("/static/{name}")
def get_asset(request: Request, name: str) -> Response:
    if name not in _FILES:
        raise NotFound("There is no such file.", "Reload the page.")
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(_packed(name), headers=headers | {"Content-Encoding": "gzip"}, media_type=_FILES[name][1])
    return Response(text(name), headers=headers, media_type=_FILES[name][1])
