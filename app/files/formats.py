"""From the bytes of a CSV, xlsx, Parquet or JSON table, gzipped or not, to a grid of text."""

import csv
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any, Literal

import fastexcel
import numpy as np
import orjson
import polars as pl
from charset_normalizer import from_bytes

from app.files.errors import AmbiguousTable, BadTable, refuse_above
from app.files.grid import Grid, encode, text_type, tidy
from app.settings import get_settings

Score = Callable[[Sequence[str]], int]
"""How many fields a row would name if it were the header."""

SEPARATORS = ",;\t|"
MOST_TITLE_ROWS = 30
MOST_COLUMNS = 16_384
HEAD_BYTES = 2**18
# These price each format against the one limit on unpacked size, by the memory that it takes to read.
BYTES_PER_CELL = {"csv": 4, "parquet": 4, "xlsx": 32}
JSON_GROWTH = 8

_ENCRYPTED = 1
_RECORD = re.compile(r'\A(?:(?<![^,;\t|])"[^"]*"|[^\n])*')
_SAVE_AGAIN = "Save it again as CSV, xlsx or Parquet."


def read_grid(data: bytes, score: Score, sheet: str | None) -> Grid:
    """The format is told by the content, because names and media types are often wrong."""
    try:
        if data.startswith(b"\x1f\x8b"):
            data = _gunzip(data)
        if data.startswith(b"PK\x03\x04"):
            return _xlsx(data, score, sheet)
        if data.startswith(b"PAR1"):
            return _parquet(data)
        if data.startswith(b"\xd0\xcf\x11\xe0"):
            raise BadTable("The file is an old .xls workbook, or has a password.", _SAVE_AGAIN)
        if re.match(rb"(\xef\xbb\xbf)?\s*(\{|\[\s*[{\[\]])", data):
            return _json(data)
        return _csv(_utf8(data), score)
    except (
        *(OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile, NotImplementedError, csv.Error),
        *(fastexcel.FastExcelError, pl.exceptions.PolarsError, pl.exceptions.PanicException),
    ) as error:
        cause = str(error).partition("\n")[0][:200]
        raise BadTable(f"The file is damaged, or is not a table: {cause}.", _SAVE_AGAIN) from None


def _refuse_large(size: int) -> None:
    refuse_above("max_unpacked_bytes", size, "bytes when unpacked")


def _refuse_shape(kind: str, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise BadTable(f"The table has over {MOST_COLUMNS:,} columns.", "Send it with one row per date.")
    refuse_above("max_rows", rows, "rows")
    _refuse_large(rows * columns * BYTES_PER_CELL[kind])


def _gunzip(data: bytes) -> bytes:
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as packed:
        # Seeking unpacks and discards, so the size is known before any memory is spent on it.
        _refuse_large(size := packed.seek(get_settings().max_unpacked_bytes + 1))
        packed.rewind()
        return packed.read(size)


def _names(cells: Iterable[str | None]) -> list[str]:
    return [name or "" for name in tidy(pl.Series(list(cells), dtype=pl.String))]


def _rank(cells: Sequence[str], score: Score) -> tuple[int, int]:
    """The header is the first of the rows that name the most fields, and of those the fullest."""
    return score(cells[:MOST_COLUMNS]), sum(bool(cell.strip()) for cell in cells)


def _grid(
    kind: Literal["json", "xlsx", "parquet"], header: Iterable[str | None], header_row: int, cells: pl.LazyFrame
) -> Grid:
    dictionary = text_type()
    frame = cells.select(pl.all().cast(pl.String).cast(dictionary)).collect(engine="streaming")
    rows = np.arange(len(frame), dtype=np.int32) + header_row + 1
    return Grid(kind, _names(header), header_row, rows, *encode(frame, dictionary))


def _utf8(data: bytes) -> bytes:
    # The threshold is off because codes and symbols look like garbled prose.
    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=float("inf")).best()
    if text is None:
        raise BadTable("The file is not text in UTF-8, UTF-16 or Windows-1252.", _SAVE_AGAIN)
    return data if text.encoding == "utf_8" else text.output()


def _csv(data: bytes, score: Score) -> Grid:
    data = data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    head = data[:HEAD_BYTES].decode(errors="ignore").split("\n", MOST_TITLE_ROWS)[:MOST_TITLE_ROWS]
    if not any(line.strip() for line in head):
        raise BadTable("The file is empty.", "Send a table with a header and at least one row.")
    # A header that was wrapped in a spreadsheet runs on to the line that closes its quotes.
    records = (_RECORD.findall("\n".join(head[line:]))[0] for line in range(len(head)))
    candidates = [
        (separator, line, [cell.strip(' "') for cell in record.split(separator)])
        for line, record in enumerate(records)
        for separator in SEPARATORS
    ]
    separator, line, header = max(candidates, key=lambda candidate: _rank(candidate[2], score))
    _refuse_shape("csv", data.count(b"\n") - line - 1, len(header))
    dictionary = text_type()
    try:
        frame = _split(data, separator, line, len(header), dictionary)
    except pl.exceptions.ComputeError:
        frame = _split(_requote(data, separator, line), separator, 0, len(header), dictionary)
    rows = np.arange(len(frame) - 1, dtype=np.int32) + line + 2
    return Grid("csv", _names(frame.row(0)), line + 1, rows, *encode(frame[1:], dictionary), separator)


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


def _xlsx(data: bytes, score: Score, sheet: str | None) -> Grid:
    book = fastexcel.read_excel(_vetted_workbook(data))
    if sheet is not None and sheet not in book.sheet_names:
        remedy = f"Name one of: {', '.join(book.sheet_names)}."
        raise BadTable(f"The workbook has no sheet {sheet!r}.", remedy, field="sheet")
    tables = {}
    for name in book.sheet_names if sheet is None else [sheet]:
        loaded = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if loaded.height and (loaded.visible == "visible" or sheet):
            cells = loaded.to_polars()
            ranks = [_rank([cell or "" for cell in row], score) for row in cells.head(MOST_TITLE_ROWS).rows()]
            tables[name] = max(ranks)[0], ranks.index(max(ranks)), cells
    if not tables:
        raise BadTable("The workbook is empty.", "Send a table with a header and at least one row.")
    name = max(tables, key=lambda name: tables[name][0])
    fields, line, cells = tables[name]
    if fields and len(rivals := [name for name in tables if tables[name][0] == fields]) > 1:
        detail = f"Several sheets hold such a table: {', '.join(rivals)}."
        raise AmbiguousTable(detail, "Send the workbook once for each, with sheet=NAME.", field="sheet")
    return _grid("xlsx", cells.row(line), line + 1, cells[line + 1 :].lazy())


def _vetted_workbook(data: bytes) -> bytes:
    """The workbook within the limits, and with errors such as #DIV/0! as text, which would otherwise read as blank."""
    vetted = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as archive, zipfile.ZipFile(vetted, "w") as copy:
        parts = {part.filename: part for part in archive.infolist() if not part.flag_bits & _ENCRYPTED}
        if not any(name.startswith("xl/") for name in parts):
            raise BadTable("The file is a zip archive, and not an xlsx workbook.", "Send the table that is in it.")
        _refuse_large(sum(part.file_size for part in parts.values()))
        for name, part in parts.items():
            content = archive.read(part)
            if "worksheets/" in name and name.endswith(".xml"):
                _refuse_large_sheet(content)
                content = content.replace(b' t="e">', b' t="str">').replace(b' t="e" ', b' t="str" ')
            copy.writestr(name, content)
    return vetted.getvalue()


def _refuse_large_sheet(xml: bytes) -> None:
    """A sheet is read as one rectangle, so a single far-off cell can cost more memory than all the data."""
    text = pl.Series([xml.decode(errors="ignore")])
    cells = text.str.extract_all(r"""\sr=["'][A-Z]{1,3}[0-9]{1,9}["']""").explode().drop_nulls()
    letters = cells.str.extract("([A-Z]+)").unique()
    columns = (sum((ord(letter) - 64) * 26**at for at, letter in enumerate(reversed(name))) for name in letters)
    rows = cells.str.extract("([0-9]+)").cast(pl.Int64).to_numpy()
    _refuse_shape("xlsx", int(rows.max(initial=0)), max(columns, default=0))


def _parquet(data: bytes) -> Grid:
    table = pl.scan_parquet(io.BytesIO(data))
    schema = table.collect_schema()
    _refuse_shape("parquet", table.select(pl.len()).collect().item(), len(schema))
    columns = [_as_text(pl.nth(at), dtype).alias(str(at)) for at, dtype in enumerate(schema.dtypes())]
    return _grid("parquet", schema.names(), 0, table.select(columns))


def _as_text(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_float():
        # A column of codes becomes floats as soon as one is missing, and 7.0 must stay the SKU 7.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if dtype.is_nested() or dtype == pl.Duration:
        return pl.when(column.is_not_null()).then(pl.lit(str(dtype)))
    return column


def _json(data: bytes) -> Grid:
    _refuse_large(len(data) * JSON_GROWTH)
    remedy = 'Send {"rows": [{...}, {...}]}, and any options in the query.'
    try:
        body = orjson.loads(data.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise BadTable(f"The body is not valid JSON: {error}.", remedy) from None
    if not (isinstance(body, dict) and list(body) == ["rows"] and isinstance(body["rows"], list)):
        raise BadTable("The body must hold a list called rows, and nothing else.", remedy, field="rows")
    rows: list[dict[str, Any]] = body["rows"]
    if not rows:
        raise BadTable("The list of rows is empty.", "Send at least one row.", field="rows")
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict) or not {dict, list}.isdisjoint(map(type, row.values())):
            raise BadTable(f"Row {number} is not an object of plain values.", remedy, field="rows", row=number)
    names = list({name: None for row in rows for name in row})
    _refuse_shape("csv", len(rows), len(names))
    columns = [
        pl.Series(str(at), [row.get(name) for row in rows], pl.String, strict=False) for at, name in enumerate(names)
    ]
    return _grid("json", names, 0, pl.LazyFrame(columns))
