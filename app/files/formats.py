"""From the bytes of a CSV, Excel, Parquet or JSON table, gzipped or not, to a grid of text."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from typing import Any

import clevercsv
import fastexcel
import orjson
import polars as pl
import pyarrow as pa

from app.files.delimited import read_text
from app.files.errors import BadTable
from app.files.grid import AS_TEXT, Grid, Score, typed_grid
from app.files.inquiry import Inquiry
from app.files.limits import refuse_inflated, refuse_large_json, refuse_shape
from app.files.parquet import read_parquet
from app.files.workbooks import read_workbook
from app.settings import get_settings

UNICODE, WESTERN = ("utf_8", "utf_16"), "cp1252"


def read_grid(inquiry: Inquiry, score: Score, encodings: list[str], separator: str | None, lists: list[str]) -> Grid:
    """The format is told by the content, because names and media types are often wrong.

    `lists` names the columns that may hold a list in JSON.
    """
    data = inquiry.upload.data
    try:
        if data.startswith(b"\x1f\x8b"):
            data = _gunzip(data)
        if data.startswith(b"PK\x03\x04"):
            return read_workbook("xlsx", data, score, inquiry)
        if data.startswith(b"\xd0\xcf\x11\xe0"):
            return read_workbook("xls", data, score, inquiry)
        if data.startswith(b"PAR1"):
            return read_parquet(data)
        if re.match(rb"(\xef\xbb\xbf)?\s*(\{|\[\s*[{\[\]])", data):
            return _json(data, lists)
        return read_text(data, score, encodings, separator)
    except (
        *(OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile, NotImplementedError, csv.Error),
        *(fastexcel.FastExcelError, pl.exceptions.PolarsError, pl.exceptions.PanicException),
        *(pa.ArrowException, clevercsv.Error),
    ) as error:
        cause = str(error).partition("\n")[0][:200]
        remedy = "Save it again as CSV, xlsx or Parquet."
        raise BadTable(f"The file is damaged, or is not a table: {cause}.", remedy) from None


def _gunzip(data: bytes) -> bytes:
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as packed:
        # Seeking unpacks and discards, so the size is known before any memory is spent on it.
        refuse_inflated(len(data), size := packed.seek(get_settings().max_unpacked_bytes + 1))
        packed.rewind()
        return packed.read(size)


def _json(data: bytes, lists: list[str]) -> Grid:
    refuse_large_json(data)
    remedy = 'Send {"rows": [{...}, {...}]}, and any options in the query.'
    try:
        body = orjson.loads(data.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise BadTable(f"The body is not valid JSON: {error}.", remedy) from None
    if not (isinstance(body, dict) and list(body) == ["rows"] and isinstance(body["rows"], list)):
        raise BadTable("The body must hold a list called rows, and nothing else.", remedy, field="rows")
    rows: list[dict[str, Any]] = body["rows"]
    if not any(rows):
        raise BadTable("The list of rows is empty.", "Send at least one row.", field="rows")
    for number, row in enumerate(rows, 1):
        for name in lists:
            if isinstance(row, dict) and isinstance(row.get(name), list):
                row[name] = ", ".join(map(str, row[name]))
        if not isinstance(row, dict) or not {dict, list}.isdisjoint(map(type, row.values())):
            raise BadTable(f"Row {number} is not an object of plain values.", remedy, field="rows", row=number)
    header = list({name: None for row in rows for name in row})
    refuse_shape("json", len(rows), len(header))
    values = ([row.get(name) for row in rows] for name in header)
    marked = ([cell + AS_TEXT if isinstance(cell, str) else cell for cell in cells] for cells in values)
    columns = [pl.Series(str(at), cells, pl.String, strict=False) for at, cells in enumerate(marked)]
    return typed_grid("json", header, pl.DataFrame(columns), [])
