"""Trained parts as bytes: a zip of JSON, LightGBM text and safetensors. Nothing in it is ever run."""

import io
import json
import zipfile
from dataclasses import dataclass, field
from typing import Any

FORMAT = 2


@dataclass(frozen=True)
class Saved:
    """One trained part: its JSON values and its named files."""

    values: dict[str, Any] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    format: int = FORMAT


def pack(saved: Saved) -> bytes:
    """Equal parts give equal bytes: the zip's entries carry no date."""
    buffer, manifest = io.BytesIO(), json.dumps({"format": FORMAT, **saved.values}, indent=1).encode()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in {"manifest.json": manifest, **saved.files}.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def unpack(data: bytes) -> Saved:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    values = json.loads(files.pop("manifest.json"))
    if (version := values.pop("format")) > FORMAT:
        raise ValueError(f"the artifact has format {version}, and this release reads formats up to {FORMAT}")
    return Saved(values, files, version)
