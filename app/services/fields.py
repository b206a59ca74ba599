"""The kinds of value that requests for forecasts, orders and overrides have in common."""

import unicodedata
from datetime import date
from functools import partial
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

LARGEST = 1e12

Text = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=r"^[^\x00]*$"),
    Field(coerce_numbers_to_str=True),
    AfterValidator(partial(unicodedata.normalize, "NFC")),
]
"""Trimmed and composed as the cells of an upload are, so that the same name finds the same series."""

Day = Annotated[date, Field(ge=date(1900, 1, 1), le=date(2200, 1, 1))]
Amount = Annotated[float, Field(strict=True, ge=0, le=LARGEST)]
Positive = Annotated[float, Field(strict=True, gt=0, le=LARGEST)]
ModelId = Annotated[int, Field(ge=1, lt=2**31, description="The model to use in place of the champion.")]
