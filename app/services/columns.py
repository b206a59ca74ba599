"""Frames with many columns, changed without a query, whose planning would be most of a one-item call."""

import polars as pl


def put(frame: pl.DataFrame, *columns: pl.Series) -> pl.DataFrame:
    """As `with_columns`, for series."""
    frame, names = frame.clone(), set(frame.columns)
    for column in columns:
        if column.name in names:
            frame.replace_column(frame.get_column_index(column.name), column)
    return frame.hstack([column for column in columns if column.name not in names])
