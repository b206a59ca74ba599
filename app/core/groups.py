"""Rows grouped by 64-bit ids, such as the hashes of names."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.core.arrays import Floats, Ints

Ids = NDArray[np.uint64]

_ODD = np.uint64(0x9E3779B97F4A7C15)


def pair(first: Ints, second: Ints) -> Ids:
    """One id for each pair of ids."""
    return np.asarray(first.astype(np.uint64) * _ODD + second.astype(np.uint64))


def find(known: Ids, wanted: Ids) -> Ints:
    """The place of each of `wanted` in the sorted ids `known`, or -1."""
    if not len(known):
        return np.full(len(wanted), -1)
    at = np.searchsorted(known[:-1], wanted)
    return np.where(known[at] == wanted, at, -1)


@dataclass(frozen=True)
class Groups:
    """n rows in G groups. `ids` (G,) ascend, and `of` (n,) gives each row's group."""

    ids: Ids
    of: Ints

    @classmethod
    def by(cls, ids: Ints) -> "Groups":
        distinct, of = np.unique(ids, return_inverse=True)
        return cls(distinct.astype(np.uint64, copy=False), of)

    def sum(self, values: NDArray[Any]) -> Floats:
        return np.bincount(self.of, values, len(self.ids)).astype(float, copy=False)

    def mean(self, values: Floats, weights: Floats) -> Floats:
        return share(self.sum(values * weights), self.sum(weights))

    def max(self, values: NDArray[Any]) -> Floats:
        largest = np.full(len(self.ids), -np.inf)
        np.maximum.at(largest, self.of, values.astype(float))
        return largest

    def common(self, values: NDArray[Any]) -> NDArray[Any]:
        """For values that are the same throughout each group."""
        each = np.empty(len(self.ids), values.dtype)
        each[self.of] = values
        return each


def share(part: Floats, whole: Floats) -> Floats:
    """0 where the whole is."""
    return np.divide(part, whole, out=np.zeros(len(part)), where=whole > 1e-12)
