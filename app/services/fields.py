"""The kinds of value that requests for forecasts, orders and overrides have in common."""

from datetime import date
from typing import Annotated

import polars as pl
from pydantic import AfterValidator, Field, StringConstraints

from app.files.grid import tidy
from app.files.values import LONGEST_TEXT

LARGEST = 1e12

Text = Annotated[
    str,
    StringConstraints(max_length=LONGEST_TEXT, pattern=r"^[^\x00]*[^\x00\s][^\x00]*$"),
    Field(coerce_numbers_to_str=True),
]
"""As it was sent. A table of these goes through `tidied`."""

Name = Annotated[Text, AfterValidator(lambda text: tidy(pl.Series([text]))[0] or text)]
Day = Annotated[date, Field(ge=date(1900, 1, 1), le=date(2200, 1, 1))]
Amount = Annotated[float, Field(strict=True, ge=0, le=LARGEST)]
Positive = Annotated[float, Field(strict=True, gt=0, le=LARGEST)]
ModelId = Annotated[int, Field(ge=1, lt=2**31, description="The model to use in place of the champion.")]


def tidied(rows: pl.DataFrame) -> pl.DataFrame:
    """Texts trimmed and composed as the cells of an upload are, so that the same name finds the same series."""
    texts = (column for column in rows if column.dtype == pl.String and column.null_count() < len(column))
    return rows.with_columns(pl.coalesce(tidy(column), column) for column in texts)
