"""What a file would cost to read, judged before any memory is spent on it."""

from app.errors import TooLarge
from app.files.errors import BadTable, refuse_above

MOST_COLUMNS = 16_384
# These price each format against the one limit on unpacked size, by the memory that it takes to read.
BYTES_PER_CELL = {"csv": 4, "parquet": 4, "json": 16, "xlsx": 64}
JSON_GROWTH, BYTES_PER_OBJECT, BYTES_PER_VALUE = 8, 256, 64
WORKBOOK_TEXT_GROWTH = 4
SMALL_BYTES, MOST_COMPRESSION = 2**28, 100


def refuse_large(size: int) -> None:
    refuse_above("max_unpacked_bytes", size, "bytes when unpacked")


def refuse_shape(kind: str, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise BadTable(f"The table has over {MOST_COLUMNS:,} columns.", "Send it with one row per date.")
    refuse_above("max_rows", rows, "rows")
    refuse_large(rows * columns * BYTES_PER_CELL[kind])


def refuse_inflated(packed: int, unpacked: int) -> None:
    """Tables of sales pack about tenfold. One that packs a hundredfold is mostly one text, repeated."""
    refuse_large(unpacked)
    if unpacked > max(SMALL_BYTES, MOST_COMPRESSION * packed):
        detail = f"The file unpacks from {packed:,} bytes to {unpacked:,}."
        raise TooLarge(detail, "Remove the columns of long notes, or send less at a time.")


def refuse_large_json(data: bytes) -> None:
    """Parsed, a body of many empty objects is a hundred times its size."""
    containers = data.count(b"{") + data.count(b"[")
    refuse_large(max(len(data) * JSON_GROWTH, containers * BYTES_PER_OBJECT + data.count(b",") * BYTES_PER_VALUE))
