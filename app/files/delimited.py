"""CSV and other delimited text, as a grid."""

import csv
import io
from itertools import islice

import clevercsv
import numpy as np
import polars as pl
from charset_normalizer import from_bytes

from app.files.errors import BadTable
from app.files.grid import MOST_TITLE_ROWS, Grid, Score, encode, find_header, names, text_type
from app.files.limits import refuse_shape

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|"}
HEAD_BYTES, SAMPLE_LINES, SAMPLE_CHARACTERS = 2**18, 60, 2**14

csv.field_size_limit(2**31 - 1)


def read_text(data: bytes, score: Score, encodings: list[str], separator: str | None) -> Grid:
    """The text is in the first of `encodings` that fits. Without a `separator`, CleverCSV finds it."""
    data, encoding = _utf8(data, encodings)
    data = data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    head = data[:HEAD_BYTES].decode(errors="ignore")
    if not head.strip():
        raise BadTable("The file is empty.", "Send a table with a header and at least one row.")
    separator = SEPARATORS[separator] if separator else _sniff(head)
    records = csv.reader(io.StringIO(head), delimiter=separator)
    # A cell that was wrapped in a spreadsheet runs on over several lines.
    top, ends = zip(*((cells, records.line_num) for cells in islice(records, MOST_TITLE_ROWS)), strict=True)
    _, at = find_header(top, score)
    skip, width = ends[at - 1] if at else 0, len(top[at])
    refuse_shape("csv", data.count(b"\n") - skip - 1, width)
    dictionary = text_type()
    try:
        frame = _split(data, separator, skip, width, dictionary)
    except pl.exceptions.ComputeError:
        frame = _split(_requote(data, separator, skip), separator, 0, width, dictionary)
    rows = np.arange(len(frame) - 1, dtype=np.int32) + at + 2
    above = [names(cells) for cells in top[:at]]
    return Grid("csv", names(frame.row(0)), above, rows, *encode(frame[1:], dictionary, False), separator, encoding)


def _utf8(data: bytes, encodings: list[str]) -> tuple[bytes, str]:
    # The threshold is off because codes and symbols look like garbled prose.
    matches = from_bytes(data, cp_isolation=encodings, threshold=float("inf"))
    text = min(matches, key=lambda match: encodings.index(match.encoding), default=None)
    if text is None:
        detail = f"The file is not text in {' or '.join(name.replace('_', '-') for name in encodings)}."
        remedy = "Name its encoding, as encoding=cp1250, or save it again as CSV, xlsx or Parquet."
        raise BadTable(detail, remedy, field="encoding")
    return data if text.encoding == "utf_8" else text.output(), text.encoding.replace("_", "-")


def _sniff(head: str) -> str:
    sample = "\n".join(head[:SAMPLE_CHARACTERS].replace("\0", "").split("\n")[:SAMPLE_LINES])
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=SEPARATORS.values())
    return (dialect and dialect.delimiter) or ","


def _split(data: bytes, separator: str, skip: int, width: int, dictionary: pl.Categorical) -> pl.DataFrame:
    """One column more than the header has catches the cells of rows that are too long."""
    return pl.read_csv(
        data,
        has_header=False,
        separator=separator,
        skip_lines=skip,
        schema={str(column): dictionary for column in range(width + 1)},
        truncate_ragged_lines=True,
        missing_columns="insert",
    )


def _requote(data: bytes, separator: str, skip: int) -> bytes:
    """Exports write inches as a bare quote (12" pipe), which spreadsheets accept and polars does not."""
    lines = islice(io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="\n"), skip, None)
    quoted, row = io.StringIO(), skip + 1
    writer = csv.writer(quoted, delimiter=separator, lineterminator="\n")
    try:
        for cells in csv.reader(lines, delimiter=separator, strict=True):
            writer.writerow(cells)
            row += 1
    except csv.Error:
        remedy = 'Put the whole cell in quotes, and double each quote inside it ("").'
        raise BadTable(f"Row {row}: a quoted cell does not end where it should.", remedy, row=row) from None
    return quoted.getvalue().encode()
