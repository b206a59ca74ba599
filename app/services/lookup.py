"""Finding the series that a call names, in time that follows the call and not the catalogue."""

from bisect import bisect_left

import numpy as np
import polars as pl

from app.core.arrays import Ints
from app.files.grid import tidy
from app.store.series import KEYS


def as_stored(keys: pl.DataFrame) -> pl.DataFrame:
    """`location` and `sku` as an upload would have stored them, so that a padded code in a call finds its series."""
    return pl.DataFrame([tidy(keys[name]).fill_null("") for name in KEYS])


class Lookup:
    """An index of a frame that is sorted by `location` and `sku`."""

    def __init__(self, keys: pl.DataFrame) -> None:
        self._joined = _joined(keys).rechunk()

    def rows(self, keys: pl.DataFrame) -> Ints:
        """The frame's row for each of `keys`, or -1."""
        rows = self._search(keys)
        return rows if (rows >= 0).all() else self._search(as_stored(keys))

    def _search(self, keys: pl.DataFrame) -> Ints:
        if self._joined.is_empty():
            return np.full(len(keys), -1)
        if len(keys) == 1:  # Bisecting by hand takes a fraction of the time that polars needs to start.
            key = "\0".join(keys[name].item() for name in KEYS)
            row = min(bisect_left(self._joined, key), len(self._joined) - 1)
            return np.array([row if self._joined[row] == key else -1])
        wanted = _joined(keys)
        rows = self._joined.search_sorted(wanted).to_numpy().astype(np.int64).clip(max=len(self._joined) - 1)
        return np.where((self._joined.gather(rows) == wanted).to_numpy(), rows, -1)


def _joined(keys: pl.DataFrame) -> pl.Series:
    # No code holds a NUL, and it sorts first, so the order is kept.
    return keys["location"] + "\0" + keys["sku"]
