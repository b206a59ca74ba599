"""Totals over the series of a group, gathered chunk by chunk and handed back to each member."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from app.core.arrays import Floats, Ints, Rows
from app.core.panel import PanelSource

MAX_GROUPS = 4
_MOST_BY_DAY = 10_000  # groups in a grouping, since each has its tables by day
Totals = list[tuple[Ints, Floats]]


@dataclass(frozen=True)
class Shared:
    """(G, ...) values of groups, and the (n,) group of each series. The last row serves series in no group."""

    table: Floats
    codes: Ints

    def take(self, rows: Rows) -> "Shared":
        """Keeps only the groups that these series need, so that a chunk travels light."""
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Shared(self.table[used], codes)

    def per_series(self) -> Floats:
        return self.table[self.codes]


def take(shared: dict[str, list[Shared]], rows: Rows) -> dict[str, list[Shared]]:
    return {name: [table.take(rows) for table in tables] for name, tables in shared.items()}


def useful_groups(panel: PanelSource) -> list[str]:
    """The groupings worth pooling over: more than one group, and a few series in each. The finest come first."""
    sizes = {name: len(np.unique(codes[codes >= 0])) for name, codes in panel.groups.items()}
    most = min(0.6 * len(panel), _MOST_BY_DAY if panel.calendar.period == "day" else np.inf)
    useful = [name for name, size in sizes.items() if 1 < size <= most]
    return sorted(useful, key=lambda name: (name not in ("location", "sku"), -sizes[name], name))[:MAX_GROUPS]


def memberships(panel: PanelSource, groups: Sequence[str]) -> list[Ints]:
    """The codes of the whole chain, then of each group. A grouping that the panel lacks has no members."""
    return [np.zeros(len(panel), np.int32), *(panel.groups.get(name, np.full(len(panel), -1)) for name in groups)]


def locations(panel: PanelSource) -> Ints:
    """A panel that names none is one location."""
    return panel.groups.get("location", np.zeros(len(panel), np.int32))


def add_up(values: Floats, members: Sequence[Ints]) -> Totals:
    """For each grouping, the codes present in a chunk and their totals of the (n, ...) values."""
    totals, n = [], len(values)
    for codes in members:
        used, position = np.unique(codes, return_inverse=True)
        adder = sparse.csr_array(((codes >= 0).astype(values.dtype), (position, np.arange(n))), (len(used), n))
        totals.append((used, (adder @ values.reshape(n, -1)).reshape(len(used), *values.shape[1:])))
    return totals


@dataclass
class Merger:
    """Each grouping's (G + 1, ...) totals over the chunks so far. The last row, for code -1, stays zero."""

    members: Sequence[Ints]
    tables: list[Floats] = field(default_factory=list)

    def add(self, part: Totals) -> None:
        if part and not self.tables:
            self.tables = [np.zeros((c.max() + 2, *part[0][1].shape[1:]), np.float32) for c in self.members]
        for table, (used, totals) in zip(self.tables, part, strict=True):
            table[used] += totals


def merge(parts: Iterable[Totals], members: Sequence[Ints]) -> list[Floats]:
    merger = Merger(members)
    for part in parts:
        merger.add(part)
    return merger.tables


def against(demand: Floats, reference: Floats) -> Floats:
    """(n, 2, T): demand and its reference, 0 where either is unknown."""
    known = ~np.isnan(demand + reference)
    return np.where(known[:, None], np.stack([demand, reference], axis=1), np.float32(0))


def precision(pair: Floats) -> Floats:
    """(n, 1, 1) from `against`: each series' weight in its groups, which is its mean over its variance, at most 1."""
    stray = np.abs(pair[:, 0] - pair[:, 1]).sum(axis=1) / (np.sqrt(pair[:, 1]).sum(axis=1) + 1e-6)
    return np.asarray(1 / np.maximum(np.pi / 2 * stray**2, 1), np.float32)[:, None, None]
