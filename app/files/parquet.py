"""Parquet, as a grid."""

from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from app.files.errors import BadTable
from app.files.grid import AS_TEXT, LONGEST_CELL, Grid, text_type, typed_grid
from app.files.limits import refuse_inflated, refuse_large, refuse_shape

BATCH, SMALL_BATCH = 2**18, 2**11


def read_parquet(data: bytes) -> Grid:
    """Read in batches of a bounded size, since a few bytes of Parquet can repeat a long text in every row."""
    file = pq.ParquetFile(pa.BufferReader(data))
    header, meta = file.schema_arrow.names, file.metadata
    refuse_shape("parquet", meta.num_rows, len(header))
    refuse_large(sum(meta.row_group(at).total_byte_size for at in range(meta.num_row_groups)))
    if len(set(header)) < len(header) or not header:
        raise BadTable("The columns do not each have a name of their own.", "Remove or rename those that repeat.")
    plain = [field.name for field in file.schema_arrow if not pa.types.is_nested(field.type)]
    # A text column is read as its dictionary. Other encodings spell out every row, so those come a few rows at a time.
    chunks = (
        meta.row_group(group).column(at) for group in range(meta.num_row_groups) for at in range(meta.num_columns)
    )
    spelt_out = {
        chunk.path_in_schema
        for chunk in chunks
        if chunk.physical_type == "FIXED_LEN_BYTE_ARRAY"
        or any(name.endswith("_BYTE_ARRAY") for name in chunk.encodings)
    }
    file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=[name for name in plain if name not in spelt_out])
    dictionary, parts, size = text_type(), [], 0
    for batch in file.iter_batches(SMALL_BATCH if spelt_out else BATCH, columns=plain, use_threads=False):
        refuse_inflated(len(data), size := size + sum(batch[name].nbytes for name in spelt_out.intersection(plain)))
        parts.append(pl.DataFrame([_as_text(batch[name], dictionary).alias(name) for name in plain]))
    if not parts:
        raise BadTable("The table has a header and no rows.", "Send at least one row.")
    columns = (pl.nth(plain.index(name)) if name in plain else pl.lit("a list or a record") for name in header)
    cells = pl.concat(parts).select(column.alias(str(at)) for at, column in enumerate(columns))
    return typed_grid("parquet", header, cells, [])


def _as_text(column: Any, dictionary: pl.Categorical) -> pl.Series:
    if pa.types.is_dictionary(column.type):
        return _as_text(column.dictionary, dictionary).gather(pl.Series(column.indices))
    values = pl.Series(column)
    if values.dtype.is_float():
        # A column of codes becomes floats as soon as one is missing, and 7.0 must stay the SKU 7.
        values = values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    elif values.dtype == pl.Duration:
        values = values.dt.to_string()
    elif values.dtype in (pl.String, pl.Binary):
        values = values.cast(pl.String, strict=False).str.head(LONGEST_CELL) + AS_TEXT
    return values.cast(pl.String).cast(dictionary)
