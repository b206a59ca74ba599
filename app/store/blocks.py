"""Values by series and date, packed so that a week costs a week to write and all history reads in a second or two.

A cell is what one series has on one date. A table row holds the cells of one date for a block of consecutive series
ids, as one big-endian array for each column. A missing number is NaN, a missing flag -1, and an array with nothing
in it null.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa
from numpy.typing import NDArray

from app.store.database import driver
from app.store.frames import unnest
from app.store.scratch import Arrays
from app.store.tables.data import plan_blocks, sales_blocks, sent_plan_blocks, stock_blocks

BLOCK = 2048


@dataclass(frozen=True)
class Packing:
    dtype: type[pl.DataType]
    stored: str
    missing: float


ID, NUMBER, FLAG = Packing(pl.Int32, ">i4", -1), Packing(pl.Float64, ">f8", np.nan), Packing(pl.Boolean, "i1", -1)


def was(name: str) -> pl.Expr:
    """In a frame from `Blocks.beside`, the stored value of a column."""
    return pl.col(f"{name} was")


@dataclass(frozen=True)
class Fingerprints:
    """A number for each of the sorted `dates` that have rows. It changes whenever any of that date's rows do."""

    dates: NDArray[np.datetime64]
    numbers: NDArray[np.int64]

    @classmethod
    def of(cls, db: sa.Connection, table: sa.Table) -> "Fingerprints":
        """Reads no values. A row's version is named by the transaction that wrote it, and by where that put it.

        Another server may give the same names to other rows, so the time at which this one started goes in too.
        """
        query = f"""SELECT date - '1970-01-01', bit_xor(hashtextextended(concat_ws(' ', xmin, ctid), (
            SELECT (extract(epoch FROM pg_postmaster_start_time()) * 1e6)::bigint
        ))) FROM {table.name} GROUP BY date ORDER BY date"""
        days, numbers = np.array(driver(db).execute(query.encode()).fetchall(), np.int64).reshape(-1, 2).T
        return cls(days.astype("datetime64[D]"), numbers)

    def between(self, since: np.datetime64, until: np.datetime64) -> bytes:
        """Names the rows from one date up to another, which is left out."""
        chosen = slice(*np.searchsorted(self.dates, [since, until]))
        return self.dates[chosen].tobytes() + self.numbers[chosen].tobytes()


@dataclass(frozen=True)
class Blocks:
    table: sa.Table
    columns: Mapping[str, Packing]

    def only(self, *names: str) -> "Blocks":
        """For reading some columns."""
        return Blocks(self.table, {name: self.columns[name] for name in names})

    def scan(
        self,
        db: sa.Connection,
        ids: pl.Series | NDArray[Any] | None = None,
        since: date = date.min,
        through: date = date.max,
    ) -> Iterator[tuple[date, Arrays]]:
        """Each date in turn, with the cells of every block that holds one of `ids`. `db` is busy until the end."""
        blocks = None if ids is None else np.unique(np.asarray(ids) // BLOCK).tolist()
        with driver(db).cursor(binary=True) as cursor:
            for day, rows in groupby(cursor.stream(self._select, (since, through, blocks)), key=lambda row: row[0]):
                _, *packed = zip(*rows, strict=True)
                sizes = [len(ids) // 4 for ids in packed[0]]
                yield (
                    day,
                    {
                        name: _unpack(packed[at], sizes, packing)
                        for at, (name, packing) in enumerate(self._packings.items())
                    },
                )

    def read(self, db: sa.Connection, ids: pl.Series, since: date = date.min, through: date = date.max) -> pl.DataFrame:
        """`series`, `date` and the columns, for all the cells that `scan` gives."""
        days, parts = [], []
        for day, cells in self.scan(db, ids, since, through):
            days.append(day)
            parts.append(cells)
        dates = np.repeat(np.array(days, "datetime64[D]"), [len(part["series"]) for part in parts])
        columns = (_column(name, [part[name] for part in parts], packing) for name, packing in self._packings.items())
        return pl.DataFrame([pl.Series("date", dates), *columns])

    def beside(self, db: sa.Connection, sent: pl.DataFrame, since: date, through: date) -> pl.DataFrame:
        """The sent cells joined with the stored cells of their blocks, whose values `was` gives.

        Set each column to what it should become, and hand the frame to `save`.
        """
        stored = self.read(db, sent["series"], since, through).rename({name: f"{name} was" for name in self.columns})
        lacking = (pl.lit(None, self.columns[name].dtype).alias(name) for name in self.columns if name not in sent)
        return sent.with_columns(lacking).join(stored, on=["series", "date"], how="full", coalesce=True)

    @property
    def differs(self) -> pl.Expr:
        return pl.any_horizontal(pl.col(name).ne_missing(was(name)) for name in self.columns)

    @property
    def is_new(self) -> pl.Expr:
        return pl.all_horizontal(was(name).is_null() for name in self.columns)

    def save(self, db: sa.Connection, cells: pl.DataFrame) -> bool:
        """Rewrite the rows in which a cell differs, and say if there were any. A cell with no values is removed."""
        cells = cells.with_columns(block=pl.col("series") // BLOCK)
        touched = cells.filter(self.differs).select("date", "block").unique()
        if touched.is_empty():
            return False
        old = unnest(touched, self.table)
        db.execute(sa.delete(self.table).where(self.table.c.date == old.c.date, self.table.c.block == old.c.block))
        kept = cells.select("date", "block", "series", *self.columns).filter(
            pl.any_horizontal(pl.col(name).is_not_null() for name in self.columns)
        )
        kept = kept.join(touched, on=["date", "block"], how="semi").sort("date", "series")
        arrays = {name: _array(kept[name], packing) for name, packing in self._packings.items()}
        self.put(db, kept["date"].to_numpy(), arrays)
        return True

    def revise(self, db: sa.Connection, ids: pl.Series, since: date, through: date, cleared: Sequence[str]) -> int:
        """Clear some columns of these series between two dates, and count the cells that this changed."""
        count = 0
        for part in in_parts(ids.to_frame("series")):
            cells = self.read(db, part["series"], since, through)
            cells = cells.with_columns(pl.col(name).alias(f"{name} was") for name in self.columns)
            others = ~pl.col("series").is_in(part["series"].implode())
            cells = cells.with_columns(pl.when(others).then(name).alias(name) for name in cleared)
            count += cells.select(self.differs.sum()).item()
            self.save(db, cells)
        return count

    def put(self, db: sa.Connection, dates: NDArray[np.datetime64], cells: Arrays) -> None:
        """Write whole rows, from cells that are sorted by date and series."""
        blocks = cells["series"] // BLOCK
        edges = np.flatnonzero((dates[1:] != dates[:-1]) | (blocks[1:] != blocks[:-1])) + 1
        arrays = [cells[name].astype(packing.stored) for name, packing in self._packings.items()]
        held = [~np.isnan(cells[name]) & (cells[name] != packing.missing) for name, packing in self._packings.items()]
        rows = (
            (
                dates[start].item(),
                int(blocks[start]),
                *(
                    values[start:stop].tobytes() if has[start:stop].any() else None
                    for values, has in zip(arrays, held, strict=True)
                ),
            )
            for start, stop in pairwise([0, *edges, len(dates)] if len(dates) else [])
        )
        with driver(db).cursor() as cursor:
            cursor.executemany(self._upsert, rows)

    @cached_property
    def _packings(self) -> dict[str, Packing]:
        return {"series": ID, **self.columns}

    @cached_property
    def _select(self) -> bytes:
        chosen = "date BETWEEN %s AND %s AND coalesce(block = ANY(%s::integer[]), true)"
        names = ", ".join(self._packings)
        return f"SELECT date, {names} FROM {self.table.name} WHERE {chosen} ORDER BY date, block".encode()

    @cached_property
    def _upsert(self) -> bytes:
        changes = ", ".join(f"{name} = excluded.{name}" for name in self._packings)
        return (
            f"INSERT INTO {self.table.name} (date, block, {', '.join(self._packings)})"
            f" VALUES (%s, %s{', %b' * len(self._packings)}) ON CONFLICT (date, block) DO UPDATE SET {changes}"
        ).encode()


def in_parts(cells: pl.DataFrame, blocks: int = 4) -> Iterator[pl.DataFrame]:
    """The frame, a few whole blocks of `series` at a time, which bounds the memory that work on it takes."""
    parts = cells["series"] // (BLOCK * blocks)
    for part in parts.unique().sort():
        yield cells.filter(parts == part)


def _array(column: pl.Series, packing: Packing) -> NDArray[Any]:
    numbers = column.cast(pl.Int8) if packing is FLAG else column
    return numbers.fill_null(packing.missing).to_numpy()


def _unpack(packed: Sequence[bytes | None], sizes: list[int], packing: Packing) -> NDArray[Any]:
    native = np.dtype(packing.stored).newbyteorder("=")
    parts = [
        np.full(size, packing.missing, native) if data is None else np.frombuffer(data, packing.stored)
        for data, size in zip(packed, sizes, strict=True)
    ]
    return np.concatenate(parts, dtype=native)


def _column(name: str, parts: list[NDArray[Any]], packing: Packing) -> pl.Series:
    if not parts:
        return pl.Series(name, [], packing.dtype)
    column = pl.Series(name, np.concatenate(parts), nan_to_null=True)
    return column.replace(packing.missing, None).cast(pl.Boolean) if packing is FLAG else column


SALES = Blocks(sales_blocks, {"quantity": NUMBER, "is_total": FLAG, "in_stock": FLAG, "price": NUMBER, "promo": FLAG})
"""`quantity` is net, so a return is negative. `is_total` is missing from a cell that no row of sales made.

A period's total is dated on its first day.
"""
PLANS = Blocks(plan_blocks, {"price": NUMBER, "promo": FLAG})
"""By period, on its first day."""
SENT_PLANS = Blocks(sent_plan_blocks, {**PLANS.columns, "is_one_day": FLAG})
"""The same on the dates as sent, from which a new calendar's periods are made.

`is_one_day` is set under a calendar of days, where a date stands for nothing more.
"""
STOCK = Blocks(stock_blocks, {"on_hand": NUMBER, "available": NUMBER})
